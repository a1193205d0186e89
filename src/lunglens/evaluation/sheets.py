"""Results as tables of text, for the terminal and the page alike."""

from collections.abc import Mapping, Sequence

from lunglens.datasets import Shortcut
from lunglens.datasets.sheet import Sheet
from lunglens.evaluation.bootstrap import Interval
from lunglens.evaluation.breakdown import Breakdown
from lunglens.evaluation.classes import ClassResult
from lunglens.evaluation.comparison import Comparison
from lunglens.evaluation.metrics import Metrics
from lunglens.evaluation.results import Average, Results
from lunglens.findings import Call, display_name

_SHORTCUTS = {"thumbnail": "thumbnail", "border": "border only", "metadata": "metadata only"}


def title_of(finding: str) -> str:
    name = display_name(finding)
    return name[:1].upper() + name[1:]


def percent(interval: Interval) -> str:
    return interval.text(".1%")


def headline(results: Results, shortcuts: Sequence[Shortcut]) -> Sheet:
    several = any(len(figures.by_source) > 1 for figures in results.findings.values())
    rows = [
        [
            title_of(name),
            _counts(figures),
            figures.auc.text(),
            *([figures.within_source_auc.text(), _number(figures.source_only_auc)] if several else []),
            *(
                _number(next((s.auc for s in shortcuts if (s.finding, s.kind) == (name, kind)), None))
                for kind in _SHORTCUTS
            ),
        ]
        for name, figures in results.findings.items()
    ]
    areas = ["Pooled AUC", "AUC within sources", "Source only"] if several else ["AUC"]
    return Sheet(
        "AUC and shortcut baselines",
        ["Finding", "With / without", *areas, *map(str.capitalize, _SHORTCUTS.values())],
        rows,
        "The baselines are AUCs reached without reading the lungs, cross-validated by patient on the same films.",
    )


def thresholds(finding: str, figures: Breakdown) -> Sheet:
    """The calls that readings show and, beside them if any differs, those of the thresholds alone."""
    points, alone = [figures.flagged, figures.positive], figures.thresholds_alone
    columns = ["", f"Flagged, from {points[0].threshold:.3g}", f"Positive, from {points[1].threshold:.3g}"]
    caption = "Flagged counts uncertain and positive calls. Predictive values hold only at this sample's prevalence."
    if alone:
        points += [alone.flagged, alone.positive]
        columns += ["Flagged, threshold alone", "Positive, threshold alone"]
        caption += " The first two columns are what readings show, once age, evidence and other findings have counted."
    measures = {
        "Sensitivity": "sensitivity",
        "Specificity": "specificity",
        "Positive predictive value": "ppv",
        "Negative predictive value": "npv",
        "Accuracy": "accuracy",
    }
    rows = [[label, *(percent(getattr(point, name)) for point in points)] for label, name in measures.items()]
    return Sheet(
        f"{title_of(finding)} at both thresholds",
        columns,
        [*rows, ["F1", *(point.f1.text() for point in points)]],
        caption,
    )


def scores(results: Results) -> Sheet:
    rows = [
        [title_of(name), figures.average_precision.text(), figures.brier.text(), figures.calibration_error.text()]
        for name, figures in results.findings.items()
    ]
    return Sheet(
        "Precision and calibration", ["Finding", "Average precision", "Brier score", "Calibration error"], rows
    )


def groups(finding: str, column: str, figures: Mapping[str, Metrics]) -> Sheet:
    rows = [
        [
            name,
            _counts(group),
            group.auc.text(),
            *(percent(share) for at in (group.flagged, group.positive) for share in (at.sensitivity, at.specificity)),
        ]
        for name, group in figures.items()
    ]
    shares = [f"{share}, {point}" for point in ("flagged", "positive") for share in ("Sensitivity", "Specificity")]
    return Sheet(f"{title_of(finding)} by {column}", [column.capitalize(), "With / without", "AUC", *shares], rows)


