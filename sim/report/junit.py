"""The output of `check --junit`."""

from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree

from perception.common.output_paths import check_signature
from perception.common.storage import write_atomically
from sim.study.regression import GateResults

_SIGNATURE = b"<?xml version='1.0' encoding='utf-8'?>\n<testsuites name=\"percept-twin\""


def check_junit_path(path: Path) -> None:
    """Raise InputError if `path` is not writable, or holds anything but the output of `write_junit`."""
    check_signature(path, _SIGNATURE, "a JUnit file from `check`")


def write_junit(scenario_results: Sequence[GateResults], path: Path) -> None:
    """Write JUnit XML with one test suite per scenario and one test case per gate, skipped if unproven."""
    check_junit_path(path)
    root = ElementTree.Element("testsuites", name="percept-twin")
    for results in scenario_results:
        suite = ElementTree.SubElement(
            root,
            "testsuite",
            name=results.scenario_name,
            tests=str(len(results.gates)),
            failures=str(sum(not gate.passed for gate in results.gates)),
            errors="0",
            skipped=str(sum(gate.unproven for gate in results.gates)),
        )
        for gate in results.gates:
            case = ElementTree.SubElement(suite, "testcase", classname=results.scenario_name, name=gate.name)
            if not gate.passed:
                ElementTree.SubElement(case, "failure", message=gate.detail).text = "\n".join(results.changes)
            elif gate.unproven:
                ElementTree.SubElement(case, "skipped", message=gate.detail)
            ElementTree.SubElement(case, "system-out").text = gate.detail
    ElementTree.indent(root)
    write_atomically(path, ElementTree.tostring(root, "utf-8", xml_declaration=True), private=False)
