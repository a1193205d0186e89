"""Blocks of a self-contained HTML page, for the audit and the evaluation. Every plain string is escaped."""

import base64
import io
from collections.abc import Iterable, Sequence
from typing import Literal

from markupsafe import Markup
from PIL import Image

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2430; max-width: 62rem; margin: 2rem auto; padding: 0 1rem }
h1 { font-size: 1.7rem; margin-bottom: .2rem }
h2 { font-size: 1.25rem; margin-top: 2.2rem; padding-bottom: .2rem; border-bottom: 1px solid #cfd6df }
h3 { font-size: 1.05rem; margin-top: 1.6rem }
h1, h2, h3 { break-after: avoid }
p, td, figcaption, .note { overflow-wrap: anywhere }
.scroll { overflow-x: auto }
table { border-collapse: collapse; margin: .8rem 0; font-size: .9rem; font-variant-numeric: tabular-nums }
caption, figcaption, .quiet { color: #55606e; font-size: .85rem; text-align: left }
caption { caption-side: bottom; padding-top: .3rem }
th, td { text-align: left; vertical-align: top; padding: .25rem 1.1rem .25rem 0; border-bottom: 1px solid #e4e8ee }
td { overflow-wrap: break-word }
th { border-bottom-color: #1c2430 }
.row { display: flex; flex-wrap: wrap; gap: 0 1.2rem; align-items: flex-start }
figure { display: table; margin: .8rem 0; break-inside: avoid }
figure img { max-width: 100%; height: auto; vertical-align: top }
figcaption { display: table-caption; caption-side: bottom; margin-top: .2rem }
.note { margin: .5rem 0; padding: .5rem .8rem; border-left: 4px solid; break-inside: avoid }
.good { border-color: #1b7f4b; background: #edf8f1 }
.warning { border-color: #b26a00; background: #fdf5e6 }
.bad { border-color: #b3261e; background: #fcedec }
"""
_PAGE = Markup(
    '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
    '<meta name="viewport" content="width=device-width, initial-scale=1">'
    """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; """
    """style-src 'unsafe-inline'">"""
    "<title>{title}</title><style>{style}</style></head>\n<body><h1>{title}</h1>\n{body}\n</body></html>\n"
)


def document(title: str, blocks: Iterable[Markup]) -> str:
    """The whole page. It loads nothing and runs no script."""
    return str(_PAGE.format(title=title, style=Markup(_STYLE), body=Markup("\n").join(blocks)))


def heading(text: str, level: Literal[2, 3] = 2) -> Markup:
    return Markup("<h{0}>{1}</h{0}>").format(level, text)


def paragraph(text: str, quiet: bool = False) -> Markup:
    return Markup('<p class="quiet">{}</p>' if quiet else "<p>{}</p>").format(text)


def note(text: str, tone: Literal["good", "warning", "bad"]) -> Markup:
    """A sentence that must not be missed."""
    return Markup('<div class="note {}">{}</div>').format(tone, text)


def table(columns: Sequence[str], rows: Iterable[Iterable[object]], caption: str = "") -> Markup:
    def line(tag: str, cells: Iterable[object]) -> Markup:
        return Markup("<tr>{}</tr>").format(Markup().join(Markup("<{0}>{1}</{0}>").format(tag, cell) for cell in cells))

    return Markup('<div class="scroll"><table>{}<thead>{}</thead><tbody>{}</tbody></table></div>').format(
        Markup("<caption>{}</caption>").format(caption) if caption else "",
        line("th", columns),
        Markup("\n").join(line("td", cells) for cells in rows),
    )


def chart(svg: str, caption: str) -> Markup:
    """A figure from `style.to_svg`. As an image, its ids and styles cannot clash with another's."""
    return _figure("image/svg+xml", svg.encode(), caption)


def picture(image: Image.Image, caption: str) -> Markup:
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=85)
    return _figure("image/jpeg", buffer.getvalue(), caption)


def row(blocks: Iterable[Markup]) -> Markup:
    """Charts or pictures side by side, wrapping as needed."""
    return Markup('<div class="row">{}</div>').format(Markup().join(blocks))


def _figure(media_type: str, data: bytes, caption: str) -> Markup:
    return Markup('<figure><img src="data:{0};base64,{1}" alt="{2}"><figcaption>{2}</figcaption></figure>').format(
        media_type, base64.b64encode(data).decode(), caption
    )
