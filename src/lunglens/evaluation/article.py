"""The study as one HTML page."""

import re
from collections.abc import Iterable, Iterator
from importlib.metadata import version

import numpy as np
from markupsafe import Markup

from lunglens.datasets import page
from lunglens.datasets.sheet import Sheet
from lunglens.evaluation import figures, gallery, sheets
from lunglens.evaluation.bootstrap import UNDEFINED, Rows
from lunglens.evaluation.breakdown import Breakdown, rows_by
from lunglens.evaluation.evidence import labels_of, probabilities_of
from lunglens.evaluation.results import chosen_classes
from lunglens.evaluation.sheets import title_of
from lunglens.evaluation.study import Evaluation, Trial

_LISTED_REFUSALS = 200
_MAX_CURVES = 7
_RANGE = re.compile(r"(?<=[\d%]) to (?=[-+\d])")
_SPOKES = ("AUC", "Accuracy", "Sensitivity", "Specificity", "PPV", "F1")


class Article:
    """`html` is the page, and `charts` holds each of its charts as SVG, by file name."""

    def __init__(self, study: Evaluation) -> None:
        self._study = study
        self.charts: dict[str, str] = {}
        self.html = page.document("LungLens evaluation", list(self._blocks()))

    def _blocks(self) -> Iterator[Markup]:
        study = self._study
        yield page.paragraph(study.description())
        yield from (page.paragraph(note, quiet=True) for note in study.dataset.notes)
        yield from (page.note(warning, "warning") for warning in study.warnings)
        for trial in study.trials:
            yield page.heading(f"Summary: {trial.name}")
            yield page.note(trial.independence.sentence(), "good" if trial.independence.held_out else "bad")
            yield from _tables([sheets.headline(trial.results, study.shortcuts)])
            shared = study.trials[0].warnings if trial is not study.trials[0] else ()
            yield from (page.note(warning, "warning") for warning in trial.warnings if warning not in shared)
            if set(shared) & set(trial.warnings):
                yield page.paragraph("Warnings that this model shares with the first are given above.", quiet=True)
            yield from _tables([sheets.shortcuts_by_source(trial.results, study.shortcuts_by_source)])
        if study.comparisons:
            yield from self._comparison()
        for trial in study.trials:
            yield from self._trial(trial)
        yield page.heading("Method")
        yield page.paragraph(
            f"Each film went through the reading pipeline of LungLens {version('lunglens')}. Intervals are 95% "
            f"percentile intervals from {study.samples:,} bootstrap samples of patients (seed {study.seed}); none is "
            "surer than the exact bound for a perfect result on as many patients. Films with an unknown label are "
            "left out of that finding. Sensitivity and specificity are those of the calls that readings show. "
            "Refused films stay in, with a score of 0.5 and as uncertain calls. Calibration error is the weighted "
            "mean gap between stated probability and observed share over ten bins of equal width. The AUC within "
            "sources compares a positive film only with negative films of its own source."
        )
        for trial in study.trials:
            yield page.paragraph(f"{trial.name}: SHA-256 {trial.model.file.digest}", quiet=True)

    def _trial(self, trial: Trial) -> Iterator[Markup]:
        results, dataset = trial.results, self._study.dataset
        owner = f"{trial.name}: " if len(self._study.trials) > 1 else ""
        choice = chosen_classes(trial.model, dataset, trial.predictions)
        if results.classes and choice:
            yield page.heading(f"{owner}Classes")
            yield from _tables(sheets.classes(results.classes))
            truth = dataset.table["class"].to_numpy()
            curves = {
                f"{name} ({one.auc.value:.3f})": (truth[truth != ""] == name, choice[1][name].to_numpy()[truth != ""])
                for name, one in results.classes.by_class.items()
            }
            yield page.row(
                [
                    self._chart(
                        f"{owner}classes confusion", figures.confusion(results.classes.confusion), "Confusion matrix."
                    ),
                    self._chart(
                        f"{owner}classes roc", figures.roc(curves), "Each class against the rest, with its AUC."
                    ),
                ]
            )
        for name, breakdown in results.findings.items():
            yield page.heading(owner + title_of(name))
            yield from self._finding(trial, name, breakdown, owner + name)
        yield page.heading(f"{owner}All findings")
        yield from _tables([sheets.scores(results), sheets.calls(results), sheets.outcomes(results)])
        yield from _tables([sheets.refused(results, _LISTED_REFUSALS)])

    def _finding(self, trial: Trial, name: str, result: Breakdown, stem: str) -> Iterator[Markup]:
        dataset, several = self._study.dataset, len(result.by_source) > 1
        if several:
            yield from _tables([sheets.groups(name, "source", result.by_source)])
        if several and result.one_class_sources:
            alone = ", ".join(result.one_class_sources)
            yield page.note(f"The figures below pool sources that hold one class only ({alone}).", "warning")
        yield from _tables([sheets.thresholds(name, result)])
        yield page.row(self._curves(trial, name, result, stem))
        yield from _tables(sheets.groups(name, column, levels) for column, levels in result.subgroups.items())
        if errors := list(gallery.worst_errors(trial, dataset, name)):
            yield page.heading("The worst errors, with their probabilities and heat maps", 3)
            yield from errors

    def _curves(self, trial: Trial, name: str, result: Breakdown, stem: str) -> Iterator[Markup]:
        if result.auc.value is not None:
            scored, several = self._scored(trial, name), len(result.by_source) > 1
            curves = {f"{'Pooled' if several else 'AUC'} ({result.auc.value:.3f})": scored}
            for source, rows in rows_by(self._study.dataset.table["source"]).items():
                group = result.by_source.get(source)
                if several and group and group.auc.value is not None and len(curves) < _MAX_CURVES:
                    curves[f"{source} ({group.auc.value:.3f})"] = self._scored(trial, name, rows)
            yield self._chart(f"{stem} roc", figures.roc(curves, result), "ROC curve, with the AUC.")
            precision = f"Precision and recall. Average precision {result.average_precision.text()}."
            yield self._chart(f"{stem} precision-recall", figures.precision_recall(scored), precision)
            error = (
                f"Reliability; a point's area follows its films. Calibration error {result.calibration_error.text()}."
            )
            yield self._chart(f"{stem} reliability", figures.reliability_diagram(scored), error)
            yield self._chart(f"{stem} decision", figures.decision_curve(scored), "Decision curve, at this prevalence.")
        low, high = result.flagged, result.positive
        counts = {
            "present": (high.true_positives, high.false_negatives - low.false_negatives, low.false_negatives),
            "absent": (high.false_positives, high.true_negatives - low.true_negatives, low.true_negatives),
        }
        cells = {
            truth: dict(zip(("positive", "uncertain", "negative"), row, strict=True)) for truth, row in counts.items()
        }
        yield self._chart(f"{stem} confusion", figures.confusion(cells), "The calls that readings show.")

    def _comparison(self) -> Iterator[Markup]:
        study = self._study
        yield page.heading("The models compared")
        yield from _tables([sheets.comparisons(study.comparisons)])
        everyone = {trial.name: trial.results.findings for trial in study.trials}
        shared = [name for name in dict.fromkeys(one.finding for one in study.comparisons) if name != "class"]
        if shared:
            areas = {
                model: [found[n].auc if n in found else UNDEFINED for n in shared] for model, found in everyone.items()
            }
            chart = figures.bars([title_of(name) for name in shared], areas, "AUC")
            yield self._chart("comparison bars", chart, "AUC with its 95% interval.")
        for name in shared:
            trials = [trial for trial in study.trials if name in trial.results.findings]
            results = {trial.name: trial.results.findings[name] for trial in trials}
            spokes = {
                model: (one.auc, at.accuracy, at.sensitivity, at.specificity, at.ppv, at.f1)
                for model, one in results.items()
                for at in [one.positive]
            }
            charts = [
                self._chart(
                    f"comparison {name} radar",
                    figures.radar(_SPOKES, spokes),
                    "The AUC, and the figures of positive calls.",
                )
            ]
            if results[trials[0].name].auc.value is not None:
                curves = {f"{t.name} ({results[t.name].auc.value:.3f})": self._scored(t, name) for t in trials}
                charts.append(self._chart(f"comparison {name} roc", figures.roc(curves), "ROC curves, with the AUC."))
            yield from (page.heading(title_of(name), 3), page.row(charts))
            yield from gallery.same_film(trials, study.dataset, name)

    def _scored(self, trial: Trial, finding: str, rows: Rows | slice = slice(None)) -> figures.Scored:
        labels = labels_of(self._study.dataset, finding)[rows]
        known = ~np.isnan(labels)
        return labels[known] == 1, probabilities_of(trial.predictions, finding)[rows][known]

    def _chart(self, name: str, svg: str, caption: str) -> Markup:
        stem = re.sub(r"\W+", "-", name.casefold()).strip("-")[-100:]
        self.charts[f"{stem}-{len(self.charts)}.svg" if f"{stem}.svg" in self.charts else f"{stem}.svg"] = svg
        return page.chart(svg, caption)


def _tables(tables: Iterable[Sheet]) -> Iterator[Markup]:
    for sheet in tables:
        # A narrow column then breaks before an interval, and never inside it.
        if rows := [[_RANGE.sub("\N{NO-BREAK SPACE}to\N{NO-BREAK SPACE}", cell) for cell in row] for row in sheet.rows]:
            yield from (page.heading(sheet.title, 3), page.table(sheet.columns, rows, sheet.caption))
