"""What a reader must know before quoting a figure."""

from collections.abc import Iterator, Sequence

from lunglens.datasets import Dataset, Shortcut
from lunglens.datasets.sheet import count
from lunglens.evaluation.breakdown import Breakdown
from lunglens.evaluation.calls import evidence_limit
from lunglens.evaluation.results import Results
from lunglens.findings import Call, display_name
from lunglens.model import Model

_STRONG_SHORTCUT = 0.8
_FEW_CASES = 30


def data_cautions(dataset: Dataset) -> Iterator[str]:
    if unknown := int((~dataset.table["patient_known"]).sum()):
        yield (
            f"No patient id for {count(unknown, 'image')}: each counts as a patient. If some share one, the "
            "intervals are too narrow, and a patient seen in training can go unnoticed."
        )
    if repeats := int(dataset.table["image"].duplicated().sum()):
        yield f"An image is listed again in {count(repeats, 'row')}, and counts each time. Keep one row for each image."


def model_cautions(model: Model, dataset: Dataset, results: Results, shortcuts: Sequence[Shortcut]) -> Iterator[str]:
    if missing := [name for name in dataset.findings if name not in model.outputs]:
        yield f"The model has no output for {', '.join(map(display_name, missing))}."
    if refused := sum(image.kind == "frontal" for image in results.refused):
        yield (
            f"Refused, though meant to be frontal films: {count(refused, 'image')}. A refusal stays in the figures, "
            "with a score of 0.5 and as an uncertain call."
        )
    for name, figures in results.findings.items():
        withheld = sum(counts.get(Call.NOT_ASSESSED, 0) for counts in results.calls[name].values())
        problems = [
            *_sample_problems(figures),
            *_shortcut_problems(figures, [shortcut for shortcut in shortcuts if shortcut.finding == name]),
        ]
        if withheld:
            problems.append(
                f"readings give no call on {count(withheld, 'film')}. Their scores count in the AUC, but not in "
                "sensitivity and specificity."
            )
        if limit := evidence_limit(name, model.outputs[name]):
            problems.append(f"readings do not use the thresholds. {limit}")
        yield from (f"For {display_name(name)}, {problem}" for problem in problems)


def _sample_problems(figures: Breakdown) -> Iterator[str]:
    if figures.auc.value is None:
        yield f"every film is {'positive' if figures.positives else 'negative'}, so the AUC is undefined."
        return
    if figures.one_class_sources:
        within = figures.within_source_auc
        yield (
            f"the pooled figures can mislead: the films of {', '.join(figures.one_class_sources)} are of one class "
            f"only, and the source alone gives an AUC of {figures.source_only_auc:.3f}. "
            + (
                "No source has both classes, so this data cannot tell the disease from the hospital."
                if within.value is None
                else f"Quote the AUC within sources, {within.text()}, and the figures by source."
            )
        )
    if min(figures.positives, figures.negatives) < _FEW_CASES:
        yield f"{figures.positives} positive and {figures.negatives} negative films are too few for firm figures."


def _shortcut_problems(figures: Breakdown, shortcuts: Sequence[Shortcut]) -> Iterator[str]:
    best = max((one for one in shortcuts if one.low > 0.5), key=lambda shortcut: shortcut.auc, default=None)
    if best and figures.auc.value is not None and best.auc >= _STRONG_SHORTCUT:
        yield (
            f"the {best.kind} baseline reaches an AUC of {best.auc:.3f} against the model's {figures.auc.value:.3f}, "
            "so much of the label can be guessed without reading the lungs."
        )
