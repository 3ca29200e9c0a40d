"""Speed and memory of every command: `python -m benchmarks.speed [PART...]`. Run it on an idle machine."""

import json
import os
import shutil
import tempfile
from pathlib import Path

import click
import numpy as np
import soundfile
from PIL import Image

from benchmarks.commands import Measurement, measure_command, print_row
from benchmarks.refusals import generate_oversized_inputs
from perception.cli.common import EXIT_BAD_INPUT
from perception.locations import SAMPLES
from sim.scenario.load import list_bundled_scenarios

MAIN_SCENARIO = "exp2_body_first"
THRESHOLD_KEY = "perception.binder.threshold"


def measure_run(directory: Path, scenario: str, *arguments: object, **overrides: object) -> Measurement:
    assignments = [f"--set={key}={value}" for key, value in overrides.items()]
    return measure_command(
        "sim", "run", scenario, "--json", "--out", directory / "run", *assignments, *arguments
    )


def measure_uncached_run(directory: Path, scenario: str, **overrides: object) -> Measurement:
    """Return the faster of two runs with `--no-cache`."""
    return min(measure_run(directory, scenario, "--no-cache", **overrides) for _ in range(2))


def format_real_time_factor(run: Measurement) -> str:
    return f"{json.loads(run.stdout)['simulated_s'] / run.elapsed_s:.1f} × real time"


def benchmark_start_up(directory: Path) -> None:
    print_row("`sim --help`", measure_command("sim", "--help", repeats=5))
    print_row("`perception --help`", measure_command("perception", "--help", repeats=5))
    print_row("`validate`", measure_command("sim", "validate", MAIN_SCENARIO, repeats=5))


def benchmark_main_job(directory: Path) -> None:
    print_row(f"`run {MAIN_SCENARIO}`, first, with enrolment", measure_run(directory, MAIN_SCENARIO))
    interleaved = [measure_run(directory, MAIN_SCENARIO, "--no-cache", "--jobs", jobs) for jobs in (2, 1) * 3]
    parallel, serial = min(interleaved[::2]), min(interleaved[1::2])
    print_row("`--no-cache`", parallel, format_real_time_factor(parallel))
    print_row(
        "`--no-cache --jobs 1`", serial, f"two jobs are {serial.elapsed_s / parallel.elapsed_s:.2f} × as fast"
    )
    parallel, serial = (
        measure_run(directory, MAIN_SCENARIO, "--no-cache", "--trials", 40, "--jobs", jobs) for jobs in (2, 1)
    )
    remark = f"{format_real_time_factor(parallel)}; {serial.elapsed_s / parallel.elapsed_s:.2f} × one job"
    print_row("`--no-cache --trials 40`", parallel, remark)
    cached = measure_run(directory, MAIN_SCENARIO, **{THRESHOLD_KEY: 0.61})
    print_row("again at another threshold", cached)
    axis = f"{THRESHOLD_KEY}=0.01:0.99:1000"
    sweep = measure_command("sim", "sweep", MAIN_SCENARIO, "--vary", axis, "--out", directory / "sweep")
    print_row(
        "`sweep` of 1,000 thresholds", sweep, f"{sweep.elapsed_s / cached.elapsed_s:.1f} × one cached run"
    )
    tune_options = ("--limit", "misidentified<30%", "--out", directory / "tuned.yaml")
    print_row("`tune`", measure_command("sim", "tune", MAIN_SCENARIO, *tune_options))
    print_row("`replay`", measure_command("sim", "replay", directory / "run", 3))


def benchmark_scenarios(directory: Path) -> None:
    for name in list_bundled_scenarios():
        if name != MAIN_SCENARIO:
            first_run, uncached = measure_run(directory, name), measure_uncached_run(directory, name)
            remark = f"{format_real_time_factor(uncached)}; first run {first_run.elapsed_s:.0f} s"
            print_row(f"`run {name} --no-cache`", uncached, remark)


def benchmark_sizes(directory: Path) -> None:
    for gallery_size in (8, 87, 1000):
        overrides = {"population.size": gallery_size, "population.seed": 5}
        first_run = measure_run(directory, MAIN_SCENARIO, **overrides)
        uncached = measure_uncached_run(directory, MAIN_SCENARIO, **overrides)
        print_row(
            f"first run, gallery of {gallery_size:,}", first_run, f"then {format_real_time_factor(uncached)}"
        )


