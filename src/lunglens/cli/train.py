"""`lunglens train`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lunglens.findings import display_name

if TYPE_CHECKING:
    from lunglens.model import Output

Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Override a setting of the recipe, such as stages.epochs=5."),
]


def command(
    recipe: Annotated[str | None, typer.Argument(help="A built-in recipe or a TOML file.")] = None,
    data: Annotated[Path | None, typer.Argument(help="A folder or a table of labelled films.")] = None,
    out: Annotated[Path | None, typer.Option(help="The model file to write.")] = None,
    overrides: Overrides = None,
    devices: Annotated[int, typer.Option(min=1, help="GPUs, or CPU processes, to train on.")] = 1,
    work: Annotated[
        Path | None, typer.Option(help="Folder for checkpoints and logs; OUT ending in .run if unset.")
    ] = None,
    list_recipes: Annotated[bool, typer.Option("--list", help="Show the built-in recipes.")] = False,
) -> None:
    """Train a model. After a stop, the same command resumes."""
    from lunglens.training.recipe import built_in_recipes, load_recipe

    if list_recipes:
        for built_in in built_in_recipes():
            print(f"{built_in.name:16}{built_in.description}")
        return
    if recipe is None or data is None or out is None:
        raise typer.BadParameter("Give RECIPE, DATA and --out FILE, or --list.")
    settings = load_recipe(recipe, overrides or ())

    from lunglens.datasets import load_dataset
    from lunglens.training.pipeline import train

    finished = train(settings, load_dataset(data), out, work, devices)
    print(f"Wrote {out}")
    for name, output in finished.spec.outputs.items():
        show_evidence(name, output)


def show_evidence(name: str, output: "Output") -> None:
    measured = [f"{e.auc:.3f} ({e.low:.3f} to {e.high:.3f}) on {e.source} {e.split}" for e in output.evidence]
    figures = "; ".join(measured) or "undefined: no source has held-out films with it and without"
    print(f"{display_name(name)}: AUC {figures}")
