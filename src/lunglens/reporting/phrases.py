"""The pieces that sentences are made of."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

from lunglens.findings import Zone
from lunglens.reading.wording import whole_percent
from lunglens.reporting.catalogue import Catalogue


@dataclass(frozen=True)
class Statement:
    """One built-in sentence. Unless it is `rewordable`, no writer sees it and it is printed as it stands."""

    text: str
    rewordable: bool = False
    quotes_notes: bool = False
    opens_paragraph: bool = False


def paragraphs(*groups: Iterable[Statement]) -> list[Statement]:
    return [replace(one, opens_paragraph=not index) for group in groups for index, one in enumerate(group)]


def prose(statements: Iterable[Statement]) -> str:
    return "".join(("\n" if one.opens_paragraph else " ") + one.text for one in statements).strip()


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def percent(share: float, words: Catalogue) -> str:
    number = whole_percent(share)
    return {"<1": words.say("under 1%"), ">99": words.say("over 99%")}.get(number, f"{number}%")


def place(zones: Collection[Zone], words: Catalogue) -> str:
    """Zones as a radiologist names them: "the right middle and lower zones", "both lower zones"."""
    say = words.say
    names = {"upper": say("upper"), "middle": say("middle"), "lower": say("lower")}
    right, left = ([names[z.level] for z in Zone if z in zones and z.side == side] for side in ("right", "left"))
    if right == left:
        if len(right) == 1:
            return say("the {level} zone of both lungs", level=right[0])
        return say("the {levels} zones of both lungs", levels=words.join(right))
    parts = []
    if right:
        one, several = say("the right {level} zone", level=right[0]), words.join(right)
        parts.append(one if len(right) == 1 else say("the right {levels} zones", levels=several))
    if left:
        one, several = say("the left {level} zone", level=left[0]), words.join(left)
        parts.append(one if len(left) == 1 else say("the left {levels} zones", levels=several))
    return words.join(parts)
