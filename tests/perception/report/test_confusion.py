import io
from functools import partial

import numpy as np
from PIL import Image, ImageColor

from perception.report.confusion import create_confusion_figure, plot_confusion
from perception.report.figures import Panel, PanelFigure, render_svg
from perception.report.style import GREEN
from tests.perception.report.assertions import assert_labels_fit
from tests.perception.report.factories import create_results


def test_cells_count_every_trial_of_listed_subjects():
    results = create_results(threshold=0, stranger_count=30, names=("Bartholomew Featherstonehaugh",))
    figure = PanelFigure([Panel("", partial(plot_confusion, results))], panel_size=(440, 340))
    tooltips = [title.text for title in render_svg(figure).iter("title")]
    assert sum(int(tooltip.rpartition(": ")[2]) for tooltip in tooltips) == 110
    assert_labels_fit(figure)


def test_identity_matrix_is_green_on_diagonal():
    buffer = io.BytesIO()
    create_confusion_figure(np.eye(4, dtype=int), list("abcd"), title="test").savefig(buffer, format="png")
    pixels = np.asarray(Image.open(buffer).convert("RGB"))
    rows, columns = np.nonzero((pixels == ImageColor.getrgb(GREEN)).all(axis=-1))
    assert np.corrcoef(rows, columns)[0, 1] > 0.9
