"""Reproduction of the paper's experiments."""

from pathlib import Path

from perception.report.output_directory import OutputDirectory
from sim.api.arguments import Overrides, PathLike, open_study, read_document
from sim.report.claims import CLAIMS_FILES, write_claims
from sim.study.claims import EXPERIMENT_1_SCENARIOS, EXPERIMENT_2_SCENARIOS, run_paper_experiments


def reproduce_claims(
    output_directory: Path,
    *,
    overrides: Overrides | None,
    seed: int | None,
    trials: int | None,
    jobs: int | None,
    settings: PathLike | None,
    scheduler: str | None,
    use_cache: bool,
    progress: bool,
) -> str:
    """Run the experiments, write their figures and table, and return the table. See `run_scenario`."""
    documents = {
        name: read_document(name, overrides, settings, seed, trials)
        for name in (*EXPERIMENT_1_SCENARIOS, *EXPERIMENT_2_SCENARIOS)
    }
    directory = OutputDirectory(output_directory, CLAIMS_FILES)
    with open_study(jobs, scheduler, use_cache, progress) as study:
        return write_claims(run_paper_experiments(study, documents), directory)
