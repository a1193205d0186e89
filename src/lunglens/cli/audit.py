"""`lunglens audit`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lunglens.cli.sheets import print_sentences, print_sheets, reading_progress
from lunglens.cli.terminal import emit

if TYPE_CHECKING:
    from lunglens.datasets.audit import Audit

_LISTED_LEAKS = 10
_EXAMPLES = 2


def command(
    data: Annotated[Path, typer.Argument(help="A folder or a table of films.")],
    out: Annotated[Path | None, typer.Option(help="A folder for the HTML page, SVG figures, JSON and CSV.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the results as JSON.")] = False,
    quick: Annotated[bool, typer.Option("--quick", help="Skip the model's check of views and labels.")] = False,
) -> None:
    """Check a data set for duplicates, leaks between splits, shortcuts and doubtful labels. Exits with 1 on a leak."""
    from lunglens.datasets import load_dataset, survey
    from lunglens.datasets.audit import audit
    from lunglens.model import default_model

    dataset = load_dataset(data, missing_ok=True)
    if out:
        from lunglens.datasets.audit.files import write_audit
        from lunglens.datasets.export import make_folder

        make_folder(out)
    with reading_progress() as progress:
        result = audit(dataset, survey(dataset, None if quick else default_model(threads=1), progress))
    if as_json:
        emit(result.to_json())
    else:
        _show(result)
    page = write_audit(result, out) if out else None
    if not as_json:
        print_sentences(
            [f"Wrote {page}" if page else "For figures and a list of every image concerned, add --out DIR."]
        )
    raise typer.Exit(1 if result.leaks else 0)


def _show(result: Audit) -> None:
    from lunglens.datasets.audit import tabulate

    print_sentences([result.scope])
    print_sheets(tabulate.composition(result.composition, attribute) for attribute in ("class", "split", "source"))
    print_sheets([tabulate.baselines(result.shortcuts)])
    print_sentences([""])
    print_sentences(result.notes, "Note: ")
    names = result.dataset.table["name"]
    for warning in result.warnings:
        print_sentences([warning.message], "Warning: ")
        print_sentences((" and ".join(names.iloc[list(case[:2])]) for case in warning.cases[:_EXAMPLES]), "    ")
    print_sentences((leak.message for leak in result.leaks[:_LISTED_LEAKS]), "Leak: ")
    if (rest := len(result.leaks) - _LISTED_LEAKS) > 0:
        print_sentences([f"and {rest:,} more."], "    ")
    print_sentences([*([""] if result.notes or result.warnings or result.leaks else []), result.verdict])
