"""The built-in answer to each kind of question. None opens with yes or no, which a turned question would reverse."""

import re
from collections.abc import Callable, Iterable, Iterator

from lunglens.clinical import FIELD_LABELS, Urgency
from lunglens.findings import Call, Finding, Outcome
from lunglens.model import threshold_call
from lunglens.reading import Reading
from lunglens.reporting.catalogue import Catalogue
from lunglens.reporting.film_wording import FilmWording
from lunglens.reporting.glossary import glossary
from lunglens.reporting.patient_wording import PatientWording, vital_signs
from lunglens.reporting.phrases import Statement, capitalised, percent
from lunglens.reporting.questions import Question, Topic

UNANSWERED = (Topic.UNKNOWN, Topic.OUTLOOK, Topic.DOSE, Topic.OTHER_DISEASE)
"""The topics on which the answer is that the reading cannot say."""

_OFFER = "You can ask what the film shows, where, why, how sure, how severe, or what to do next."
_ABOUT_THE_FILM = (
    *(Topic.SUMMARY, Topic.PRESENCE, Topic.WHERE, Topic.EXTENT, Topic.CERTAINTY, Topic.WHY),
    *(Topic.LIMITS, Topic.OTHER_DISEASE, Topic.ORGANISM, Topic.CHANGE, Topic.DIFFERENTIAL, Topic.ACTIVITY),
)
_Parts = Iterator[Statement | str]


