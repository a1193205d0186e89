"""The words that people use for classes and splits, and what each class says about each finding."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

from lunglens.findings import Finding

NORMAL = "normal"
NEGATIVE = "negative"
"""A class that has none of the other classes' diseases, and need not be normal."""

DOUBTS = frozenset(
    """uncertain unsure equivocal indeterminate inconclusive invalid pending unknown unlabelled unlabeled unsorted
    untested not_tested not_done""".split()  # noqa: SIM905
)

_HEDGE = re.compile(r"(?:^|_)(?:suspect|suspected|possible|probable|presumptive|query|rule_out)(?:_|$)")
_PADDING = re.compile(r"^\d{1,2}_|(?:_(?:chest|lungs?|x_?rays?|cxrs?|films?|images?|study|patients))+$")
# Each shows on a film as pneumonia, or may do, so none is a control for it.
_LIKE_PNEUMONIA = (Finding.COVID19, "lung_opacity", "opacity")

_ALIASES = {
    alias: name
    for name, aliases in {
        NORMAL: """healthy no_finding no_findings normals control controls nad wnl clear unremarkable no_abnormality""",
        "covid19": """covid covid_19 pneumonia_viral_covid_19 covid_pneumonia covid_19_pneumonia sars_cov_2 corona
            coronavirus""",
        "tuberculosis": "tb ptb pulmonary_tb pulmonary_tuberculosis active_tb",
        "bacterial_pneumonia": "bacterial bacteria pneumonia_bacterial pneumonia_bacteria",
        "viral_pneumonia": "viral virus pneumonia_viral pneumonia_virus",
        "aspergillosis": "aspergillus aspergilloma",
    }.items()
    for alias in aliases.split()
}
_SPLITS = {
    alias: name
    for name, aliases in {
        "train": "train training",
        "val": "val valid validate validation dev tune tuning",
        "test": "test testing holdout hold_out held_out",
        "external": "external external_test external_validation",
    }.items()
    for alias in aliases.split()
}
_NEGATED = re.compile(r"(?:non|not|no(?:_evidence_of|_signs?_of)?)_?(.+)|(.+)_(?:negative|neg)")
_MAX_PADDED = 100
_DENIAL = re.compile(r"(?:^|_)(?:non|not|no)_")
_SIGNS = re.compile(r"([+-])(?:ve)?$", re.IGNORECASE)

RADIOGRAPHIC_FINDINGS = frozenset(Finding) | frozenset(
    """atelectasis cardiomegaly cavitation cavity consolidation edema effusion emphysema enlarged_cardiomediastinum
    fibrosis fracture hernia infiltration lung_cancer lung_lesion lung_opacity mass nodule oedema opacity
    pleural_effusion pleural_other pleural_thickening pneumothorax bacterial_pneumonia viral_pneumonia""".split()  # noqa: SIM905
)
"""Columns that are labels by their name alone. Other yes/no columns, such as `smoker`, describe the patient."""


def slug(text: str) -> str:
    return re.sub(r"[\W_]+", "_", unicodedata.normalize("NFKC", text).casefold()).strip("_")


@lru_cache(maxsize=4096)
def class_name(text: str) -> str:
    """One spelling for each class: `COVID-19` and `covid` are both `covid19`, and `Non-TB` is `not_tuberculosis`."""
    signed = _SIGNS.sub(lambda sign: " negative" if sign[1] == "-" else " positive", text.strip())
    name = re.sub(r"(?<=.)_(?:positive|pos|cases)$", "", slug(signed))
    if name not in _ALIASES and (negated := _NEGATED.fullmatch(name)):
        stem = negated[1] or negated[2]
        if (finding := _ALIASES.get(stem, stem)) in RADIOGRAPHIC_FINDINGS:
            return f"not_{finding}"
    return _ALIASES.get(name, name)


@lru_cache(maxsize=4096)
def settled_class(text: str) -> str:
    """The class that a cell or a folder names, or none if it only says that nobody knows: `pending`, `TB?`."""
    if "?" in text or (name := class_name(text)) in DOUBTS or _HEDGE.search(name):
        return ""
    # As in `0_normal` and `TB Chest X-rays`.
    bare = class_name(_PADDING.sub("", name[:_MAX_PADDED]))
    return bare if is_known_class(bare) else name


def is_control(name: str) -> bool:
    return name in (NORMAL, NEGATIVE) or name.startswith("not_")


def is_known_class(name: str) -> bool:
    return name == NORMAL or name.removeprefix("not_") in RADIOGRAPHIC_FINDINGS


def split_name(text: str) -> str | None:
    """The split that a cell or a folder names, if any."""
    return _SPLITS.get(re.sub(r"_?(?:set|data|images)$", "", slug(text)))


def findings_of_classes(classes: Sequence[str]) -> dict[str, dict[str, float]]:
    """For each finding, its label in each class that settles it."""
    diseases = [name for name in classes if not is_control(name)]
    labels = {
        disease: {
            name: float(name == disease) for name in classes if name in (*diseases, NORMAL, NEGATIVE, f"not_{disease}")
        }
        for disease in diseases
    }
    if kinds := [name for name in diseases if name.endswith("_pneumonia")]:
        labels.setdefault(Finding.PNEUMONIA.value, dict.fromkeys(labels[kinds[0]], 0.0)).update(
            dict.fromkeys(kinds, 1.0)
        )
    for name in _LIKE_PNEUMONIA:
        labels.get(Finding.PNEUMONIA, {}).pop(name, None)
    # `Old TB` or `Lobar pneumonia` may or may not be meant as a case, but it is surely no control.
    for name in (name for name in diseases if not is_known_class(name)):
        for finding in {_ALIASES.get(word, word) for word in name.split("_")} & set(labels) & set(Finding):
            if not _DENIAL.search(name) and not labels[finding].get(name):
                labels[finding].pop(name, None)
    labels.pop(Finding.ABNORMAL, None)
    if NORMAL in classes or Finding.ABNORMAL in classes:
        abnormal = dict.fromkeys(diseases, 1.0) | ({NORMAL: 0.0} if NORMAL in classes else {})
        labels = {Finding.ABNORMAL.value: abnormal | dict.fromkeys({"not_abnormal"} & set(classes), 0.0), **labels}
    return labels
