"""Run the code blocks of a documentation page in order, as a reader would."""

import re
import shlex
import sys

from perception.locations import ASSETS, SCENARIOS
from tests.commands import SMALL_POPULATION, run_perception, run_sim

FAST_COMMANDS = r"python -m (perception|sim (init|validate|scenarios))"
ALL_COMMANDS = r"python -m (perception|sim) "
_CODE_BLOCK = re.compile(r"^```(python|yaml|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)
_PLACEHOLDER = re.compile(r"(?<![\w=])\$?[A-Z][A-Z_]{2,}")  # stands for one of the reader's own files


def run_command(line):
    """Run a documented command, on a small population if it runs trials."""
    _, _, package, command, *arguments = shlex.split(line.replace("=87,1000", "=4,6"), comments=True)
    if package == "perception":
        return run_perception(command, *arguments)
    if command in ("run", "sweep", "tune", "check", "claims"):
        arguments += [*SMALL_POPULATION, "--jobs", "1"]
        if command != "check" and not any(argument.startswith("exp") for argument in arguments):
            arguments += ["--set", "population.strangers=1"]
    if "--max-trials" in arguments:
        arguments += ["--max-trials", "8"]
    return run_sim(command, *arguments)


def run_examples(page, directory, monkeypatch, *, commands):
    """Run the blocks of `page` in `directory`. A block that starts with `# NAME` is saved as that file."""
    monkeypatch.chdir(directory)
    monkeypatch.syspath_prepend(directory)
    monkeypatch.setenv("PERCEPT_TWIN_CACHE", str(directory / "cache"))
    (directory / "assets").symlink_to(ASSETS)
    (directory / "scenarios").symlink_to(SCENARIOS)
    for language, text in _CODE_BLOCK.findall(page.read_text()):
        file_comment = re.match(r"# (\w+\.(?:yaml|py))\n", text)
        if file_comment or re.search("^extends:", text, re.MULTILINE):
            file_name = file_comment[1] if file_comment else "example.yaml"
            (directory / file_name).write_text(text)
            if "extends:" in text and "population.faces" not in text:
                result = run_sim("validate", file_name)
                assert result.exit_code == 0, result.stderr
        elif language == "python":
            exec(text, {"__name__": "example"})
        elif language == "sh":
            for line in text.replace("\\\n", " ").splitlines():
                if re.match(commands, line) and not _PLACEHOLDER.search(line.partition("#")[0]):
                    result = run_command(line)
                    # On a small population, `tune` may find no setting within its limits.
                    valid_codes = (0, 1) if " tune " in line else (0,)
                    assert result.exit_code in valid_codes, f"{line}\n{result.stdout}{result.stderr}"
    sys.modules.pop("my_unit", None)


def select_pages(pages, pattern):
    return [page for page in pages if re.search(pattern, page.read_text())]
