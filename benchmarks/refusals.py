"""Inputs far beyond each documented limit, for `benchmarks.speed` to time their rejection."""

import gzip
from collections.abc import Iterator
from pathlib import Path

from PIL import Image

_RUN_COMMAND = ("sim", "run", "exp2_body_first")


def generate_oversized_inputs(
    directory: Path, gallery_path: Path
) -> Iterator[tuple[str, tuple[object, ...]]]:
    """Yield a description of each input, and a command that must reject it."""
    scenario_path = directory / "oversized.yaml"
    aliases = "".join(f"a{level + 1}: &a{level + 1} [{f'*a{level}, ' * 9}*a{level}]\n" for level in range(12))
    for description, text in {
        "a scenario of 100 MB": "# padding\n" * 10**7,
        "lists nested 40,000 deep": "name: " + "[" * 40_000 + "]" * 40_000,
        "aliases that repeat 10¹² times": "a0: &a0 x\n" + aliases,
        "a scenario that extends itself": f"extends: {scenario_path.name}",
    }.items():
        scenario_path.write_text(text)
        yield description, ("sim", "validate", scenario_path)
    output_option = ("--out", directory / "rejected")
    yield "a million people", (*_RUN_COMMAND, *output_option, "--set", "population.size=1000000")
    yield "800,000 trials", (*_RUN_COMMAND, *output_option, "--trials", 100_000)
    axes = ("--vary", "deadline=1:4:5000", "--vary", "perception.binder.threshold=0:1:5000")
    yield "25 million sweep points", ("sim", "sweep", "exp2_body_first", *output_option, *axes)
    photo_path = directory / "oversized.png"
    Image.new("L", (12_000, 12_000)).save(photo_path)
    yield "a 144-megapixel photo", ("perception", "identify", photo_path, "--gallery", gallery_path)
    table_path = directory / "oversized.csv.gz"
    with gzip.open(table_path, "wb", compresslevel=1) as file:
        file.writelines(b"0," * 2**23 for _ in range(180))
    train_command = ("perception", "touch", "train", table_path, "--model", directory / "rejected.model")
    yield "a table that unpacks to 3 GB", train_command
