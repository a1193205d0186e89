"""The small language of the rules' conditions, such as `adult and (systolic < 90 or diastolic <= 60)`.

It has names, numbers, quoted words, comparisons, `in`, `and`, `or`, `not` and `known(name)`. Nothing is run as
Python. A comparison with an unknown value is false, whichever way it points.
"""

import ast
import operator
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

Variables = Mapping[str, Any]
_Value = Callable[[Variables], Any]

_COMPARISONS: dict[type[ast.cmpop], Callable[[Any, Any], bool]] = {
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
}


@dataclass(frozen=True)
class Condition:
    """`names` are the variables that it reads."""

    text: str
    names: tuple[str, ...]
    holds: _Value


def parse_condition(text: str, names: Collection[str], words: Mapping[str, Collection[str]]) -> Condition:
    """Raises ValueError for anything but the language above.

    `words` gives the values of the variables that hold a word, so that a misspelt one cannot quietly disable a rule.
    """
    used: dict[str, None] = {}

    def variable(name: str) -> _Value:
        if name not in names:
            raise ValueError(f"{name!r} is not a known name")
        used[name] = None
        return operator.itemgetter(name)

    def quantity(node: ast.expr) -> _Value:
        match node:
            case ast.Name(name) if name not in words and name != "danger_signs":
                return variable(name)
            case ast.Constant(int() | float() as number):
                return lambda _: number
        raise ValueError(f"{ast.unparse(node)} is not a number")

    def among(name: str, choices: list[ast.expr]) -> _Value:
        value = variable(name)
        chosen = {getattr(choice, "value", None) for choice in choices}
        if not chosen <= set(words[name]):
            raise ValueError(f"{name} can only be {', '.join(words[name])}")
        return lambda variables: value(variables) in chosen

    def truth(node: ast.expr) -> _Value:
        match node:
            case ast.Name(name) if name not in words:
                return variable(name)
            case ast.BoolOp(kind, operands):
                parts, combine = list(map(truth, operands)), all if isinstance(kind, ast.And) else any
                return lambda variables: combine(part(variables) for part in parts)
            case ast.UnaryOp(ast.Not(), operand):
                part = truth(operand)
                return lambda variables: not part(variables)
            case ast.Call(ast.Name("known"), [ast.Name(name)], []):
                value = variable(name)
                return lambda variables: value(variables) is not None
            case ast.Compare(ast.Name(name), [ast.Eq()], choices) if name in words:
                return among(name, choices)
            case ast.Compare(ast.Name(name), [ast.In()], [ast.Tuple(choices) | ast.List(choices)]) if name in words:
                return among(name, choices)
            case ast.Compare(left, kinds, rights) if all(type(kind) in _COMPARISONS for kind in kinds):
                return _chain([quantity(side) for side in (left, *rights)], [_COMPARISONS[type(k)] for k in kinds])
        raise ValueError(f"{ast.unparse(node)} is not allowed in a condition")

    try:
        holds = truth(ast.parse(" ".join(text.split()), mode="eval").body)
    except SyntaxError:
        raise ValueError(f"{text!r} is not a condition") from None
    return Condition(text, tuple(used), holds)


def _chain(sides: list[_Value], comparisons: list[Callable[[Any, Any], bool]]) -> _Value:
    def holds(variables: Variables) -> bool:
        values = [side(variables) for side in sides]
        return None not in values and all(c(*pair) for c, pair in zip(comparisons, pairwise(values), strict=True))

    return holds
