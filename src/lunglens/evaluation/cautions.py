"""What a reader must know before quoting a figure."""

from collections.abc import Iterator, Sequence

from lunglens.datasets import Dataset, Shortcut
from lunglens.evaluation.breakdown import Breakdown
from lunglens.evaluation.results import Results
from lunglens.findings import Call, display_name
from lunglens.model import Model

_STRONG_SHORTCUT = 0.8
_FEW_CASES = 30


def data_cautions(dataset: Dataset) -> Iterator[str]:
    yield from dataset.notes
    if unknown := int((~dataset.table["patient_known"]).sum()):
        yield (
            f"{unknown} images have no patient id and count as one patient each. If some share a patient, the "
            "intervals are too narrow, and a patient seen in training can go unnoticed."
        )


def model_cautions(model: Model, dataset: Dataset, results: Results, shortcuts: Sequence[Shortcut]) -> Iterator[str]:
    if missing := [name for name in dataset.findings if name not in model.outputs]:
        yield f"The model has no output for {', '.join(map(display_name, missing))}."
    if refused := sum(image.kind == "frontal" for image in results.refused):
        yield f"{refused} images meant to be frontal films were refused. They stay in the figures with a score of 0.5."
    for name, figures in results.findings.items():
        withheld = sum(counts.get(Call.NOT_ASSESSED, 0) for counts in results.calls[name].values())
        problems = [
            *_sample_problems(figures),
            *_shortcut_problems(figures, [shortcut for shortcut in shortcuts if shortcut.finding == name]),
        ]
        if withheld and model.outputs[name].parent is None:
            problems.append(f"scores are used that readings withhold as not assessed ({withheld} of the films).")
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
    best = max(shortcuts, key=lambda shortcut: shortcut.auc, default=None)
    if best and figures.auc.value is not None and best.auc >= _STRONG_SHORTCUT:
        yield (
            f"the {best.kind} baseline reaches an AUC of {best.auc:.3f} against the model's {figures.auc.value:.3f}, "
            "so much of the label can be guessed without reading the lungs."
        )
