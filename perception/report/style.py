"""Colours, matplotlib settings and text measurement for report figures."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import matplotlib
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

BLACK, DARK_GREY, GREY, LIGHT_GREY, WHITE = "#1b2433", "#5c677a", "#9aa4b2", "#e4e8ee", "#ffffff"
# The Okabe-Ito palette, which is distinguishable under colour vision deficiency.
BLUE, ORANGE, GREEN, PINK, SKY, RED = "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"
PALETTE = (BLUE, ORANGE, PINK, GREEN, SKY, RED, GREY)
FONT_SIZE = 11.0

_RC_PARAMS: dict[Any, Any] = {
    "axes.axisbelow": True,
    "axes.edgecolor": GREY,
    "axes.formatter.limits": (-6, 9),
    "axes.formatter.useoffset": False,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.labelcolor": BLACK,
    "axes.spines.left": False,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titley": 1.0,  # disables automatic title placement, which measures every tick
    "figure.dpi": 72,  # one pixel per point
    "font.sans-serif": ["DejaVu Sans"],  # bundled with matplotlib, so the layout is machine-independent
    "font.size": FONT_SIZE,
    "grid.color": LIGHT_GREY,
    "legend.borderaxespad": 0,
    "legend.borderpad": 0,
    "legend.columnspacing": 1.2,
    "legend.frameon": False,
    "legend.handlelength": 1.4,
    "legend.handletextpad": 0.5,
    "legend.labelspacing": 0.3,
    "svg.fonttype": "none",
    "svg.hashsalt": "percept-twin",
    "text.color": BLACK,
    "text.hinting": "no_hinting",  # halves the cost of text
    "text.parse_math": False,
    "xtick.color": GREY,
    "xtick.labelcolor": DARK_GREY,
    "ytick.labelcolor": DARK_GREY,
    "ytick.left": False,
}


@contextmanager
def use_report_style() -> Iterator[None]:
    """Temporarily replace the user's rcParams by the report's, and ignore missing-glyph warnings."""
    with matplotlib.rc_context(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"(?s)Glyph \d+ .* missing from font")
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_RC_PARAMS)
        yield


@lru_cache(maxsize=4096)
def measure_text_box(text: str, font_size: float) -> tuple[float, float, float]:
    """Return the width, height and descent of single-line `text` in points."""
    font = FontProperties(family=["DejaVu Sans"], size=font_size)
    return text_to_path.get_text_width_height_descent(text, font, ismath=False)


def measure_text(text: str, font_size: float = FONT_SIZE) -> float:
    """Return the width of single-line `text` in points."""
    return measure_text_box(text, font_size)[0]


def sanitise_text(text: str) -> str:
    """Collapse whitespace and replace unprintable characters, which XML does not allow."""
    return "".join(char if char.isprintable() else "\ufffd" for char in " ".join(text.split()))


def shorten_text(text: str, max_width: float, font_size: float = FONT_SIZE) -> str:
    """Sanitise `text` and elide its middle until it is at most `max_width` points wide."""
    text = shortened = sanitise_text(text)
    length = min(len(text), int(max_width / 3))
    while length > 1 and measure_text(shortened, font_size) > max_width:
        length -= 1
        shortened = f"{text[: length // 2]}…{text[length // 2 - length :]}"
    return shortened
