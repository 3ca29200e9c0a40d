"""CMCs of several runs in a grid, as in Figures 15 and 17 of the paper."""

from collections.abc import Mapping
from functools import partial

from matplotlib.figure import Figure

from perception.report.charts import Curves, plot_cmc_curves
from perception.report.figures import Panel, PanelFigure


def create_cmc_grid(panels: Mapping[str, Curves], *, column_count: int = 3) -> Figure:
    """Create a figure with one panel of labelled CMCs per title. All panels have the same y limits."""
    min_rate = min(0.9, *(curve[0] for curves in panels.values() for curve in curves.values()))
    plot = partial(plot_cmc_curves, min_rate=min_rate)
    return PanelFigure(
        [Panel(title, partial(plot, curves)) for title, curves in panels.items()], column_count=column_count
    )