def shortcuts_by_source(results: Results, shortcuts: Mapping[str, Sequence[Shortcut]]) -> Sheet:
    rows = []
    for name, figures in results.findings.items():
        for source, group in figures.by_source.items():
            if areas := {s.kind: s.auc for s in shortcuts.get(source, ()) if s.finding == name}:
                rows.append([title_of(name), source, group.auc.text(), *(_number(areas.get(k)) for k in _SHORTCUTS)])
    columns = ["Finding", "Source", "AUC", *map(str.capitalize, _SHORTCUTS.values())]
    return Sheet("Shortcut baselines by source", columns, rows)


def calls(results: Results) -> Sheet:
    kinds = [*map(str, Call), "refused"]
    rows = [
        [title_of(name), truth, *(str(counts.get(kind, 0)) for kind in kinds)]
        for name, by_truth in results.calls.items()
        for truth, counts in by_truth.items()
    ]
    return Sheet(
        "Calls that a reading shows",
        ["Finding", "Label", *(kind.replace("_", " ").capitalize() for kind in kinds)],
        rows,
        "In sensitivity and specificity, a refused film counts as uncertain, and one not assessed is left out.",
    )


def outcomes(results: Results) -> Sheet:
    measures: dict[str, Average] = {
        f"No findings, among films labelled {display_name(name) if name != 'abnormal' else name}": share
        for name, share in results.no_findings.items()
    }
    measures |= {f"Refused, among {kind.replace('_', '-')} images": s for kind, s in results.refusal_rates.items()}
    for name, by_source in results.heat_map_hits.items():
        measures |= {f"Heat-map peak in a box: {display_name(name)}, {source}": s for source, s in by_source.items()}
    rows = [[label, str(share.images), percent(share.mean)] for label, share in measures.items()]
    rows += [[f"Lung mask Dice: {name}", str(d.images), d.mean.text()] for name, d in results.lung_dice.items()]
    return Sheet("Outcomes, refusals and localisation", ["", "Images", "Result"], rows)


def classes(result: ClassResult) -> tuple[Sheet, Sheet]:
    overall = [
        ["Accuracy", percent(result.accuracy)],
        ["Balanced accuracy", percent(result.balanced_accuracy)],
        ["F1, mean of classes", result.macro_f1.text()],
        ["AUC, one against the rest", result.auc_one_vs_rest.text()],
        ["AUC, one against one", result.auc_one_vs_one.text()],
        *([f"AUC, {pair}", area.text()] for pair, area in result.by_pair.items() if len(result.by_pair) > 1),
    ]
    each = [
        [name, str(one.images), percent(one.sensitivity), percent(one.ppv), one.f1.text(), one.auc.text()]
        for name, one in result.by_class.items()
    ]
    return (
        Sheet(
            "Exclusive classes", ["", "Result"], overall, "Each film gets its likeliest class. A refusal is an error."
        ),
        Sheet("Each class", ["Class", "Images", "Sensitivity", "Positive predictive value", "F1", "AUC"], each),
    )


def comparisons(found: Sequence[Comparison]) -> Sheet:
    rows = [
        [
            title_of(one.finding),
            f"{one.first} minus {one.second}",
            one.auc_difference.text("+.3f"),
            one.accuracy_difference.text("+.1%"),
            f"{one.only_first_right} / {one.only_second_right}",
            f"{one.mcnemar_p:.3f}" if one.mcnemar_p >= 0.001 else "< 0.001",
        ]
        for one in found
    ]
    return Sheet(
        "Paired differences",
        ["Finding", "Models", "AUC", "Accuracy", "Only first / only second right", "McNemar's p"],
        rows,
        "Accuracy is that of positive calls. McNemar's exact test takes films as independent, and is not corrected "
        "for the number of comparisons. Where patients have several films, rely on the intervals.",
    )


def refused(results: Results, limit: int) -> Sheet:
    """Only those that should have been read. The JSON and the CSV also list laterals and other body parts."""
    rows = [[image.image, image.message] for image in results.refused if image.kind == "frontal"]
    more = f"The first {limit} of {len(rows)}. The JSON and the CSV list them all." if len(rows) > limit else ""
    return Sheet("Refused images", ["Image", "Reason"], rows[:limit], more)


def _counts(figures: Metrics) -> str:
    return f"{figures.positives} / {figures.negatives}"


def _number(value: float | None) -> str:
    return Interval(value, None, None).text()
