from dataclasses import replace
from functools import partial

import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure

from perception.metrics.summary import summarise
from perception.report import charts
from perception.report.figures import Panel, PanelFigure
from tests.perception.report.assertions import assert_labels_fit
from tests.perception.report.factories import create_results


def test_plot_cmc_draws_summary_curves_on_given_axes():
    summary, ax = summarise(create_results()), Figure().subplots()
    assert charts.plot_cmc(summary, ax) is ax
    expected = [summary["cmc"], *(metrics["cmc"] for metrics in summary["modalities"].values())]
    assert [list(line.get_ydata()) for line in ax.lines] == expected
    assert not pyplot.get_fignums()


def test_plot_latency_creates_pyplot_figure_and_counts_every_enrolled_trial():
    ax = charts.plot_latency(create_results(stranger_count=7))
    assert pyplot.get_fignums() == [ax.figure.number]
    pyplot.close(ax.figure)
    assert sum(path.get_extents().height for bars in ax.collections for path in bars.get_paths()) == 80


def test_plots_reject_results_without_required_data():
    with pytest.raises(ValueError, match="at least 1 enrolled subject"):
        charts.plot_cmc(summarise(create_results(subject_count=0, stranger_count=2)))
    with pytest.raises(ValueError, match=r"requires results\.timing"):
        charts.plot_latency(replace(create_results(), timing=None))


def test_zero_fpir_is_on_tick_labelled_zero():
    ax = charts.plot_open_set(summarise(create_results(threshold=99, stranger_count=5)), Figure().subplots())
    assert [label.get_text() for label in ax.get_xticklabels()] == ["0", "10", "100"]
    assert ax.collections[0].get_offsets()[0, 0] == ax.get_xticks()[0] == ax.get_xlim()[0]


@pytest.mark.parametrize("candidate_count", [8, 1000])
def test_labels_are_neither_clipped_nor_overlapping(candidate_count):
    results = create_results(candidate_count=candidate_count, stranger_count=300)
    summary = summarise(results)
    long_names = {f"{'modality ' * length}{length}": summary["cmc"] for length in (1, 2, 3, 20)}
    plots = [
        partial(charts.plot_cmc, summary),
        partial(charts.plot_cmc_curves, long_names),
        partial(charts.plot_latency, results),
        partial(charts.plot_outcomes, summary),
        partial(charts.plot_correct_by_time, results, summary),
        partial(charts.plot_reliability, summary),
        partial(charts.plot_open_set, summary),
    ]
    assert_labels_fit(PanelFigure([Panel("", plot) for plot in plots]))
