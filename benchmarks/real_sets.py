"""Measure closed-set and open-set accuracy on real data: `python -m benchmarks.real_sets [SET...]`."""

import math

import click

from benchmarks.protocol import (
    Experiment,
    OpenSetResult,
    extract_enrolment_features,
    extract_probe_features,
    get_data_directory,
    read_people,
)
from perception.settings import Settings
from perception.settings.methods import load_methods

DATASET_MODALITIES = {
    "faces_orl": "face",
    "faces_yale": "face",
    "faces_lfw": "face",
    "faces_pointing04": "face",
    "voices_libri": "voice",
    "voices_libri_chapters": "voice",
    "voices_fsdd": "voice",
    "bodies_utkinect": "body",
    "bodies_msr": "body",
}
_STRANGER_SPLITS = ("strangers", "others")
_COLUMNS = (
    "Enrolled",
    "Rank-1",
    "Named",
    "Misidentified",
    "Rejected",
    "Undecided",
    "Strangers named",
    "Strangers rejected",
    "DIR at 1 % FPIR",
)


def load_experiment(dataset: str, method: str) -> Experiment:
    """Extract the enrolment and probe features of `dataset` with `method`."""
    modality, directory = DATASET_MODALITIES[dataset], get_data_directory() / dataset
    preset = "paper" if method == "paper" else "adaptive"
    settings = Settings.model_validate(
        {"preset": preset, "modalities": [modality], "methods": {modality: method}}
    )
    probe_directories = [
        directory / split for split in ("probe", *_STRANGER_SPLITS) if (directory / split).is_dir()
    ]
    return Experiment(
        settings,
        extract_enrolment_features(settings, read_people(directory / "enroll")),
        [
            probe
            for probe_directory in probe_directories
            for probe in extract_probe_features(settings, read_people(probe_directory))
        ],
    )


def list_gallery_sizes(experiment: Experiment) -> list[int]:
    """Return the sizes to evaluate, in descending order: all people, half of them, 3 and 1."""
    person_count = len(experiment.enrolment_features)
    return sorted({person_count, person_count // 2, 3, 1}, reverse=True)


def format_row(gallery_size: int, result: OpenSetResult) -> str:
    """Return one row of the Markdown table. A rate without any trial is left blank."""
    rates = (
        result.rank1,
        result.correct_rate,
        result.misidentification_rate,
        result.rejection_rate,
        result.undecided_rate,
        result.fpir,
        result.stranger_rejection_rate,
        result.compute_dir(),
    )
    cells = [str(gallery_size), *("" if math.isnan(rate) else f"{100 * rate:.1f} %" for rate in rates)]
    return f"| {' | '.join(cell.rjust(len(column)) for cell, column in zip(cells, _COLUMNS, strict=True))} |"


def print_table(experiment: Experiment, draws: int) -> None:
    """Print one row per gallery size, or only that of all people if `draws` is 0."""
    print(f"| {' | '.join(_COLUMNS)} |\n{'|---' * len(_COLUMNS)}|")
    for gallery_size in list_gallery_sizes(experiment)[: None if draws else 1]:
        print(format_row(gallery_size, experiment.run_open_set(gallery_size, draws=draws)), flush=True)


@click.command(help=__doc__)
@click.argument("datasets", nargs=-1, type=click.Choice(list(DATASET_MODALITIES)))
@click.option("--method", default="adaptive", help="paper, adaptive, or a learned method such as dlib.")
@click.option("--draws", default=20, help="Number of random galleries per size; 0 enrols all people only.")
def main(datasets: tuple[str, ...], method: str, draws: int) -> None:
    for dataset in datasets or DATASET_MODALITIES:
        if datasets or method in load_methods(DATASET_MODALITIES[dataset]):
            print(f"\n{dataset}, {method}")
            print_table(load_experiment(dataset, method), 0 if method == "paper" else draws)


if __name__ == "__main__":
    main()
