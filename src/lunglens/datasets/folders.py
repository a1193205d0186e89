"""Images sorted into folders by class, and perhaps by split, source and patient."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from lunglens.datasets.dataset import ASSUMED_SOURCE, Draft, Entry
from lunglens.datasets.labels import class_name, is_control, is_known_class, settled_class, split_name
from lunglens.tables import parse_yes_no

_MAX_UNFAMILIAR_CLASSES = 30
_ANSWERS = {"0", "1", "yes", "no", "positive", "negative", "pos", "neg", "true", "false"}
_CONTAINER = re.compile(r"(?:cxr_?)?(?:images?|imgs?|png|jpe?g|dicoms?|dcm|data|files|x_?rays?)(?:_?\d+)?|cxr")
_PATIENT_FOLDER = re.compile(r"(?:p|pt|pat|id|patient|person|subject|case)[ _-]?\d+|\d{3,}|[\d.]{20,}", re.IGNORECASE)
_PATIENT_FILE = re.compile(r"(?:patient|person|subject)[ _-]?\d+", re.IGNORECASE)


class _Place(NamedTuple):
    """What a folder's path says. `levels` are the folders that name no split or patient, and are no mere container."""

    split: str
    patient: str
    levels: tuple[str, ...]


def read_folders(root: Path, names: Sequence[str]) -> Draft:
    """An entry for each of `names`, which are paths from `root`."""
    places = {folder: _place(folder) for folder in {name.rpartition("/")[0] for name in names}}
    facts = _classes_and_sources(places)
    entries: list[Entry] = []
    for name in names:
        folder, _, file = name.rpartition("/")
        place, in_name = places[folder], _PATIENT_FILE.match(file)
        patient = place.patient or (in_name[0] if in_name else "")
        entries.append(
            {"image": str(root / name), "name": name, "split": place.split, "patient": patient} | facts[folder]
        )
    classes = {entry["class"] for entry in entries} - {""}
    if not classes or not classes <= _ANSWERS:
        return Draft(entries, [], [])
    for entry in entries:
        entry["label"] = parse_yes_no(entry.pop("class"))
    note = "The folders do not say what they mark. To test a model on them, name them like pneumonia and normal."
    return Draft(entries, ["label"], [note])


def _place(folder: str) -> _Place:
    split, patient, levels = "", "", []
    for part in filter(None, folder.split("/")):
        if named := split_name(part):
            split = split or named
        elif _PATIENT_FOLDER.fullmatch(part):
            patient = patient or part
        # Below a patient come studies and series, unless the folder is plainly a class.
        elif is_known_class(settled_class(part)) or not (patient or _CONTAINER.fullmatch(class_name(part))):
            levels.append(part)
    return _Place(split, patient, tuple(levels))


def _classes_and_sources(places: dict[str, _Place]) -> dict[str, Entry]:
    """The class is the innermost folder with a familiar name, or else the folder at the depth where such names lie."""
    known = {
        folder: [depth for depth, level in enumerate(place.levels) if is_known_class(settled_class(level))]
        for folder, place in places.items()
    }
    if depths := Counter(found[0] for found in known.values() if found):
        usual = max(sorted(depths), key=depths.__getitem__)
    else:
        deepest = max(len(place.levels) for place in places.values())
        variety = [len({p.levels[at] for p in places.values() if at < len(p.levels)}) for at in range(deepest)]
        usual = next((at for at, count in enumerate(variety) if count > 1), deepest)
        usual = deepest if usual < deepest and variety[usual] > _MAX_UNFAMILIAR_CLASSES else usual
    # Batches are numbered too, so 0 says no only in TB/0 and TB/1 with nothing else beside them.
    denials = {"no", "negative", "neg", "false"}
    if len({place.levels[:-1] for place in places.values()}) == 1:
        denials |= {"0"} if {place.levels[-1:] for place in places.values()} == {("0",), ("1",)} else set()
    facts = {}
    for folder, place in places.items():
        first, last = (known[folder][0], known[folder][-1]) if known[folder] else (usual, usual)
        label = place.levels[last] if last < len(place.levels) else ""
        source = "/".join(place.levels[:first]) if label else ""
        name = settled_class(label)
        # As in TB/negative.
        if known[folder] and not is_control(name) and denials & set(map(class_name, place.levels[last + 1 :])):
            name = f"not_{name}"
        facts[folder] = {"class": name, "source_label": label, ASSUMED_SOURCE: source}
    return facts
