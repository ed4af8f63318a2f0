"""Pieces of a self-contained web page. Plain text is escaped; only `Html` passes as markup."""

import base64
import html
import io
from collections.abc import Iterable, Sequence
from pathlib import Path

from matplotlib.axes import Axes

from spherelearn.plot.figures import render

# The browser itself then refuses scripts and every outside request.
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


class Html(str):
    """Markup that is safe to put on the page as it is."""


def join(parts: Iterable[object]) -> Html:
    """One piece of markup from several, of which any that are not yet markup are escaped."""
    return Html("".join(p if isinstance(p, Html) else html.escape(str(p)) for p in parts))


def tag(name: str, *children: object, **attributes: str) -> Html:
    """An element. Write ``class_`` for the attribute ``class``."""
    written = "".join(f' {key.rstrip("_")}="{html.escape(v)}"' for key, v in attributes.items())
    closing = "" if name == "img" else f"{join(children)}</{name}>"
    return Html(f"<{name}{written}>{closing}")


def bullets(items: Iterable[object], class_: str = "") -> Html:
    """An unordered list."""
    return tag("ul", *(tag("li", item) for item in items), class_=class_)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Html:
    """A table whose first column names its rows. On a narrow screen it scrolls by itself."""
    head = tag("thead", tag("tr", *(tag("th", name, scope="col") for name in header)))
    body = (
        tag("tr", tag("th", name, scope="row"), *(tag("td", cell) for cell in cells))
        for name, *cells in rows
    )
    return tag("div", tag("table", head, tag("tbody", *body)), class_="scrolls")


def figure(ax: Axes, title: str, *caption: object) -> Html:
    """A picture, embedded in the page."""
    picture = io.BytesIO()
    render(ax, picture, "png")
    source = "data:image/png;base64," + base64.b64encode(picture.getvalue()).decode()
    return tag(
        "figure",
        tag("img", src=source, alt=title),
        tag("figcaption", tag("b", title), " ", *caption),
    )


def document(title: str, *body: Html) -> str:
    """The whole page."""
    style = Path(__file__).with_name("page.css").read_text(encoding="utf-8")
    return (
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f'<link rel="icon" href="data:,">{tag("title", title)}<style>\n{style}</style></head>\n'
        f"<body>{tag('main', tag('h1', title), *body)}</body></html>\n"
    )
