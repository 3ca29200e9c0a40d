"""Figures of fixed-size panels, and their export as files and as inline SVG. Lengths are in points."""

import copy
import io
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, unquote
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np
from markupsafe import Markup
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import RendererSVG
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Bbox

from perception.report.output_directory import OutputDirectory
from perception.report.page import Chart
from perception.report.style import (
    FONT_SIZE,
    measure_text,
    measure_text_box,
    sanitise_text,
    shorten_text,
    use_report_style,
)

PANEL_WIDTH, PANEL_HEIGHT = 440, 290
MARGIN, TITLE_HEIGHT = 12, 26
TICK_STEPS = (1, 2, 5, 10)
_LINE_HEIGHT = 17
_LEGEND_HANDLE_WIDTH = 3.1 * FONT_SIZE  # the handle, its padding and the column spacing
_XLINK = "http://www.w3.org/1999/xlink"


@dataclass(frozen=True)
class Panel:
    """One chart of a figure. `plot` draws it on the Axes that it is given."""

    title: str
    plot: Callable[[Axes], object]
    caption: str = ""


class PanelFigure(Figure):
    """A grid of titled panels, below `header_height` and above `footer_height` points of free space.

    Margins are computed once from text widths, which avoids the extra draw of a layout engine.
    """

    @use_report_style()
    def __init__(
        self,
        panels: Sequence[Panel],
        *,
        column_count: int = 3,
        panel_size: tuple[float, float] = (PANEL_WIDTH, PANEL_HEIGHT),
        header_height: float = 0,
        footer_height: float = 0,
    ) -> None:
        width, height = panel_size
        column_pitch, row_pitch = width + MARGIN, height + TITLE_HEIGHT + MARGIN
        grid_top = footer_height + row_pitch * math.ceil(len(panels) / column_count)
        figure_width = column_pitch * min(column_count, len(panels)) + MARGIN
        super().__init__(figsize=(figure_width / 72, (grid_top + header_height + MARGIN) / 72))
        self.panels = panels
        self.panel_boxes: list[Bbox] = []
        for index, panel in enumerate(panels):
            row, column = divmod(index, column_count)
            left, bottom = MARGIN + column * column_pitch, grid_top - (row + 1) * row_pitch + MARGIN
            self.panel_boxes.append(Bbox.from_bounds(left, bottom, width, height))
            title = shorten_text(panel.title, width, 13)
            self.text(left / self.bbox.width, (bottom + height + 10) / self.bbox.height, title, size=13)
            ax = self.add_axes(self.panel_boxes[-1].transformed(self.transFigure.inverted()).bounds)
            for axis in (ax.xaxis, ax.yaxis):
                axis.set_major_locator(MaxNLocator(7, steps=TICK_STEPS))
            panel.plot(ax)
            if ax.axison:
                _fit_margins(ax)

    def extract_charts(self, svg: Element, id_prefix: str) -> list[Chart]:
        """Split this figure's `svg` into one self-contained inline SVG per panel.

        Element ids are prefixed with `id_prefix`, which must be unique within the page.
        """
        definitions = [definition for defs in svg.iter("defs") for definition in defs if definition.get("id")]
        groups = {group.get("id"): group for group in svg.iter("g")}
        charts = []
        for number, (panel, box) in enumerate(zip(self.panels, self.panel_boxes, strict=True), start=1):
            view_box = f"{box.x0:g} {self.bbox.height - box.y1:g} {box.width:g} {box.height:g}"
            root = Element("svg", {"viewBox": view_box, "role": "img", "aria-label": panel.title})
            root.append(copy.deepcopy(groups[f"axes_{number}"]))
            _localise_ids(root, definitions, f"{id_prefix}-{number}-")
            charts.append(Chart(panel.title, Markup(ElementTree.tostring(root, "unicode")), panel.caption))
        return charts


class _SvgRenderer(RendererSVG):
    """Shares text measurements between figures and with the layout; matplotlib repeats them per figure."""

    def get_text_width_height_descent(
        self, s: str, prop: FontProperties, ismath: object
    ) -> tuple[float, float, float]:
        return measure_text_box(s, prop.get_size_in_points())


def render_charts(
    name: str,
    panels: Sequence[Panel],
    *,
    height: float = PANEL_HEIGHT,
    files: dict[str, bytes] | None = None,
) -> list[Chart]:
    """Draw `panels` for a page. With `files`, also add the same figure to it as `name`.*."""
    if not panels:
        return []
    figure = PanelFigure(panels, panel_size=(PANEL_WIDTH, height))
    svg = render_svg(figure)
    if files is not None:
        files |= _export_files(name, figure, svg)
    return figure.extract_charts(svg, name)


def write_figure(directory: OutputDirectory, stem: str, figure: Figure) -> None:
    """Write `figure` as `stem`.png, .pdf and .svg."""
    for name, content in _export_files(stem, figure, render_svg(figure)).items():
        directory.write(name, content)


