"""A recipe: the TOML file that says what to train and how."""

import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from lunglens.findings import LungLensError
from lunglens.model.spec import Preprocessing

_BUILT_IN = Path(__file__).with_name("recipes")
_S = TypeVar("_S", bound="Settings")


class TrainingError(LungLensError):
    """A recipe or a data set cannot be trained as asked."""


class DivergedError(TrainingError):
    """The weights stopped being numbers."""


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Augmentation(Settings):
    """Random changes to training pictures. Angles are degrees; other sizes are fractions, in either direction."""

    rotation: float = 0
    shift: float = 0
    zoom: tuple[float, float] = (1, 1)
    stretch: float = 0
    shear: float = 0
    perspective: float = 0
    flip: bool = False
    flip_vertically: bool = False
    brightness: float = 0
    level_shift: float = 0
    noise: float = 0
    equipment: float = Field(
        default=0, ge=0, le=1, description="Share of pictures given another site's tone and texture"
    )
    decoys: bool = Field(default=False, description="Mix in turned, negative and made-up pictures for the view check")


class Stage(Settings):
    """One optimiser run. It lasts `steps` if that is set, else `epochs`."""

    skip: bool = False
    epochs: float = Field(default=10, gt=0)
    steps: int | None = Field(default=None, gt=0)
    films: Literal["all", "placed", "masked", "without_heart"] = Field(
        default="all", description="Or only the boxed and the normal, those with a lung mask, or one of that style"
    )
    lesions: float = Field(
        default=0, ge=0, le=1, description="Share of the normal films with a lung mask that get made-up pneumonia"
    )
    surroundings: float = Field(
        default=0, ge=0, le=1, description="Share of the films with a lung mask whose chest is set into another film"
    )
    anchored: bool = Field(
        default=False, description="The teacher is the network as the stage finds it, corrected by the `locator`"
    )
    batch: int = Field(default=32, ge=2)
    optimiser: Literal["adam", "adamw"] = "adamw"
    rate: float = Field(default=1e-3, gt=0)
    rates: dict[str, float] = Field(default={}, description="Factors on `rate` by parameter-name prefix; 0 freezes")
    layer_decay: float = Field(
        default=1, gt=0, le=1, description="Factor on the rate for each twelfth of the backbone's depth"
    )
    weight_decay: float = Field(default=0, ge=0)
    schedule: Literal["constant", "cosine", "plateau"] = "constant"
    warmup: float = Field(default=0, ge=0, lt=1)
    clip: float | None = None
    losses: dict[str, float] = {"labels": 1}
    validate_every: int | None = Field(default=None, gt=0, description="Steps; once an epoch if unset")
    monitor: Literal["auc", "loss"] = "loss"
    patience: int | None = Field(
        default=None, gt=0, description="Validations without gain; unset keeps the last weights"
    )


class Subtype(Settings):
    parent: str
    max_age: float | None = None


class Labels(Settings):
    """What is learnt. `classes` is a softmax over exclusive classes; `findings` gives each its own output."""

    task: Literal["findings", "classes"] = "findings"
    only: tuple[str, ...] = Field(default=(), description="Findings to learn; all in the data if empty")
    within_source: bool = Field(default=False, description="Count a finding only in sources that have it and lack it")
    subtypes: dict[str, Subtype] = Field(default={}, description="Values of `pathogen` to learn")
    weak: tuple[str, ...] = Field(default=(), description="Words of `source_label` that are learnt as noisy side tasks")
    weak_abnormal: tuple[str, ...] = Field(
        default=(), description="Those that make an unlabelled film probably abnormal"
    )


class Sampling(Settings):
    balanced: bool = False
    unlabelled: float = Field(default=1, ge=0, description="Weight of films that only a teacher can label")


class OperatingPoint(Settings):
    """How a finding's thresholds are chosen on `val`."""

    sensitivity: float = Field(default=0.95, gt=0, le=1, description="Share to flag, in each source")
    specificity: float | None = Field(default=None, gt=0, lt=1, description="Share of negatives kept below `positive`")
    rival: str | None = Field(default=None, description="A finding that it must outscore to be positive beside it")
    within: str | None = Field(default=None, description="A finding that must be flagged before this one is")
    withheld: bool = Field(default=False, description="Measure it, but never report it")


