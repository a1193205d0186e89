"""The options that describe the patient, for every command that reads a film."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

from lunglens.findings import LungLensError

_PANEL = "The patient"
_VALUES = {
    "age": "Years, or with a unit: 9m, 3 weeks.",
    "sex": "m or f.",
    "temperature": "Celsius or Fahrenheit.",
    "heart_rate": "Beats a minute.",
    "breathing_rate": "Breaths a minute.",
    "spo2": "Oxygen saturation, percent.",
    "blood_pressure": "Systolic/diastolic, such as 120/80.",
    "urea": "mmol/L.",
    "danger_signs": "yes, no, or the signs, such as cyanosis or convulsions.",
    "notes": "Free text. Facts found in it are shown with their phrase.",
}
_FLAGS = {
    "confusion": "New confusion.",
    "on_oxygen": "The saturation was measured on oxygen.",
    "hiv": "Living with HIV.",
    "earlier_tuberculosis": "Had tuberculosis before.",
}
_FACT_HELP = "Any other fact, such as haemoptysis=yes or hiv=no. May be repeated."


def with_patient_options(command: Callable[..., None]) -> Callable[..., None]:
    """Replace a command's keyword `patient` by the patient options. It receives a `Patient`, or None."""

    @functools.wraps(command)
    def run(*, fact: list[str] | None = None, **arguments: Any) -> None:
        from lunglens.clinical import parse_patient

        given = {name: value for name in (*_VALUES, *_FLAGS) if (value := arguments.pop(name, None)) is not None}
        for pair in fact or ():
            name, equals, value = pair.partition("=")
            if not equals:
                raise LungLensError(f"--fact takes NAME=VALUE, not {pair!r}.")
            name = name.strip().replace("-", "_")
            if given.setdefault(name, value) != value:
                raise LungLensError(f"{name} is given twice. Give it once.")
        command(**arguments, patient=parse_patient(given) if given else None)

    signature = inspect.signature(command, eval_str=False)
    own = [parameter for parameter in signature.parameters.values() if parameter.name != "patient"]
    added = [
        *(_option(name, str | None, text, metavar="VALUE") for name, text in _VALUES.items()),
        *(_option(name, bool | None, text) for name, text in _FLAGS.items()),
        _option("fact", list[str] | None, _FACT_HELP, metavar="NAME=VALUE"),
    ]
    # Typer builds a command from its signature and annotations.
    run.__dict__["__signature__"] = signature.replace(parameters=[*own, *added])
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in (*own, *added)}
    return run


def _option(name: str, kind: Any, text: str, metavar: str | None = None) -> inspect.Parameter:
    option = typer.Option(
        f"--{name.replace('_', '-')}", help=text, metavar=metavar, rich_help_panel=_PANEL, show_default=False
    )
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind, option])
