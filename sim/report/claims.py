"""The output of `claims`: counterparts of the paper's Figures 15 and 17, and the table of verdicts."""

from collections.abc import Sequence

from perception.metrics.summary import summarise
from perception.report.figures import write_figure
from perception.report.output_directory import OutputDirectory, list_figure_files
from sim.report.comparison import create_cmc_grid
from sim.study.claims import Claim, PaperExperiments

CLAIMS_FILES = (*list_figure_files("figure15"), *list_figure_files("figure17"), "claims.md")
_TABLE_HEADER = ("| Claim | Scenario | Measure | Result (95 % interval) | Verdict |", "|---" * 5 + "|")


def write_claims(experiments: PaperExperiments, directory: OutputDirectory) -> str:
    """Write CLAIMS_FILES, and return the table."""
    figure15_panels = {
        name: {"with QR" if qr else "without QR": summarise(results)["cmc"] for qr, results in by_qr.items()}
        for name, by_qr in experiments.experiment_1.items()
    }
    figure17_panels = {}
    for name, results in experiments.experiment_2.items():
        summary = summarise(results)
        modality_curves = {modality: metrics["cmc"] for modality, metrics in summary["modalities"].items()}
        figure17_panels[name] = {"bound": summary["cmc"]} | modality_curves
    table = format_claims_table(experiments.claims)
    with directory.open_transaction():
        write_figure(directory, "figure15", create_cmc_grid(figure15_panels))
        write_figure(directory, "figure17", create_cmc_grid(figure17_panels))
        directory.write("claims.md", table + "\n")
    return table


def format_claims_table(claims: Sequence[Claim]) -> str:
    return "\n".join([*_TABLE_HEADER, *map(_format_row, claims)])


def _format_row(claim: Claim) -> str:
    scale = 1000 if claim.unit == "ms" else 100
    sign = "" if claim.reference else "+"  # differences are signed
    estimate = claim.estimate
    value, low, high = (
        f"{scale * number:{sign}.1f}" for number in (estimate.value, estimate.low, estimate.high)
    )
    result = f"{value} {claim.unit} ({low} to {high})"
    return f"| {claim.statement} | {claim.scenario} | {claim.measure} | {result} | {claim.verdict} |"