class Answers:
    def __init__(self, reading: Reading, earlier: Reading | None = None) -> None:
        self.reading, self.earlier, self.words = reading, earlier, Catalogue()
        self.film, self.patient = FilmWording(reading, self.words), PatientWording(reading, self.words)

    def to(self, question: Question) -> list[Statement]:
        parts: Iterable[Statement | str]
        if question.topic in _ABOUT_THE_FILM and not self.reading.analysed:
            parts = [*self.film.unread(), self.patient.next_action()]
        else:
            answer: Callable[[Question], _Parts] = getattr(self, f"_{question.topic}")
            parts = answer(question)
        if question.unheeded:
            parts = [*parts, f"This takes no account of what you wrote: {', '.join(question.unheeded)}."]
        # An answer about a clear film must not leave an ill patient looking well.
        if self.reading.guidance.urgency is Urgency.EMERGENCY and question.topic not in (Topic.GENERAL, Topic.HELP):
            parts = [*parts, self.patient.next_action()]
        return [Statement(part) if isinstance(part, str) else part for part in parts]

    def _subjects(self, question: Question) -> list[str]:
        """The findings asked about; by default the flagged ones, or else those that were assessed."""
        return list(question.findings) or self.film.described() or self.film.called(Call.NEGATIVE)

    def _result(self, finding: str) -> _Parts:
        yield from self.film.call(finding)
        name, call = self.film.name(finding), self.reading.findings[finding].call
        if call is Call.NEGATIVE and finding != Finding.COVID19:
            yield f"A negative film does not exclude {name}."
        elif call is Call.UNCERTAIN:
            yield f"The call for {name} is uncertain."
        elif call is Call.NOT_ASSESSED:
            yield "It is neither shown nor excluded."

    def _summary(self, question: Question) -> _Parts:
        if self.reading.outcome is Outcome.NO_FINDINGS:
            yield self.film.headline()
            yield from self.film.caveat()
        for finding in self.film.described():
            yield from self.film.call(finding)
        yield from self.film.notes()
        yield self.patient.level()
        yield self.patient.next_action()

    def _presence(self, question: Question) -> _Parts:
        for finding in question.findings:
            yield from self._result(finding)
            name = self.film.name(finding)
            if not self.reading.findings[finding].call.flagged:
                guidance = self.reading.guidance
                yield from (
                    one for one in (*guidance.considerations, *guidance.tests) if name in one and "tumour" not in one
                )
        if self.reading.flagged and not set(question.findings) & set(self.reading.flagged):
            yield self.film.headline()
        yield from self.film.caveat()

    def _where(self, question: Question) -> _Parts:
        if not (question.findings or self.reading.flagged):
            yield self.film.headline()
            yield from self.film.caveat()
            return
        for finding in self._subjects(question):
            yield from self.film.call(finding)
            yield from self.film.spread(finding)
            if not self.reading.findings[finding].call.flagged:
                yield "It has no place on this film."
        yield "Sides are the patient's, and disease is not excluded where nothing is marked."

    _extent = _where

    def _certainty(self, question: Question) -> _Parts:
        for finding in self._subjects(question):
            yield from self.film.call(finding)
            if self.reading.findings[finding].probability is not None:
                yield from self.film.evidence(finding)
        yield "The model can be wrong either way, above all at a hospital unlike those where it was tested."
        yield from self.film.caveat()

    def _why(self, question: Question) -> _Parts:
        for finding in self._subjects(question):
            yield from self.film.call(finding)
            assessment, output = self.reading.findings[finding], self.reading.model.outputs.get(finding)
            chance = assessment.probability
            if output and chance is not None and threshold_call(chance, output) is assessment.call:
                low, high = (percent(x, self.words) for x in (output.thresholds.uncertain, output.thresholds.positive))
                yield {
                    Call.POSITIVE: f"That reaches the threshold for calling {self.film.name(finding)} ({high}).",
                    Call.UNCERTAIN: f"That lies between the thresholds for flagging ({low}) and calling it ({high}).",
                    Call.NEGATIVE: f"That is below the threshold for flagging {self.film.name(finding)} ({low}).",
                }[assessment.call]
            yield from self.film.spread(finding)
        yield from self.film.caveat()

    def _severity(self, question: Question) -> _Parts:
        yield from self.patient.severity()
        yield from self.patient.scores()

    def _next(self, question: Question) -> _Parts:
        yield self.patient.next_action()
        yield from (*self.reading.guidance.tests, *self.reading.guidance.treatment)
        yield from self.patient.referral()

    def _advice(self, sentences: tuple[str, ...], kind: str) -> _Parts:
        yield from sentences
        if not sentences:
            yield f"The rules name no {kind} for this reading, so that is a clinical decision."
            yield self.patient.next_action()

    def _tests(self, question: Question) -> _Parts:
        return self._advice(self.reading.guidance.tests, "test")

    def _treatment(self, question: Question) -> _Parts:
        for finding in question.findings:
            if not self.reading.findings[finding].call.flagged:
                yield from self.film.call(finding)
        advised = " ".join(self.reading.guidance.treatment).lower()
        if others := [drug for drug in question.details if drug.removesuffix("s") not in advised]:
            yield f"The rules say nothing of {self.words.join(others)} for this patient."
        yield from self._advice(self.reading.guidance.treatment, "treatment")
        if self.reading.patient.pregnant:
            yield from (one for one in self.reading.guidance.considerations if "pregnan" in one)

    def _no_better(self, question: Question) -> _Parts:
        yield "If the patient is worse or no better, see them now and take new vital signs."
        yield "The rules name only first-line treatment: take any other from your own protocol."
        yield from self.reading.guidance.tests

    def _dose(self, question: Question) -> _Parts:
        yield "I do not give doses or lengths of treatment: they belong to your own protocol."
        yield from self.reading.guidance.treatment

    def _precautions(self, question: Question) -> _Parts:
        yield "A film cannot show whether someone is infectious."
        yield from self._advice(self.reading.guidance.precautions, "precaution")

    def _referral(self, question: Question) -> _Parts:
        yield self.patient.level()
        yield self.patient.next_action()
        if not self.reading.guidance.specialty:
            yield "The rules call for no referral on what is recorded."
        yield from self.patient.referral()

    def _patient(self, question: Question) -> _Parts:
        if not question.details:
            yield from (*self.patient.person(), *self.patient.vitals(), *self.patient.history())
        patient = self.reading.patient
        values = {fact.field: fact.text for fact in self.reading.record.facts}
        if pressure := vital_signs(patient).get("blood_pressure"):
            values["blood_pressure"] = f"{pressure} mmHg"
        if patient.on_oxygen and "spo2" in values:
            values["spo2"] += " on oxygen"
        related = {"temperature": ("fever",), "blood_pressure": () if pressure else ("systolic", "diastolic")}
        for asked in question.details:
            for field in (asked, *(field for field in related.get(asked, ()) if field in values)):
                yield f"{capitalised(FIELD_LABELS.get(field, 'blood pressure'))}: {values.get(field, 'not recorded')}."

    def _missing(self, question: Question) -> _Parts:
        severity = self.reading.severity
        missing = dict.fromkeys([*severity.missing, *(label for score in severity.scores for label in score.missing)])
        yield f"Not recorded: {self.words.join(missing)}." if missing else "The grade of severity lacks no fact."

    def _limits(self, question: Question) -> _Parts:
        yield from self.film.not_assessed()
        yield from self.film.caveat()

    def _other_disease(self, question: Question) -> _Parts:
        assessed = [self.film.name(name) for name, one in self.reading.findings.items() if one.probability is not None]
        yield f"I do not know: that is not assessed, and not excluded. The model assessed {self.words.join(assessed)}."
        yield "A clinician must read the film for anything else."

    def _organism(self, question: Question) -> _Parts:
        yield from self.film.subtypes()
        yield "A film cannot reliably tell bacterial from viral infection, and is no reason to withhold antibiotics."
        yield self.film.headline()

    def _change(self, question: Question) -> _Parts:
        yield from list(self.film.change(self.earlier)) or [Statement("I have no earlier film to compare with.")]

    def _activity(self, question: Question) -> _Parts:
        yield "A film cannot tell active from healed disease, or show drug resistance."
        for finding in self._subjects(question):
            yield from self.film.call(finding)
        yield from self.reading.guidance.tests

    def _follow_up(self, question: Question) -> _Parts:
        guidance = self.reading.guidance
        advice = (*guidance.tests, *guidance.considerations, *guidance.precautions)
        timed = [one for one in advice if re.search(r"\bin \d+ (days|weeks)|\brepeat|\bObtain", one)]
        yield from timed or ["The rules set no time for a review or another film here."]
        yield self.patient.next_action()

    def _differential(self, question: Question) -> _Parts:
        yield self.film.headline()
        yield from self.reading.guidance.considerations
        yield from self._limits(question)

    def _oxygen(self, question: Question) -> _Parts:
        yield from self._patient(Question(Topic.PATIENT, details=("spo2",)))
        advice = [one for one in self.reading.guidance.treatment if "oxygen" in one]
        yield from advice or ["The rules call for oxygen when SpO2 is under 90%; otherwise it is a clinical decision."]

    def _outlook(self, question: Question) -> _Parts:
        yield "I cannot predict how the illness will go."
        yield from self.patient.severity()

    def _model(self, question: Question) -> _Parts:
        yield f"The model is {self.reading.model.name or 'unnamed'}. LungLens is not a certified medical device."
        for finding, assessment in self.reading.findings.items():
            if assessment.probability is not None:
                yield from self.film.evidence(finding)

    def _sources(self, question: Question) -> _Parts:
        guidance = self.reading.guidance
        yield (
            f"Sources: {'; '.join(guidance.sources)}." if guidance.sources else "Only LungLens's own rules apply here."
        )
        yield guidance.notice

    def _general(self, question: Question) -> _Parts:
        yield from (glossary()[key].answer for key in question.details)

    def _help(self, question: Question) -> _Parts:
        yield _OFFER

    def _unknown(self, question: Question) -> _Parts:
        yield f"I do not know. {_OFFER}"
