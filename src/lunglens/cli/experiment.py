"""`lunglens experiment`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lunglens.cli.train import Overrides

if TYPE_CHECKING:
    from lunglens.training.experiments.study import Study

command = typer.Typer(
    help="Compare training runs in one table. After a stop, the same command resumes.", no_args_is_help=True
)

RecipeName = Annotated[str, typer.Argument(help="A built-in recipe or a TOML file.")]
Data = Annotated[Path, typer.Argument(help="A folder or a table of labelled films.")]
Out = Annotated[Path, typer.Option(file_okay=False, help="Folder for the runs, the table and the figures.")]


@command.command("list")
def list_studies() -> None:
    """Show the built-in studies."""
    from lunglens.training.experiments.study import built_in_studies

    for study in built_in_studies():
        print(f"{study.name:20}{study.description}")


@command.command()
def run(
    study: Annotated[str, typer.Argument(help="A built-in study or a TOML file.")],
    data: Data,
    out: Out,
    overrides: Overrides = None,
    arm: Annotated[
        int | None, typer.Option(min=1, help="Only train this arm, so that several can run at once.")
    ] = None,
) -> None:
    """Run a study, such as an ablation."""
    from lunglens.training.experiments.study import load_study

    settings = load_study(study).overridden(overrides or ())
    if arm and arm > len(settings.arms):
        raise typer.BadParameter(f"The study has {len(settings.arms)} arms.")
    _conduct(settings, data, out, arm)


@command.command()
def cross_validate(
    recipe: RecipeName,
    data: Data,
    out: Out,
    overrides: Overrides = None,
    folds: Annotated[int, typer.Option(min=2)] = 5,
) -> None:
    """Cross-validate a recipe by patient."""
    from lunglens.training.experiments.study import Arm, Study

    arm = Arm(name=Path(recipe).stem, recipe=recipe, set=tuple(overrides or ()), folds=folds)
    _conduct(Study(name=f"Cross-validation in {folds} folds", arms=(arm,)), data, out)


@command.command()
def search(
    recipe: RecipeName,
    data: Data,
    out: Out,
    overrides: Overrides = None,
    trials: Annotated[int, typer.Option(min=1)] = 10,
) -> None:
    """Choose among a recipe's search values with Optuna on the validation split, then test the best."""
    from lunglens.training.experiments.study import Arm, Study

    arm = Arm(name=Path(recipe).stem, recipe=recipe, set=tuple(overrides or ()), trials=trials)
    _conduct(Study(name=f"Search in {trials} trials", arms=(arm,)), data, out)


def _conduct(study: "Study", data: Path, out: Path, only: int | None = None) -> None:
    for arm in study.arms:
        arm.load()

    from rich.console import Console
    from rich.table import Table

    from lunglens.datasets import load_dataset
    from lunglens.training.experiments.runs import run_arm

    dataset = load_dataset(data)
    results = [run_arm(arm, dataset, out, study.gradcam) for arm in ([study.arms[only - 1]] if only else study.arms)]
    if only:
        return

    from lunglens.training.experiments.scoring import score_arms
    from lunglens.training.experiments.summary import COLUMNS, remarks, table_rows, write_summary

    scores = score_arms(results, dataset)
    table = Table(*COLUMNS, box=None)
    for row in table_rows(scores):
        table.add_row(*row)
    written = write_summary(study, results, scores, dataset, out)
    Console(markup=False, highlight=False).print(table, *remarks(results), f"Wrote {written}", sep="\n")
