"""A page that can be shown as text, HTML or PDF: the report, the patient's version or a referral letter."""

import base64
import io
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PIL import Image

from lunglens.reporting.catalogue import Catalogue

if TYPE_CHECKING:
    from jinja2 import Template

TEMPLATES = Path(__file__).with_name("templates")

# Escape codes would drive a terminal, direction overrides reorder what is read, and lone surrogates cannot be saved.
_UNSHOWABLE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufeff]")


class Status(StrEnum):
    """Where a report stands. A clinician answers for it in every state but the first."""

    PRELIMINARY = "preliminary"
    FINAL = "final"
    AMENDED = "amended"
    RETRACTED = "retracted"


@dataclass(frozen=True)
class Signature:
    name: str
    time: datetime
    role: str = ""


@dataclass(frozen=True)
class Section:
    key: str
    title: str
    text: str


@dataclass(frozen=True)
class Picture:
    """`draw` is told whether the picture is for printing in black and white."""

    draw: Callable[[bool], Image.Image]
    caption: str


def showable(text: str) -> str:
    """The text with Unix line ends and no control characters."""
    return _UNSHOWABLE.sub(" ", text.replace("\r\n", "\n").replace("\r", "\n"))


def one_line(text: str) -> str:
    return " ".join(showable(text).split())


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Document:
    """`headline` and `alert` stand in a box at the top. The first row of `table` is its header."""

    title: str
    details: tuple[tuple[str, str], ...]
    headline: str
    alert: str = ""
    table: tuple[tuple[str, ...], ...] = ()
    sections: tuple[Section, ...]
    small_print: str = ""
    author: str
    status: Status = Status.PRELIMINARY
    signature: Signature | None = None
    remark: str = ""
    picture: Picture | None = None
    catalogue: Catalogue

    @property
    def language(self) -> str:
        return self.catalogue.language

    def section(self, key: str) -> str:
        """The text of one section."""
        return {section.key: section.text for section in self.sections}[key]

    @property
    def text(self) -> str:
        page = self._page(None)
        blocks = [
            "\n".join([page["title"].upper(), page["status"], *(": ".join(pair) for pair in page["details"])]),
            "\n".join(filter(None, [page["headline"], page["alert"]])),
            *(f"{section['title'].upper()}\n{section['text']}" for section in page["sections"]),
            "\n".join([*filter(None, [page["signed"], page["small_print"]]), *page["footer"]]),
        ]
        return "\n\n".join(filter(None, blocks)) + "\n"

    @property
    def html(self) -> str:
        """A whole page, with no script and nothing to fetch."""
        return _html_template().render(self._page(self._draw(monochrome=False)))

    def pdf(self) -> bytes:
        """One A4 page as PDF/A, in black and white. Text too long for one page runs on rather than being cut."""
        from lunglens.reporting.pdf import typeset

        return typeset(self._page(self._draw(monochrome=True)))

    def _draw(self, monochrome: bool) -> dict[str, Any] | None:
        if self.picture is None:
            return None
        image, jpeg = self.picture.draw(monochrome), io.BytesIO()
        image.convert("L" if monochrome else "RGB").save(jpeg, "JPEG", quality=88)
        address = "data:image/jpeg;base64," + base64.b64encode(jpeg.getvalue()).decode("ascii")
        return {"address": address, "width": image.width, "height": image.height, "caption": self.picture.caption}

    def _page(self, picture: dict[str, Any] | None) -> dict[str, Any]:
        """What every form shows. Templates get it as data, so that nothing in it is ever taken for markup."""
        say = self.catalogue.say
        status = {
            Status.PRELIMINARY: say("Preliminary: not yet signed by a clinician."),
            Status.FINAL: say("Final."),
            Status.AMENDED: say("Amended: this replaces the earlier report."),
            Status.RETRACTED: say("Retracted: do not act on this report."),
        }[self.status]
        footer = [
            say("Wording: {author}.", author=self.author),
            say("LungLens supports a clinician's decision. It is not a certified medical device."),
            self.catalogue.notice,
        ]
        return {
            "language": self.language,
            "title": one_line(self.title),
            "status": one_line(f"{status} {self.remark}"),
            "watermark": say("RETRACTED") if self.status is Status.RETRACTED else "",
            "details": [[one_line(label), one_line(value)] for label, value in self.details],
            "headline": one_line(self.headline),
            "alert": one_line(self.alert),
            "table": [[one_line(cell) for cell in row] for row in self.table],
            "sections": [
                {"title": one_line(section.title), "text": showable(section.text).strip()}
                for section in self.sections
                if section.text.strip()
            ],
            "small_print": one_line(self.small_print),
            "picture": picture,
            "signed": self._signed(),
            "blank_signature": say("Clinician's signature and date"),
            "footer": [one_line(line) for line in footer if line],
        }

    def _signed(self) -> str:
        if self.signature is None:
            return ""
        name = ", ".join(filter(None, [self.signature.name, self.signature.role]))
        time = self.signature.time.strftime("%Y-%m-%d %H:%M %Z").strip()
        if self.status is Status.RETRACTED:
            return one_line(self.catalogue.say("Retracted by {name} on {time}.", name=name, time=time))
        return one_line(self.catalogue.say("Signed by {name} on {time}.", name=name, time=time))


@cache
def _html_template() -> "Template":
    import jinja2

    source = (TEMPLATES / "page.html").read_text(encoding="utf-8")
    return jinja2.Environment(autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined).from_string(source)
