"""`lunglens split`."""

from __future__ import annotations

import os
import re
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lunglens.cli.sheets import print_sentences, print_sheets, reading_progress
from lunglens.findings import LungLensError

if TYPE_CHECKING:
    from lunglens.datasets import Dataset


def command(
    data: Annotated[Path, typer.Argument(help="A folder or a table of films. Nothing in it is changed.")],
    out: Annotated[
        Path | None,
        typer.Option(help="A new .csv file, or a folder to write into. If unset: split.csv, or folds, here."),
    ] = None,
    fractions: Annotated[str | None, typer.Option(help="Train, val and test, as in 70/15/15, the default.")] = None,
    folds: Annotated[
        int | None, typer.Option(min=2, max=100, help="Write a manifest for each of this many folds.")
    ] = None,
    by_source: Annotated[
        bool, typer.Option("--leave-one-source-out", help="Write a manifest that tests on each source.")
    ] = False,
    keep: Annotated[
        bool, typer.Option("--keep", help="Keep the splits that rows have, and place only the rest.")
    ] = False,
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same splits.")] = 0,
) -> None:
    """Divide a data set by patient and duplicate group, with the same mix in each part, and write a new manifest."""
    from lunglens.datasets import assign_splits, k_folds, leave_one_source_out, load_dataset, survey, write_manifest
    from lunglens.datasets.audit import composition, tabulate

    several = bool(folds or by_source)
    if (folds and by_source) or (several and (fractions or keep)):
        raise LungLensError(
            "--folds and --leave-one-source-out cannot be combined, or used with --fractions or --keep."
        )
    if several and out and out.suffix.lower() == ".csv":
        raise LungLensError("Several manifests will be written, so --out must be a folder.")
    shares = _parse_fractions(fractions or "70/15/15")
    dataset = load_dataset(data)
    if (dataset.table["split"] == "external").all():
        raise LungLensError(
            "Every row is marked external, and those are never trained on, so there is nothing to split."
        )
    names = (
        [f"fold-{number}" for number in range(1, folds + 1)] if folds else _source_names(dataset) if by_source else []
    )
    paths = _destinations(out, names)
    with reading_progress() as progress:
        films = survey(dataset, progress=progress)
    if folds:
        versions = k_folds(dataset, folds, seed, films=films)
    elif by_source:
        versions = list(leave_one_source_out(dataset, seed, films=films).values())
    else:
        versions = [assign_splits(dataset, shares, seed, keep=keep, films=films)]

    print_sentences(_remarks(dataset, len(films.errors), keep), "Note: ")
    for path, version in zip(paths, versions, strict=True):
        write_manifest(version, path)
        print_sheets([tabulate.composition(list(composition.compose(version)), "split")])
        if left_out := len(dataset) - len(version):
            print_sentences([f"{left_out:,} rows share a patient or a film with the test rows, and are left out."])
        print_sentences([f"Wrote {path}"])


def _parse_fractions(text: str) -> list[float]:
    parts = re.split(r"[/:;\s]+" if re.search(r"[/:;]", text) else r"[,\s]+", text.strip())
    try:
        shares = [float(part.rstrip("%").replace(",", ".")) for part in parts]
    except ValueError:
        shares = []
    if len(shares) != 3 or min(shares) < 0 or not any(abs(sum(shares) / whole - 1) < 0.011 for whole in (1, 100)):
        raise LungLensError("--fractions takes three numbers that add up to 100 or to 1, such as 70/15/15 or 80/0/20.")
    return [share / sum(shares) for share in shares]


def _source_names(dataset: Dataset) -> list[str]:
    from lunglens.datasets.labels import slug
    from lunglens.datasets.splits import testable_sources

    # Numbered, because long names are cut.
    return [f"test-{number}-{slug(source)[:40]}" for number, source in enumerate(testable_sources(dataset), 1)]


def _destinations(out: Path | None, names: list[str]) -> list[Path]:
    """Paths at which nothing lies. A default name that is taken gets a number."""
    if out is None:
        stem, suffix = ("folds", "") if names else ("split", ".csv")
        options = (Path(f"{stem}-{number}{suffix}" if number > 1 else stem + suffix) for number in count(1))
        out = next(option for option in options if not os.path.lexists(option))
    if out.is_file():
        raise LungLensError(f"{out} exists, and is never replaced. Give --out another name.")
    if out.suffix.lower() in (".tsv", ".xlsx", ".xls", ".txt", ".json"):
        raise LungLensError("The manifest is a CSV file. Give --out a name that ends in .csv, or a folder.")
    paths = [out] if out.suffix.lower() == ".csv" else [out / f"{name}.csv" for name in names or ["manifest"]]
    if taken := next(filter(os.path.lexists, paths), None):
        raise LungLensError(f"{taken} exists, and is never replaced. Give --out another name.")
    return paths


def _remarks(dataset: Dataset, unreadable: int, keep: bool) -> list[str]:
    table, remarks = dataset.table, list(dataset.notes)
    if table["split"].isin(("train", "val", "test")).any():
        remarks.append(
            "Rows that had a split keep it, leaks and all; `lunglens audit` finds those."
            if keep
            else "The data's own train, val and test splits are replaced in the new manifest."
        )
    if unknown := int((~table["patient_known"]).sum()):
        remarks.append(f"Images with no patient id: {unknown:,}. Only films that look alike could be kept together.")
    if unreadable:
        remarks.append(
            f"Images that cannot be read: {unreadable:,}. They stay in the manifest; `lunglens audit` lists them."
        )
    return remarks
