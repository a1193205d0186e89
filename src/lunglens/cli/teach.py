"""`lunglens teach`."""

from pathlib import Path
from typing import Annotated

import typer

from lunglens.cli.train import show_evidence


def command(
    finding: Annotated[str, typer.Argument(help="The new finding: a class folder or a column of the data.")],
    data: Annotated[Path, typer.Argument(help="20 or more films with the finding and 20 or more without.")],
    out: Annotated[Path, typer.Option(dir_okay=False, help="The model file to write.")],
    model: Annotated[Path | None, typer.Option(help="The model to add to, instead of the default.")] = None,
    sensitivity: Annotated[float, typer.Option(min=0.5, max=1, help="Share of its films to flag.")] = 0.95,
) -> None:
    """Add a finding to a model in minutes on a CPU, leaving its other outputs unchanged."""
    from lunglens.datasets import load_dataset
    from lunglens.datasets.labels import class_name
    from lunglens.model import Model
    from lunglens.model.prediction import EVIDENCE_FLOOR
    from lunglens.training.teaching import teach

    name = class_name(finding)
    lesson = teach(Model(model, threads=1), load_dataset(data), name, sensitivity)
    lesson.file.save(out)
    print(f"Wrote {out}")
    output = lesson.file.spec.outputs[name]
    show_evidence(name, output)
    if lesson.left_out:
        print(f"{lesson.left_out} films were left out as unreadable or not frontal; `lunglens audit` lists them.")
    if not any(evidence.low > EVIDENCE_FLOOR for evidence in output.evidence):
        print(
            f"Until an interval starts above {EVIDENCE_FLOOR}, every film is called uncertain for it. "
            "Add examples, with and without the finding, from one hospital."
        )
