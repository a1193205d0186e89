"""A study: the TOML file that lists the runs to compare."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from pydantic import Field

from lunglens.training.recipe import Recipe, Settings, load_recipe, read_toml, validated

BUILT_IN_STUDIES = Path(__file__).with_name("studies")


class Arm(Settings):
    """One recipe on one division of the data."""

    name: str
    recipe: str
    set: tuple[str, ...] = Field(default=(), description="Overrides, as for `lunglens train --set`")
    sources: tuple[str, ...] = Field(default=(), description="Sources to train and test on; all if empty")
    unseen: tuple[str, ...] = Field(default=(), description="Further sources, whose held-out films are only tested")
    having: tuple[str, ...] = Field(default=(), description="Use only films that have these findings")
    split: Literal["given", "patient", "image"] = Field(
        default="given",
        description="The data's own splits, new ones by patient, or new ones by image as most papers do",
    )
    folds: int | None = Field(default=None, ge=2, description="Cross-validate by patient instead")
    share: float = Field(default=1, gt=0, le=1, description="Of the training patients")
    trials: int | None = Field(
        default=None, ge=1, description="First choose among the recipe's [search] values on `val`"
    )

    def load(self, more: Sequence[str] = ()) -> Recipe:
        return load_recipe(self.recipe, [*self.set, *more])


class Study(Settings):
    name: str
    description: str = ""
    gradcam: bool = Field(default=False, description="Draw a grid of Grad-CAM maps, arms by classes")
    arms: tuple[Arm, ...] = Field(min_length=1)

    def overridden(self, overrides: Sequence[str]) -> "Study":
        arms = tuple(arm.model_copy(update={"set": (*arm.set, *overrides)}) for arm in self.arms)
        return self.model_copy(update={"arms": arms})


def load_study(name: str) -> Study:
    """A built-in study or a TOML file. Its table `[each]` holds what its arms share; their `set` adds to that one."""
    path, settings = read_toml(name, Path(), BUILT_IN_STUDIES, "study", "lunglens experiment list")
    shared = settings.pop("each", {})
    settings["arms"] = [
        shared | arm | {"set": [*shared.get("set", ()), *arm.get("set", ())]} for arm in settings.get("arms", ())
    ]
    return validated(Study, {"name": path.stem} | settings, f"The study {name}")


def built_in_studies() -> list[Study]:
    return [load_study(path.stem) for path in sorted(BUILT_IN_STUDIES.glob("*.toml"))]
