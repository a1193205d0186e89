"""`lunglens evaluate`."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lunglens.cli.sheets import print_sentences, print_sheets, reading_progress
from lunglens.cli.terminal import emit

if TYPE_CHECKING:
    from lunglens.evaluation import Evaluation

_LISTED_REFUSALS = 10


def command(
    data: Annotated[Path, typer.Argument(help="A folder or a table of labelled films.")],
    models: Annotated[
        list[Path] | None, typer.Option("--model", help="A model file; the default model if unset. Repeat to compare.")
    ] = None,
    splits: Annotated[
        list[str] | None,
        typer.Option(
            "--split", help="train, val, test, external or all. If unset: test and external, if there are any."
        ),
    ] = None,
    by: Annotated[list[str] | None, typer.Option(help="Another column of the table to make subgroups from.")] = None,
    out: Annotated[Path | None, typer.Option(help="A folder for the HTML page, SVG figures, JSON and CSV.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the results as JSON.")] = False,
    seed: Annotated[int, typer.Option(min=0, help="The seed of the bootstrap.")] = 0,
) -> None:
    """Measure models on labelled films, with intervals, shortcut baselines and a check for training overlap."""
    from lunglens.datasets import load_dataset
    from lunglens.evaluation import evaluate

    dataset = load_dataset(data)
    if out:
        from lunglens.datasets.export import make_folder
        from lunglens.evaluation.files import write_evaluation

        make_folder(out)
    with reading_progress() as progress:
        study = evaluate(dataset, models, splits=splits or (), by=by or (), seed=seed, progress=progress)
    if as_json:
        emit(json.dumps(study.to_dict()))
    else:
        _show(study)
    written = write_evaluation(study, out) if out else None
    if not as_json:
        print_sentences(["", f"Wrote {written}" if written else "For curves, subgroups and errors, add --out DIR."])


def _show(study: Evaluation) -> None:
    from lunglens.evaluation import sheets

    print_sentences([study.description(), "Brackets hold 95% intervals, by patient."])
    print_sentences(study.dataset.notes, "Note: ")
    print_sentences(study.warnings, "Warning: ")
    for trial in study.trials:
        results = trial.results
        print_sentences(["", f"Model: {trial.name}", trial.independence.sentence()])
        print_sentences(trial.warnings, "Warning: ")
        print_sheets([sheets.headline(results, study.shortcuts)])
        for name, figures in results.findings.items():
            by_source = [sheets.groups(name, "source", figures.by_source)] if len(figures.by_source) > 1 else []
            print_sheets([*by_source, sheets.thresholds(name, figures)])
        print_sheets(sheets.classes(results.classes) if results.classes else ())
        print_sheets([sheets.scores(results), sheets.outcomes(results), sheets.refused(results, _LISTED_REFUSALS)])
    print_sheets([sheets.comparisons(study.comparisons)])