def benchmark_trials(directory: Path) -> None:
    """Sense only the body, for one second, to expose the per-trial overhead."""
    overrides = {"perception.modalities": "[body]", "duration": 1, "deadline": 1}
    measure_run(directory, MAIN_SCENARIO, "--trials", 1, **overrides)
    for trial_count in (80, 800, 8000):
        run = measure_run(directory, MAIN_SCENARIO, "--trials", trial_count // 8, "--no-cache", **overrides)
        print_row(f"{trial_count:,} trials of the body for 1 s", run)


def benchmark_long_patrol(directory: Path) -> None:
    one_episode = {"population.subjects": 3, "population.strangers": 0, "trials": 1}
    measure_run(directory, "patrol", **one_episode)
    for minutes in (1, 10):
        overrides = one_episode | {"duration": 60 * minutes, "world.robot.laps": 2 * minutes}
        run = measure_run(directory, "patrol", "--no-cache", **overrides)
        print_row(f"one patrol of {minutes} min", run, format_real_time_factor(run))


def benchmark_recordings(directory: Path) -> None:
    sample_gallery, probe_directory = directory / "gallery", sorted((SAMPLES / "probe").iterdir())[0]
    photo_path = probe_directory / "photo1.jpg"

    def benchmark_command(
        command: str, label: str, source: Path, gallery_path: Path = sample_gallery
    ) -> None:
        repeats = 3 if command == "identify" else 1
        measurement = measure_command(
            "perception", command, source, "--gallery", gallery_path, repeats=repeats
        )
        print_row(f"`{command}`, {label}", measurement)

    benchmark_command("enroll", "the three sample people", SAMPLES / "enroll")
    benchmark_command("identify", "one photo", photo_path)
    large_photo = Image.new("RGB", (4000, 3000), (120, 125, 130))
    large_photo.paste(Image.open(photo_path).resize((900, 900)), (2600, 500))
    large_photo.save(directory / "large.jpg")
    benchmark_command("identify", "a 12-megapixel photo", directory / "large.jpg")
    speech, rate_hz = soundfile.read(probe_directory / "speech.flac")
    speech_path = directory / "long" / "Ada" / "speech.wav"
    speech_path.parent.mkdir(parents=True)
    for minutes in (6, 60):
        soundfile.write(speech_path, np.resize(speech, minutes * 60 * rate_hz), rate_hz)
        benchmark_command("identify", f"{minutes} min of speech", speech_path)
        benchmark_command(
            "enroll", f"{minutes} min of speech", directory / "long", directory / f"{minutes}.gallery"
        )
    header, *rows = (probe_directory / "walk1" / "skeleton.csv").read_text().splitlines()
    for minutes in (1, 10):
        (directory / "long.csv").write_text("\n".join([header, *np.resize(rows, minutes * 60 * 30)]))
        benchmark_command("identify", f"{minutes} min of skeletons at 30 Hz", directory / "long.csv")
    for count in (100, 1000):
        photo_directory, gallery_path = (
            write_portraits(directory / "portraits", count),
            directory / str(count),
        )
        benchmark_command("enroll", f"{count:,} photos of as many people", photo_directory, gallery_path)
        benchmark_command("identify", f"one photo among {count:,}", photo_path, gallery_path)
        benchmark_command("evaluate", f"{count:,} photos among {count:,}", photo_directory, gallery_path)


def write_portraits(directory: Path, person_count: int) -> Path:
    """Write one enrolment photo for each of `person_count` synthetic people."""
    from sim.people.population import draw_person
    from sim.scenario.camera import CameraSettings
    from sim.scenario.population import PopulationSettings
    from sim.sensors.camera import record_enrolment

    shutil.rmtree(directory, ignore_errors=True)
    for index in range(person_count):
        person = draw_person(6, index, PopulationSettings())
        (directory / person.name).mkdir(parents=True)
        (photo,) = next(record_enrolment(person, CameraSettings(), person.create_rng("benchmark")))
        Image.fromarray(photo.pixels).save(directory / person.name / "photo.jpg")
    return directory


def benchmark_touches(directory: Path) -> None:
    model_path = directory / "touch.model"
    for subject_count in (3, 31):
        table_path = write_cost_table(directory / "cost.csv", subject_count)
        size = f"{subject_count * 252:,} captures, {table_path.stat().st_size / 1e6:.0f} MB"
        for command in ("train", "evaluate"):
            measurement = measure_command("perception", "touch", command, table_path, "--model", model_path)
            print_row(f"`touch {command}`, {size}", measurement)


def write_cost_table(path: Path, subject_count: int) -> Path:
    """Write random pressure with CoST's layout and lengths: 14 gestures in 3 variants, 6 times each."""
    rng = np.random.default_rng(0)
    frame_pools = [
        [", ".join(map(str, frame)) for frame in rng.integers(30, 80 + 50 * gesture, (500, 64))]
        for gesture in range(14)
    ]
    with path.open("w") as file:
        print(
            "subject, variant, gesture, frame", *(f"ch{cell + 1}" for cell in range(64)), sep=", ", file=file
        )
        for subject, variant, gesture, _ in np.ndindex(subject_count, 3, 14, 6):
            pool_indices = rng.integers(500, size=int(np.clip(rng.lognormal(4.85, 0.9), 10, 1747)))
            for frame_number, pool_index in enumerate(pool_indices, start=1):
                frame = frame_pools[gesture][pool_index]
                file.write(f"{subject + 1}, {variant + 1}, {gesture + 1}, {frame_number}, {frame}\n")
    return path


def benchmark_refusals(directory: Path) -> None:
    gallery_path = directory / "samples.gallery"
    measure_command("perception", "enroll", SAMPLES / "enroll", "--gallery", gallery_path)
    for description, command in generate_oversized_inputs(directory, gallery_path):
        print_row(f"rejecting {description}", measure_command(*command, expected_exit_code=EXIT_BAD_INPUT))


BENCHMARKS = {
    benchmark.__name__.removeprefix("benchmark_"): benchmark
    for benchmark in (
        benchmark_start_up,
        benchmark_main_job,
        benchmark_scenarios,
        benchmark_sizes,
        benchmark_trials,
        benchmark_long_patrol,
        benchmark_recordings,
        benchmark_touches,
        benchmark_refusals,
    )
}


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(list(BENCHMARKS)))
def main(parts: tuple[str, ...]) -> None:
    print("| Command | Seconds | MB, largest process | |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as directory:
        os.environ["PERCEPT_TWIN_CACHE"] = directory
        for part in parts or BENCHMARKS:
            BENCHMARKS[part](Path(directory))


if __name__ == "__main__":
    main()
