"""`lunglens ask`."""

import json
import sys
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lunglens.cli.patient_options import with_patient_options
from lunglens.findings import LungLensError

if TYPE_CHECKING:
    from lunglens.clinical import Patient


@with_patient_options
def command(
    image: Annotated[Path, typer.Argument(metavar="IMAGE", help="One image file.", exists=True, dir_okay=False)],
    questions: Annotated[
        list[str] | None,
        typer.Argument(metavar="[QUESTION]...", help="Each in quotes. With none, they are read one to a line."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON line for each answer.")] = False,
    writer: Annotated[str | None, typer.Option(metavar="NAME", help="A language model to word the answers.")] = None,
    model: Annotated[Path | None, typer.Option(metavar="FILE", help="A .lunglens file.")] = None,
    patients: Annotated[
        Path | None, typer.Option(metavar="TABLE", help="CSV or Excel, a row for each patient.")
    ] = None,
    *,
    patient: "Patient | None",
) -> None:
    """Ask about one chest X-ray. Exits with 0 when the image was read, 1 when it was not, and 2 for a wrong call."""
    from lunglens.cli.terminal import emit, printable, warn
    from lunglens.clinical import PatientTable
    from lunglens.reading import read
    from lunglens.reporting import Chat, ChatError, get_writer

    chosen = get_writer(writer)
    reading = read(image, model=model, patient=patient, patients=PatientTable.read(patients) if patients else None)
    # Most answers do not mention these, and each of them rests on the facts that were used.
    for remark in (*reading.record.conflicts, *reading.notes):
        warn(f"Note: {remark}")
    chat = Chat(reading, chosen)
    # Single words are one question typed without quotes, unless they end as questions do.
    if questions and not any(" " in word or word.endswith("?") for word in questions[:-1]):
        questions = [" ".join(questions)]
    asked = False
    for question in questions or _typed():
        asked = True
        try:
            answer = chat.ask(question)
        except ChatError as error:
            if questions or not sys.stdin.isatty():
                raise
            typer.echo(error, err=True)
            continue
        credit = f"\n(Wording: {printable(answer.author)}.)" if chosen else ""
        if not emit(
            json.dumps({"question": question, **asdict(answer)}) if as_json else printable(answer.text) + credit
        ):
            break
    if not asked and not sys.stdin.isatty():
        raise LungLensError('Give a question, as in: lunglens ask film.dcm "Where is it?"')
    raise typer.Exit(0 if reading.analysed else 1)


def _typed() -> Iterator[str]:
    interactive = sys.stdin.isatty()
    if interactive:
        typer.echo("Ask a question. An empty line ends the conversation.", err=True)
    while True:
        if interactive:
            typer.echo("> ", err=True, nl=False)
        line = sys.stdin.readline()
        if not line or (interactive and line.strip().lower() in ("", "quit", "exit")):
            return
        if line.strip():
            yield line.strip()
