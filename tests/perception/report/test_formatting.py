from dataclasses import replace

import pytest

from perception.metrics.summary import summarise
from perception.report.formatting import build_headlines, describe_binding_gain
from tests.perception.report.factories import create_results


def test_binding_gain_distinguishes_significant_differences():
    results = create_results(subject_count=20)
    summary = summarise(replace(results, modalities={"face": results.scores, "body": -results.scores}))
    assert describe_binding_gain(summary) == (
        f"Binding outperformed body alone (+{100 * summary['rank1']:.1f} points). "
        "Binding does not differ significantly from face alone (+0.0 points)."
    )


@pytest.mark.parametrize("stranger_count", [0, 5])
def test_rank1_is_followed_by_fraction_named_and_fpir(stranger_count):
    headlines = build_headlines(summarise(create_results(stranger_count=stranger_count)), ["misidentified"])
    labels = [headline.label for headline in headlines]
    assert labels[:3] == ["Rank-1", "Named correctly", "Strangers named (FPIR)"]
