"""Setting a page with Typst."""

import json
from functools import cache, lru_cache
from typing import Any

import typst

from lunglens.reporting.document import TEMPLATES


def typeset(page: dict[str, Any]) -> bytes:
    """PDF/A refuses a letter that no font has, where plain PDF would drop it from a name without a word."""
    template = (TEMPLATES / "page.typ").read_bytes()
    content = json.dumps(page, ensure_ascii=False)
    letters = "" if content.isascii() else "".join(sorted(letter for letter in set(content) if not letter.isascii()))
    # Listing the system's fonts takes longer than setting the page, so it waits until a letter needs one.
    system_fonts = not _prints(letters, False)
    if system_fonts and not _prints(letters, True):
        content = content.translate({ord(x): f"[U+{ord(x):04X}]" for x in letters if not _prints(x, True)})
    return _compile(template, content, system_fonts)


@lru_cache(maxsize=4096)
def _prints(letters: str, system_fonts: bool) -> bool:
    try:
        return not letters or bool(_compile(b"#sys.inputs.page", " ".join(letters), system_fonts))
    except typst.TypstError:
        return False


def _compile(template: bytes, content: str, system_fonts: bool) -> bytes:
    pdf: bytes = typst.compile(  # type: ignore[type-var]
        template,
        root=TEMPLATES,
        font_paths=_fonts(system_fonts),
        sys_inputs={"page": content},
        pdf_standards=["a-2b"],
    )
    return pdf


@cache
def _fonts(system_fonts: bool) -> typst.Fonts:
    return typst.Fonts(include_system_fonts=system_fonts)