@use_report_style()
def render_svg(figure: Figure) -> Element:
    """Return `figure` as an SVG tree, in which the URLs from `encode_tooltips` have become tooltips."""
    buffer, metadata = io.StringIO(), dict.fromkeys(("Creator", "Date", "Format", "Type"))
    renderer: Any = _SvgRenderer(*figure.bbox.size, buffer, metadata=metadata)  # type: ignore[no-untyped-call]
    figure.draw(renderer)
    renderer.finalize()
    svg = ElementTree.fromstring(buffer.getvalue())
    svg.attrib |= {"xmlns": "http://www.w3.org/2000/svg", "xmlns:xlink": _XLINK}
    for element in list(svg.iter()):
        element.tag, element.tail = element.tag.rpartition("}")[2], None
        url = element.attrib.pop(f"{{{_XLINK}}}href", "")
        if element.tag == "a":
            element.tag, element.attrib = "g", {}
            element.insert(0, Element("title"))
            element[0].text = unquote(url)
        elif url:
            element.set("xlink:href", url)
    return svg


def ensure_axes(ax: Axes | None) -> Axes:
    """Return `ax`, or the Axes of a new pyplot figure, which a notebook displays."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]


def encode_tooltips(tooltips: Iterable[str]) -> list[str | None]:
    """Encode tooltips as the `urls` of a Collection: URLs are the only per-element data in its SVG."""
    return [quote(sanitise_text(tooltip)) or None for tooltip in tooltips]


def add_legend(ax: Axes, entries: Iterable[tuple[str, Artist]], *, title: str | None = None) -> None:
    """Add a legend of literal (label, handle) entries. In a PanelFigure it is placed above the Axes."""
    raw_labels, handles = zip(*entries, strict=True)
    if not isinstance(ax.figure, PanelFigure):
        for text in ax.legend(handles, raw_labels, title=title).get_texts():
            text.set_parse_math(False)
        return
    _shrink_axes(ax, top=2)
    box = ax.bbox.frozen()
    labels = [shorten_text(label, box.width - 2 * _LEGEND_HANDLE_WIDTH) for label in raw_labels]
    widths = sorted((measure_text(label) + _LEGEND_HANDLE_WIDTH for label in labels), reverse=True)
    column_count = max(count for count in range(1, len(labels) + 1) if sum(widths[:count]) <= box.width)
    legend = ax.legend(handles, labels, ncols=column_count, loc="upper left", title=title, alignment="left")
    legend.set_zorder(0)  # nothing overlaps it, so an animation need not redraw it
    legend.set_bbox_to_anchor(ax.get_position().frozen(), ax.figure.transFigure)
    _shrink_axes(ax, top=_LINE_HEIGHT * (math.ceil(len(labels) / column_count) + bool(title)))


def _fit_margins(ax: Axes) -> None:
    """Shrink `ax` so that its tick labels and axis labels lie inside its present bounds."""
    box, x_labels = ax.bbox.frozen(), ax.get_xticklabels()
    x_width = max((measure_text(label.get_text()) for label in x_labels), default=0)
    y_width = max((measure_text(label.get_text()) for label in ax.get_yticklabels()), default=0)
    is_rotated = any(label.get_rotation() for label in x_labels)
    _shrink_axes(
        ax,
        left=y_width + 10 + _LINE_HEIGHT * bool(ax.get_ylabel()),
        bottom=(x_width if is_rotated else FONT_SIZE) + 12 + _LINE_HEIGHT,
        right=4 if is_rotated else min(x_width / 2 + 2, 30),
        top=8,
    )
    ax.set_xlabel(shorten_text(ax.get_xlabel(), ax.bbox.width), va="bottom")
    ax.set_ylabel(shorten_text(ax.get_ylabel(), ax.bbox.height + 16), va="top")
    ax.xaxis.set_label_coords(0.5, (box.y0 + 1 - ax.bbox.y0) / ax.bbox.height)
    ax.yaxis.set_label_coords((box.x0 + 1 - ax.bbox.x0) / ax.bbox.width, 0.5)


def _shrink_axes(ax: Axes, *, left: float = 0, bottom: float = 0, right: float = 0, top: float = 0) -> None:
    box = Bbox.from_extents(*(ax.bbox.extents + np.array([left, bottom, -right, -top])))
    ax.set_position(box.transformed(ax.figure.transFigure.inverted()))


@use_report_style()
def _export_files(stem: str, figure: Figure, svg: Element) -> dict[str, bytes]:
    """Return the content of each of the figure's files, without timestamps."""
    pdf, png = io.BytesIO(), io.BytesIO()
    figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    figure.savefig(png, format="png", dpi=144, pil_kwargs={"compress_level": 3})
    return {
        f"{stem}.svg": ElementTree.tostring(svg, "utf-8", xml_declaration=True),
        f"{stem}.pdf": pdf.getvalue(),
        f"{stem}.png": png.getvalue(),
    }


def _localise_ids(root: Element, definitions: Iterable[Element], prefix: str) -> None:
    """Copy into `root` the `definitions` that it references, and add `prefix` to every id and reference."""
    referenced_ids = set()
    for element in list(root.iter()):
        element[:] = [child for child in element if child.tag != "defs"]
        if element_id := element.get("id"):
            element.set("id", prefix + element_id)
        for attribute in ("xlink:href", "clip-path"):
            if reference := element.get(attribute):
                referenced_ids.add(reference.partition("#")[2].removesuffix(")"))
                element.set(attribute, reference.replace("#", f"#{prefix}"))
    defs = ElementTree.SubElement(root, "defs")
    for definition in definitions:
        if definition.get("id") in referenced_ids:
            defs.append(copy.deepcopy(definition))
            defs[-1].set("id", prefix + definition.attrib["id"])
