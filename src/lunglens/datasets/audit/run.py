"""The audit, from start to finish."""

from collections.abc import Iterator

from lunglens.clinical.giveaways import strip_giveaways
from lunglens.datasets.audit import content, repeats
from lunglens.datasets.audit.composition import check_balance, compose, correlate
from lunglens.datasets.audit.results import Audit
from lunglens.datasets.dataset import Dataset
from lunglens.datasets.films import Survey, survey
from lunglens.datasets.likeness import find_likeness
from lunglens.datasets.patients import patient_keys
from lunglens.datasets.sheet import count
from lunglens.datasets.shortcuts import MIN_CASES, Shortcut, note_baselines, shortcut_baselines
from lunglens.datasets.splits import inseparable
from lunglens.findings import display_name
from lunglens.model import default_model


def audit(dataset: Dataset, films: Survey | None = None) -> Audit:
    """Run every check. Those that need a model are left out if `films` were surveyed without one."""
    films = films or survey(dataset, default_model(threads=1))
    likeness = find_likeness(films.thumbnails)
    groups = inseparable(dataset, likeness=likeness)
    stripped = dataset.table["notes"].map(strip_giveaways)
    shortcuts = (*shortcut_baselines(dataset, films, groups=groups), *note_baselines(dataset, stripped, groups))
    shares = tuple(compose(dataset))
    warnings = (
        *content.check_shortcuts(shortcuts),
        *check_balance(shares, dataset.findings),
        *repeats.check_copies(dataset, likeness),
        *repeats.check_identities(dataset, likeness),
        *content.check_images(dataset, films),
        *content.check_labels(dataset, films),
        *content.check_notes(dataset, stripped),
    )
    return Audit(
        dataset=dataset,
        films=films,
        patients=patient_keys(dataset, as_typed=True).nunique(),
        leaks=tuple(repeats.find_leaks(dataset, likeness)),
        warnings=warnings,
        notes=(*dataset.notes, *_unchecked(dataset, films, shortcuts)),
        shortcuts=shortcuts,
        composition=shares,
        correlations=correlate(dataset, films),
    )


def _unchecked(dataset: Dataset, films: Survey, shortcuts: tuple[Shortcut, ...]) -> Iterator[str]:
    table = dataset.table
    if unknown := int((~table["patient_known"]).sum()):
        yield f"No patient id for {count(unknown, 'image')}: their patients may be in two splits unnoticed."
    if 0 < (loose := int((table["split"] == "").sum())) < len(table):
        yield f"No split for {count(loose, 'image')}."
    if not dataset.findings:
        yield "No labels were found, so labels and baselines were not checked."
    measured = {shortcut.finding for shortcut in shortcuts}
    if few := [display_name(finding) for finding in dataset.findings if finding not in measured]:
        yield f"No baselines for {', '.join(few)}: each needs {MIN_CASES} patients with it and {MIN_CASES} without."
    if not films.probabilities:
        yield "No model was run, so views and suspect labels were not checked."
