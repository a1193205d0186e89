"""What the built-in writer says about the patient, and about what to do."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from lunglens.clinical import Level, Patient, Urgency, describe
from lunglens.reading import Reading
from lunglens.reporting.catalogue import Catalogue
from lunglens.reporting.phrases import Statement

ADULT_AGE = 18
VITAL_SIGNS = ("temperature", "heart_rate", "breathing_rate", "spo2", "blood_pressure")


def vital_signs(patient: Patient) -> dict[str, str]:
    """The vital signs that are known, as numbers without units."""
    values = {name: f"{value:g}" for name in VITAL_SIGNS[:-1] if (value := getattr(patient, name)) is not None}
    if patient.systolic is not None and patient.diastolic is not None:
        values["blood_pressure"] = f"{patient.systolic:g}/{patient.diastolic:g}"
    return values


@dataclass(frozen=True)
class PatientWording:
    reading: Reading
    words: Catalogue

    def rules(self, sentences: Iterable[str]) -> list[Statement]:
        """Sentences from the clinical rules, which are always printed as they stand."""
        return [Statement(self.words.translate(sentence)) for sentence in sentences]

    def person(self) -> Iterator[Statement]:
        say, age, sex = self.words.say, self.reading.patient.age, self.reading.patient.sex
        if age is None:
            if sex:
                yield Statement(say("The patient is male.") if sex == "M" else say("The patient is female."), True)
            yield Statement(say("The age is not recorded."))
            return
        adults = {"M": say("a man"), "F": say("a woman"), None: say("an adult")}
        children = {"M": say("a boy"), "F": say("a girl"), None: say("a child")}
        person, span = (adults if age >= ADULT_AGE else children)[sex], self.words.translate(describe("age", age))
        yield Statement(say("The patient is {person} aged {age}.", person=person, age=span), rewordable=True)

    def vitals(self) -> Iterator[Statement]:
        say, patient = self.words.say, self.reading.patient
        templates = {
            "temperature": lambda value: say("temperature {value} °C", value=value),
            "heart_rate": lambda value: say("heart rate {value}/min", value=value),
            "breathing_rate": lambda value: say("breathing rate {value}/min", value=value),
            "spo2": lambda value: (
                say("SpO2 {value}% on oxygen", value=value) if patient.on_oxygen else f"SpO2 {value}%"
            ),
            "blood_pressure": lambda value: say("blood pressure {value} mmHg", value=value),
        }
        if signs := [templates[name](value) for name, value in vital_signs(patient).items()]:
            yield Statement(say("Vital signs: {signs}.", signs=self.words.join(signs)), rewordable=True)
        elif patient.systolic is None and patient.diastolic is None:
            yield Statement(say("No vital signs are recorded."))

    def history(self) -> Iterator[Statement]:
        """Every other fact, where the notes gave it, and any conflict between sources."""
        say, translate, record = self.words.say, self.words.translate, self.reading.record
        vitals = vital_signs(record.patient)
        told = {"age", "sex", *vitals, *(("systolic", "diastolic") if "blood_pressure" in vitals else ())}
        facts = [fact for fact in record.facts if fact.field not in told]
        if present := [translate(fact.label) for fact in facts if fact.value is True]:
            yield Statement(say("Present: {facts}.", facts=self.words.join(present)))
        if absent := [translate(fact.label) for fact in facts if fact.value in (False, ())]:
            yield Statement(say("Absent: {facts}.", facts=self.words.join(absent)))
        valued = [fact for fact in facts if fact.value is not True and fact.value not in (False, ())]
        if others := [f"{translate(fact.label)} ({self.words.translate_terms(fact.text)})" for fact in valued]:
            yield Statement(say("Also recorded: {facts}.", facts=self.words.join(others)))
        if noted := [f"{translate(fact.label)} (“{fact.phrase}”)" for fact in record.facts if fact.phrase]:
            yield Statement(say("Taken from the notes: {facts}.", facts=", ".join(noted)), quotes_notes=True)
        yield from self.rules(record.conflicts)

    def level(self) -> Statement:
        level = self.reading.severity.level
        if level is Level.UNKNOWN:
            return Statement(self.words.say("Severity is unknown."))
        return Statement(
            self.words.say("The patient's condition is graded {level}.", level=self.words.translate(level))
        )

    def severity(self) -> Iterator[Statement]:
        severity = self.reading.severity
        yield Statement(self.level().text, rewordable=severity.could_be is not Level.SEVERE)
        yield from self.rules(severity.reasons)

    def scores(self) -> Iterator[Statement]:
        say, translate, scores = self.words.say, self.words.translate, self.reading.severity.scores
        shown = [
            f"{translate(score.name)} "
            + (say("{low} to {high}", low=score.low, high=score.high) if score.low != score.high else str(score.low))
            for score in scores
        ]
        if shown:
            yield Statement(say("Scores: {scores}.", scores="; ".join(shown)))
        if missing := dict.fromkeys(translate(label) for score in scores for label in score.missing):
            yield Statement(say("A range allows for what is not recorded: {facts}.", facts=self.words.join(missing)))

    def next_action(self) -> Statement:
        return Statement(self.words.translate(self.reading.guidance.next_action))

    def referral(self) -> Iterator[Statement]:
        say, guidance = self.words.say, self.reading.guidance
        if guidance.specialty:
            yield Statement(say("Refer to {specialty}.", specialty=self.words.translate(guidance.specialty)))
        urgencies = {
            Urgency.EMERGENCY: say("Urgency: emergency, at once."),
            Urgency.URGENT: say("Urgency: today."),
            Urgency.SOON: say("Urgency: within days."),
            Urgency.ROUTINE: say("Urgency: routine."),
        }
        yield Statement(urgencies[guidance.urgency])
