"""Assertions about the layout of figures and the ids in pages."""

import re
from itertools import combinations

from matplotlib.backends.backend_agg import FigureCanvasAgg

from perception.report.style import use_report_style


@use_report_style()
def assert_labels_fit(figure):
    """Assert that legends, axis labels and tick labels lie inside their panel and do not overlap."""
    renderer = FigureCanvasAgg(figure).get_renderer()
    for ax, panel_box in zip(figure.axes, figure.panel_boxes, strict=True):
        if not ax.axison:
            continue
        artists = [ax.xaxis.label, ax.yaxis.label, *filter(None, [ax.get_legend()])]
        for axis in (ax.xaxis, ax.yaxis):
            low, high = sorted(axis.get_view_interval())
            ticks = zip(axis.get_ticklocs(), axis.get_ticklabels(), strict=True)
            artists += [label for position, label in ticks if low <= position <= high]
        boxes = [(artist, artist.get_window_extent(renderer)) for artist in artists]
        boxes = [(artist, box) for artist, box in boxes if box.width and box.height]
        for artist, box in boxes:
            assert panel_box.padded(0.5).count_contains(box.corners()) == 4, artist
        for (first, first_box), (second, second_box) in combinations([*boxes, (ax, ax.bbox)], 2):
            assert not first_box.overlaps(second_box), (first, second)


def assert_ids_are_consistent(page):
    """Assert that element ids are unique and that every reference to one resolves."""
    ids = re.findall(r' id="([^"]+)"', page)
    assert len(ids) == len(set(ids))
    assert set(re.findall(r'(?:href="|url\()#([^")]+)', page)) <= set(ids)
