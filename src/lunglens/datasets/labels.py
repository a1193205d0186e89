"""The words that people use for classes and splits, and what each class says about each finding."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

from lunglens.findings import Finding

NORMAL = "normal"

_ALIASES = {
    alias: name
    for name, aliases in {
        NORMAL: "healthy no_finding no_findings normals control controls",
        "covid19": "covid covid_19 pneumonia_viral_covid_19 sars_cov_2 corona coronavirus",
        "tuberculosis": "tb ptb pulmonary_tuberculosis active_tb",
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
_NEGATED = re.compile(r"(?:non|not|no)_?(.+)|(.+)_(?:negative|neg)")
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


def is_known_class(name: str) -> bool:
    return name == NORMAL or name.removeprefix("not_") in RADIOGRAPHIC_FINDINGS


def split_name(text: str) -> str | None:
    """The split that a cell or a folder names, if any."""
    return _SPLITS.get(re.sub(r"_?(?:set|data|images)$", "", slug(text)))


def findings_of_classes(classes: Sequence[str]) -> dict[str, dict[str, float]]:
    """For each finding, its label in each class that settles it."""
    diseases = [name for name in classes if name != NORMAL and not name.startswith("not_")]
    labels = {
        disease: {name: float(name == disease) for name in classes if name in (*diseases, NORMAL, f"not_{disease}")}
        for disease in diseases
    }
    if kinds := [name for name in diseases if name.endswith("_pneumonia")]:
        labels.setdefault(Finding.PNEUMONIA.value, dict.fromkeys(labels[kinds[0]], 0.0)).update(
            dict.fromkeys(kinds, 1.0)
        )
    # COVID-19 shows on a film as pneumonia or not at all, so it is no control for pneumonia.
    labels.get(Finding.PNEUMONIA, {}).pop(Finding.COVID19, None)
    labels.pop(Finding.ABNORMAL, None)
    if NORMAL in classes or Finding.ABNORMAL in classes:
        abnormal = dict.fromkeys(diseases, 1.0) | ({NORMAL: 0.0} if NORMAL in classes else {})
        labels = {Finding.ABNORMAL.value: abnormal | dict.fromkeys({"not_abnormal"} & set(classes), 0.0), **labels}
    return labels
