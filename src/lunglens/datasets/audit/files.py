"""The audit as files: one page that stands alone, its figures, JSON, and a list of the images concerned."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from markupsafe import Markup
from PIL import Image, ImageOps

from lunglens.datasets import page
from lunglens.datasets.audit import charts, tabulate
from lunglens.datasets.audit.results import Audit, Problem, Rows
from lunglens.datasets.export import make_folder, writing_to
from lunglens.imaging import ImageError, load
from lunglens.tables import write_csv

_PAGE = "audit.html"
_LIST = "audit-images.csv"
_SIDE = 140
_SHOWN_IMAGES = 12
_SHOWN_ROWS = 50
_PICTURED = (
    "duplicates",
    "duplicates_across_sources",
    "conflicting_labels",
    "lookalikes",
    "not_frontal",
    "suspect_labels",
)


def write_audit(audit: Audit, folder: Path) -> Path:
    """Returns the page's path."""
    make_folder(folder)
    figures = charts.draw(audit)
    texts = {_PAGE: render(audit, figures), "audit.json": audit.to_json()}
    texts |= {f"audit-{name}.svg": svg for name, (svg, _) in figures.items()}
    with writing_to(folder):
        for name, text in texts.items():
            (folder / name).write_text(text, encoding="utf-8")
    names, splits = (audit.dataset.table[column].tolist() for column in ("name", "split"))
    cases = [(problem, case) for problem in (*audit.leaks, *audit.warnings) for case in problem.cases]
    write_csv(
        folder / _LIST,
        ("case", "problem", "image", "in_split", "message"),
        (
            (number, problem.kind, names[row], splits[row], problem.message)
            for number, (problem, case) in enumerate(cases, 1)
            for row in case
        ),
    )
    return folder / _PAGE


def render(audit: Audit, figures: dict[str, tuple[str, str]]) -> str:
    blocks = [page.paragraph(audit.scope), page.note(audit.verdict, "bad" if audit.leaks else "good")]
    blocks += [page.paragraph(note, quiet=True) for note in audit.notes]
    if audit.leaks:
        blocks += [page.heading("Leaks"), *_leaks(audit)]
    blocks.append(page.heading("Warnings"))
    blocks += [block for problem in audit.warnings for block in _warning(audit, problem)] or [page.paragraph("None.")]
    if (sheet := tabulate.baselines(audit.shortcuts)).rows:
        blocks += [page.heading(sheet.title), page.table(sheet.columns, sheet.rows, sheet.caption)]
    explanation = "Under each finding: how many images have it, of those that are labelled for it."
    blocks += [page.heading("Composition"), page.paragraph(explanation, quiet=True)]
    for attribute in dict.fromkeys(share.attribute for share in audit.composition):
        sheet = tabulate.composition(audit.composition, attribute)
        blocks.append(page.table(sheet.columns, sheet.rows, sheet.caption))
    blocks += [page.heading("Pixels and metadata"), page.row(page.chart(*figure) for figure in figures.values())]
    return page.document(f"Audit of {audit.dataset.root.name}", blocks)


def _leaks(audit: Audit) -> Iterator[Markup]:
    rest = _rest(len(audit.leaks), _SHOWN_ROWS, _LIST)
    yield page.table(("kind", "where"), [(leak.kind, leak.message) for leak in audit.leaks[:_SHOWN_ROWS]], rest)
    yield _gallery(audit, [leak.cases[0] for leak in audit.leaks if leak.kind == "duplicate"])


def _warning(audit: Audit, problem: Problem) -> Iterator[Markup]:
    yield page.note(problem.message, "warning")
    if problem.kind in _PICTURED:
        yield _gallery(audit, problem.cases)
    elif problem.cases:
        names = [" = ".join(audit.dataset.table["name"].iloc[list(case[:3])]) for case in problem.cases[:5]]
        yield page.paragraph(f"{'; '.join(names)}. {_rest(len(problem.cases), 5, _LIST)}", quiet=True)


def _gallery(audit: Audit, cases: Sequence[Rows]) -> Markup:
    """The first few cases, each as one strip of its images."""
    pictures, room = [], _SHOWN_IMAGES
    for case in cases:
        films = audit.dataset.table.iloc[list(case[:3])]
        if (room := room - len(films)) < 0:
            break
        strip = Image.new("L", (_SIDE * len(films), _SIDE))
        for position, path in enumerate(films["image"]):
            try:
                preview = Image.fromarray(load(path).preview(_SIDE))
            except ImageError:
                continue
            strip.paste(ImageOps.pad(preview, (_SIDE, _SIDE)), (position * _SIDE, 0))
        names = [
            f"{name} ({split})" if split else name for name, split in zip(films["name"], films["split"], strict=True)
        ]
        pictures.append(page.picture(strip, "; ".join(names)))
    rest = _rest(len(cases), len(pictures), _LIST)
    return page.row(pictures) + (page.paragraph(rest, quiet=True) if rest else "")


def _rest(total: int, shown: int, file: str) -> str:
    return f"{total - shown:,} more in {file}." if total > shown else ""
