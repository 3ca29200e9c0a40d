"""Loading of scenarios by path or by bundled name."""

from collections.abc import Iterable
from pathlib import Path

from perception.common.config.document import ConfigDocument
from perception.common.errors import InputError, suggest_name
from perception.locations import SCENARIOS
from sim.scenario.schema import Scenario


def list_bundled_scenarios() -> list[str]:
    """List the names of the bundled scenarios in sorted order."""
    return sorted(path.stem for path in SCENARIOS.glob("*.yaml"))


def find_scenario(name: str, directory: Path = Path()) -> Path:
    """Resolve `name` to `directory/name`, the bundled scenario or `directory/name.yaml`, in that order."""
    stem = name.removeprefix("scenarios/").removesuffix(".yaml")
    candidates = (directory / Path(name).expanduser(), SCENARIOS / f"{stem}.yaml", directory / f"{name}.yaml")
    for path in candidates:
        if path.is_file():
            return path
    raise InputError(
        f"scenario not found: {directory / name} is neither a file nor a bundled scenario; "
        f"{suggest_name(stem, list_bundled_scenarios())}"
    )


def read_scenario(
    source: str | Path, assignments: Iterable[str] = (), settings: Path | None = None
) -> ConfigDocument:
    """Read a scenario without validating it, then apply the `settings` file and `KEY=VALUE` assignments."""
    path = find_scenario(str(source))
    document = ConfigDocument.read(path, find_scenario)
    # The name is not inherited through `extends`; it defaults to the file's stem.
    if not document.get_location(("name",)).label.startswith(f"{path}:") or "name" not in document.data:
        document = document.with_value("name", path.stem, source=str(path))
    if settings:
        document = document.merge_overrides(ConfigDocument.read(settings))
    for assignment in assignments:
        document = document.with_assignment(assignment)
    return document


def load_scenario(source: str | Path, assignments: Iterable[str] = ()) -> Scenario:
    """Read and validate a scenario.

    Parameters
    ----------
    source : str or Path
        The path of a scenario file, or the name of a bundled scenario.
    assignments : iterable of str, default=()
        Overrides of the form ``KEY=VALUE``, where KEY is a dotted key and VALUE is YAML.

    Returns
    -------
    Scenario
        The validated scenario, with quantities in SI units and absolute paths.

    Raises
    ------
    InputError
        If the scenario is not found or is invalid. The message cites the file and line of an invalid value.
    """
    return read_scenario(source, assignments).validate(Scenario)
