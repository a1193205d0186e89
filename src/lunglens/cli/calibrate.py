"""`lunglens calibrate`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from lunglens.cli.sheets import print_sentences, print_sheets, reading_progress
from lunglens.cli.terminal import emit
from lunglens.findings import LungLensError, display_name


def command(
    data: Annotated[
        Path, typer.Argument(help="The site's films with their results. Untested films have blank labels.")
    ],
    out: Annotated[Path, typer.Option(help="The new model file.")],
    model: Annotated[
        Path | None, typer.Option(help="The model file to start from; the default model if unset.")
    ] = None,
    sensitivity: Annotated[str, typer.Option(help="The share of cases to flag, such as 0.9 or 90%.")] = "90%",
    findings: Annotated[
        list[str] | None, typer.Option("--finding", help="Refit only this finding. If unset: each with enough cases.")
    ] = None,
    splits: Annotated[
        list[str] | None,
        typer.Option("--split", help="train, val, test, external or all. If unset: val, if there is one."),
    ] = None,
    all_tested: Annotated[
        bool, typer.Option("--all-tested", help="State that patients were tested whatever the model said.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the results as JSON.")] = False,
) -> None:
    """Refit a model's probabilities and thresholds to a site's own results, and write a new model file."""
    from lunglens.datasets import load_dataset
    from lunglens.evaluation import calibrate
    from lunglens.model import DEFAULT_MODEL

    target = _share(sensitivity)
    if out.exists() and (out.is_dir() or any(p.exists() and out.samefile(p) for p in (model or DEFAULT_MODEL, data))):
        raise LungLensError(f"--out must name a new model file, and {out} is a folder or one of the inputs.")
    if out.is_file() and out.stat().st_size and not _is_calibration(out):
        raise LungLensError(f"{out} exists, and only an earlier calibration is replaced. Give --out another name.")
    with reading_progress() as progress:
        result = calibrate(
            load_dataset(data),
            model,
            sensitivity=target,
            findings=findings or (),
            splits=splits or (),
            all_tested=all_tested,
            progress=progress,
        )
    try:
        result.file.save(out)
    except OSError as error:
        raise LungLensError(f"Cannot write {out}: {error.strerror}.") from error
    if as_json:
        emit(json.dumps(result.to_dict()))
        return
    print_sentences([f"Fitted for a sensitivity of {target * 100:g}%. Uncertain and positive calls are both referred."])
    print_sentences(
        [*result.notes, *(f"Left {display_name(n)} unchanged: {why}" for n, why in result.unchanged.items())]
    )
    print_sheets(result.sheets())
    advice = "These figures come from the films that it was fitted to. Check it on later ones with lunglens evaluate."
    print_sentences(["", f"Wrote {out}", advice])


def _is_calibration(path: Path) -> bool:
    from lunglens.evaluation.site_calibration import SUFFIX
    from lunglens.model import ModelError, ModelFile

    try:
        return ModelFile.open(path).spec.name.endswith(SUFFIX)
    except ModelError:
        return False


def _share(text: str) -> float:
    from lunglens.tables import parse_number

    try:
        number = parse_number(text.strip().removesuffix("%"))
    except ValueError:
        number = None
    if number is None:
        raise LungLensError(f"The sensitivity {text!r} is not a number such as 0.9 or 90%.")
    return number / 100 if number > 1 or "%" in text else number
