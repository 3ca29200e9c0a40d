import json
import subprocess
import sys
from dataclasses import replace
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest

from perception.metrics import cmc
from perception.report.output_directory import OutputDirectory
from perception.report.run import REPORT_FILES, write_report
from tests.perception.report.assertions import assert_ids_are_consistent
from tests.perception.report.factories import create_results

pytestmark = pytest.mark.filterwarnings("error")


def write_files(results, path):
    return write_report(results, OutputDirectory(path, REPORT_FILES), title="test")


def read_page(path):
    return (path / "report.html").read_text(encoding="utf-8")


def test_cmc_of_scores_csv_reproduces_summary(tmp_path):
    results = replace(create_results(stranger_count=5), timing=None)
    results.scores[:6] = -np.inf
    results.scores[6:12] = 1.0
    results.decision[3:30] = np.arange(27) % 3  # winners that do not have the top score
    summary = write_files(results, tmp_path)
    scores, trials = (
        pd.read_csv(tmp_path / f"{name}.csv", index_col="trial") for name in ("scores", "trials")
    )
    assert cmc(scores, trials.truth).tolist() == summary["cmc"] != cmc(results.scores, results.truth).tolist()
    assert (trials["rank"].dropna() == 1).mean() == summary["rank1"]
    assert json.loads((tmp_path / "summary.json").read_text()) == summary


@pytest.mark.parametrize(
    "options",
    [
        {"subject_count": 0, "stranger_count": 2},
        {"candidate_count": 1, "subject_count": 1, "trials_per_subject": 1},
        {"threshold": 99},
    ],
)
def test_writes_every_file_for_degenerate_results(tmp_path, options):
    write_files(create_results(**options), tmp_path)
    assert all((tmp_path / name).stat().st_size for name in REPORT_FILES)
    assert "nan" not in read_page(tmp_path)


def test_omits_latency_without_timing(tmp_path):
    summary = write_files(replace(create_results(), timing=None, seed=None, simulated_s=None), tmp_path)
    assert summary["latency_s"] is None
    assert not list(tmp_path.glob("latency.*"))


def test_page_size_is_nearly_independent_of_trial_count(tmp_path):
    write_files(create_results(candidate_count=100, stranger_count=10), tmp_path / "small")
    large = create_results(candidate_count=100, subject_count=100, trials_per_subject=20, stranger_count=500)
    write_files(large, tmp_path / "large")
    assert len(read_page(tmp_path / "large")) < 1.5 * len(read_page(tmp_path / "small"))


def test_files_are_independent_of_time_and_user_rc_params(tmp_path, monkeypatch):
    results = create_results(stranger_count=5)
    write_files(results, tmp_path / "first")
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "0")  # matplotlib's source of timestamps
    with matplotlib.rc_context({"font.size": 30, "savefig.bbox": "tight", "text.usetex": True}):
        expected_rc_params = matplotlib.rcParams.copy()
        write_files(results, tmp_path / "second")
        assert dict.__eq__(matplotlib.rcParams, expected_rc_params)  # == would select a backend
    for name in REPORT_FILES:
        assert (tmp_path / "first" / name).read_bytes() == (tmp_path / "second" / name).read_bytes(), name
    assert (tmp_path / "first" / "cmc.pdf").read_bytes().startswith(b"%PDF")
    assert (
        ElementTree.parse(tmp_path / "first" / "cmc.svg").getroot().tag == "{http://www.w3.org/2000/svg}svg"
    )


def test_names_are_drawn_literally_without_warnings(tmp_path, capsys):
    names = (r"$\bad{$", "<b>x</b>", "_hidden", "山田", "url(#x", "a\x01b")
    results = create_results(names=names, stranger_count=5)
    modalities = dict(zip(names, [results.scores] * len(names), strict=True))
    write_files(replace(results, modalities=modalities), tmp_path)
    labels = ElementTree.parse(tmp_path / "cmc.svg").findall(".//{*}text")
    assert {*names[:-1], "a\ufffdb"} <= {label.text.split()[0] for label in labels}
    page = read_page(tmp_path)
    assert all(f">{name}</text>" in page for name in (r"$\bad{$", "&lt;b&gt;x&lt;/b&gt;", "_hidden", "山田"))
    assert capsys.readouterr() == ("", "")


def test_page_ids_are_unique_across_charts(tmp_path):
    write_files(create_results(stranger_count=5), tmp_path)
    assert read_page(tmp_path).count("<svg") == 7
    assert_ids_are_consistent(read_page(tmp_path))


def test_matplotlib_is_imported_only_to_draw_and_pyplot_never(tmp_path):
    script = (
        "import sys; from pathlib import Path; from perception.report import run, terminal\n"
        "from tests.perception.report.factories import create_results\n"
        "assert 'matplotlib' not in sys.modules\n"
        "run.write_report(create_results(), run.OutputDirectory(Path(sys.argv[1]), []), title='')\n"
        "assert 'matplotlib.pyplot' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True)
