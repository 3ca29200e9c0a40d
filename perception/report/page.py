"""A self-contained HTML page, built from sections."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import jinja2
from markupsafe import Markup

from perception.report.formatting import Headline


@dataclass(frozen=True)
class Chart:
    """A card that shows an inline SVG."""

    title: str
    svg: Markup
    caption: str = ""


@dataclass(frozen=True)
class Table:
    """A card that shows a table. A `wide` table spans the page."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    caption: str = ""
    wide: bool = False


@dataclass(frozen=True)
class Section:
    """A section of a page. All text is escaped except `markup`. `link` is a detail page's relative URL."""

    title: str
    intro: str = ""
    cards: Sequence[Chart | Table] = ()
    headlines: Sequence[Headline] = ()
    finding: str = ""
    link: str = ""
    markup: Markup = Markup()


def render_page(title: str, description: str, sections: Sequence[Section]) -> str:
    return render_template(
        "perception.report", "page.html", title=title, description=description, sections=sections
    )


def render_template(package: str, template: str, **context: object) -> Markup:
    """Render a file from the `templates` directory of `package`."""
    return Markup(_create_environment(package).get_template(template).render(context))


@cache
def _create_environment(package: str) -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.PackageLoader(package),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
