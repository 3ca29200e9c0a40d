import csv
import io

from perception.report.tables import format_trials_csv, iterate_scores_csv
from tests.perception.report.factories import create_results


def test_missing_values_are_empty_cells():
    rows = list(csv.DictReader(io.StringIO(format_trials_csv(create_results(stranger_count=2)))))
    assert ",".join(rows[0]).startswith(
        "trial,subject,decision,rank,latency_s,face_first_s,body_first_s,voice_first_s"
    )
    undecided_rows = [row for row in rows if row["outcome"] == "undecided"]
    assert {(row["decision"], row["latency_s"]) for row in undecided_rows} == {("", "")}
    assert {row["decision"] for row in rows if row["outcome"] == "rejected"} == {"unknown"}
    assert {row["voice_first_s"] for row in rows} == {rows[-1]["rank"]} == {""}


def test_formula_like_names_are_escaped():
    results = create_results(names=("=1+1", "@x", "-2", 'a,"b"\nc', "007", "Zoë"))
    header = next(csv.reader(io.StringIO("".join(iterate_scores_csv(results)), newline="")))
    assert header[1:7] == ["'=1+1", "'@x", "'-2", 'a,"b"\nc', "007", "Zoë"]
    assert ",=1+1" not in format_trials_csv(results)