class Recipe(Settings):
    name: str
    description: str = ""
    terms: str = ""
    seed: int = Field(default=0, ge=0)
    split: tuple[float, float, float] = Field(default=(0.7, 0.15, 0.15), description="Used when the data has no splits")
    network: dict[str, Any]
    preprocessing: Preprocessing = Preprocessing()
    labels: Labels = Labels()
    sampling: Sampling = Sampling()
    augmentation: Augmentation = Augmentation()
    stages: tuple[Stage, ...] = Field(min_length=1)
    teachers: tuple["Recipe", ...] = ()
    locator: "Recipe | None" = Field(
        default=None, description="Marks the opacity on pneumonia films that have no boxes"
    )
    thresholds: dict[str, OperatingPoint] = {}
    search: dict[str, tuple[Any, ...]] = Field(
        default={}, description="Values that `experiment search` tries, by setting"
    )


def built_in_recipes() -> list[Recipe]:
    return [load_recipe(path.stem) for path in sorted(_BUILT_IN.glob("*.toml"))]


def load_recipe(name: str, overrides: Iterable[str] = ()) -> Recipe:
    """A built-in recipe or a TOML file, with `key.path=value` overrides applied."""
    settings = _read(name, Path())
    for override in overrides:
        key, equals, text = override.partition("=")
        if not equals:
            raise TrainingError(f"The override {override!r} needs the form key=value, such as stages.epochs=5.")
        _assign(settings, key.strip().split("."), _value(text.strip()), key)
    return validated(Recipe, settings, f"The recipe {name}")


def validated(kind: type[_S], settings: dict[str, Any], title: str) -> _S:
    try:
        return kind.model_validate(settings)
    except ValidationError as error:
        faults = "; ".join(f"{'.'.join(map(_position, fault['loc']))}: {fault['msg']}" for fault in error.errors())
        raise TrainingError(f"{title} is not valid. {faults}.") from error


def _position(part: int | str) -> str:
    return str(part + 1) if isinstance(part, int) else part


def read_toml(name: str, folder: Path, built_in: Path, what: str, listing: str) -> tuple[Path, dict[str, Any]]:
    """The file that a name stands for, which is a built-in one unless it ends in `.toml`, and its contents."""
    path = (folder / name if name.endswith(".toml") else built_in / f"{name}.toml").resolve()
    if not path.is_file():
        raise TrainingError(f"There is no {what} {name!r}. `{listing}` shows the built-in ones.")
    try:
        return path, tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise TrainingError(f"The {what} {name} is not valid TOML: {error}.") from error


def _read(name: str, folder: Path, within: tuple[Path, ...] = ()) -> dict[str, Any]:
    path, own = read_toml(name, folder, _BUILT_IN, "recipe", "lunglens train --list")
    if path in within:
        raise TrainingError(f"The recipe {name} refers to itself.")
    within = (*within, path)
    if "teachers" in own:
        own["teachers"] = [_read(str(teacher), path.parent, within) for teacher in own["teachers"]]
    if "locator" in own:
        own["locator"] = _read(str(own["locator"]), path.parent, within)
    settings = _read(str(own.pop("extends")), path.parent, within) if "extends" in own else {}
    for key, value in own.items():
        inherited = settings.get(key)
        merge = isinstance(value, dict) and isinstance(inherited, dict) and "kind" not in value
        settings[key] = {**settings[key], **value} if merge else value
    return settings | {"name": own.get("name", path.stem)}


def _value(text: str) -> Any:
    if text.lower() == "none":
        return None
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text


def _assign(target: Any, path: list[str], value: Any, key: str) -> None:
    """Set a nested value. In a list, a number picks one entry, counted from 1, and anything else reaches them all."""
    first, *rest = path
    if isinstance(target, list) and not first.isdecimal():
        for entry in target:
            _assign(entry, path, value, key)
    elif isinstance(target, list) and rest and 0 < int(first) <= len(target):
        _assign(target[int(first) - 1], rest, value, key)
    elif not isinstance(target, dict):
        raise TrainingError(f"The recipe has no setting {key}.")
    elif rest:
        _assign(target.setdefault(first, {}), rest, value, key)
    else:
        target[first] = value
