"""Questions and answers about one reading."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from lunglens.clinical import Fact, Patient, PatientError, describe, gather, parse_patient
from lunglens.reading import Reading
from lunglens.reporting.answers import UNANSWERED, Answers
from lunglens.reporting.document import showable
from lunglens.reporting.errors import ChatError, WriterError
from lunglens.reporting.fact_check import FactCheck
from lunglens.reporting.phrases import Statement, prose
from lunglens.reporting.questions import Question, Topic, stated_vitals, understand
from lunglens.reporting.rewording import BUILT_IN_AUTHOR, CHAT_WORDS, credit, excuse, reword
from lunglens.reporting.writers import Writer, get_writer

MAX_QUESTION = 4_000
SUGGESTED_QUESTIONS = ("Why?", "Where is it?", "How sure are you?", "How severe is it?", "What should I do next?")

_ASKS_FOR_A_FACT = re.compile(r"\s*(is|was|are|does|did|has|any|what(?! if)|how)\b|\D*\?\s*$", re.IGNORECASE)
_YES_OR_NO = re.compile(
    r"(?:^|(?<=[.,;:!?]))\s{0,3}(?:(?:so|and|but) )?"
    r"(?:is|are|does|did|could|can(?!['’]| not)|might|any|(?:has|was) (?:s?he|it|th\w+|\S+ (?:been|ruled|excluded)))\b"
    r"(?:(?!\b(?:with|when|as|since|given|because|although|despite|who)\b)[^.,;:!?])*",
    re.IGNORECASE,
)
_GIVEN_IN_A_QUESTION = re.compile(
    r"(\b(?:when|as|since|that|because) (?:s?he|the patient)\b[^.?]{0,80})\?", re.IGNORECASE
)
_STATES_AN_AGE = re.compile(
    r"\b(?:s?he|patient|child|baby)(?: is|['’]s)(?: only)? \d+(?=[,.?]?(?:$| (?:and|so)\b)|[,.] )"
    r"|\d[ -]?(?:(?:year|month|week|day)s?[ -]old|yo)\b",
    re.IGNORECASE,
)
_ABOUT_THE_ASKER = re.compile(r"\b(i am|i['’]?m) (\w+ ){0,2}confused", re.IGNORECASE)


@dataclass(frozen=True)
class Answer:
    """`known` is false when the answer is that the reading cannot say."""

    text: str
    topic: str
    known: bool = True
    author: str = BUILT_IN_AUTHOR

    def __str__(self) -> str:
        return self.text


class Chat:
    """A conversation. `history` holds the earlier questions, alone or paired with their answers.

    A writer is given the built-in answer to reword, and never the question.
    """

    def __init__(
        self,
        reading: Reading,
        writer: str | Writer | None = None,
        history: Iterable[str | Sequence[object]] = (),
        *,
        earlier: Reading | None = None,
    ) -> None:
        self._reading, self._writer, self._earlier = reading, get_writer(writer), earlier
        self._previous: Question | None = None
        self._told: dict[str, Fact] = {}
        for turn in history:
            self._hear((turn if isinstance(turn, str) else str(turn[0]))[:MAX_QUESTION])

    def ask(self, question: str) -> Answer:
        if len(question) > MAX_QUESTION:
            raise ChatError(f"The question has {len(question):,} characters. The limit is {MAX_QUESTION:,}.")
        if not question.strip():
            raise ChatError("The question is empty.")
        questions = self._hear(question)
        reading, statements = self._reading, []
        if self._told and any(one.topic not in (Topic.GENERAL, Topic.HELP) for one in questions):
            told = {field: fact.value for field, fact in self._told.items()}
            reading = reading.with_patient(reading.patient.model_copy(update=told))
            facts = ", ".join(f"{fact.label}: {fact.text}" for fact in self._told.values())
            statements.append(
                Statement(f"This answer uses what you typed ({facts}), which is not saved in the reading.")
            )
        if _STATES_AN_AGE.search(question) and questions[0].topic is not Topic.GENERAL:
            age = "not recorded" if reading.patient.age is None else describe("age", reading.patient.age)
            statements.append(Statement(f"An age typed here is not used. The age in this reading is {age}."))
        answers = Answers(reading, self._earlier)
        statements += {one.text: one for asked in questions for one in answers.to(asked)}.values()

        author = BUILT_IN_AUTHOR
        if self._writer is not None:
            try:
                statements, drafted = reword(statements, self._writer, FactCheck(reading, statements), CHAT_WORDS)
                author = credit(self._writer, drafted) if drafted else author
            except WriterError as failure:
                author = excuse(self._writer, failure)
        known = any(one.topic not in UNANSWERED for one in questions)
        return Answer(showable(prose(statements)), questions[0].topic.value, known, author)

    def _hear(self, text: str) -> list[Question]:
        """Follow the conversation. Advice that ignored "his SpO2 is now 85" would be dangerous, so that is kept too."""
        questions = understand(text, self._reading.findings, self._previous)
        topic, patient = questions[-1].topic, self._reading.patient
        if topic is not Topic.GENERAL:
            facts = _facts_in(_ABOUT_THE_ASKER.sub("", text))
            if facts and not (topic is Topic.PATIENT and _ASKS_FOR_A_FACT.match(text)):
                self._told |= {fact.field: fact for fact in facts}
                self._told = {
                    field: fact for field, fact in self._told.items() if getattr(patient, field) != fact.value
                }
                if topic in (Topic.PATIENT, Topic.UNKNOWN):
                    questions = [Question(Topic.SEVERITY), Question(Topic.NEXT)]
        self._previous = questions[-1]
        return questions


def _facts_in(text: str) -> list[Fact]:
    vitals: dict[str, Any] = {}
    for name, value in stated_vitals(text).items():
        with suppress(PatientError):
            vitals |= parse_patient({name: value}).known()
    # "Is COVID excluded?" reports no test and "Is this sepsis?" no sign, but a number is worth heeding anywhere.
    numbers = [fact for fact in gather(Patient(**vitals, notes=text)).facts if isinstance(fact.value, float)]
    told = _YES_OR_NO.sub("", _GIVEN_IN_A_QUESTION.sub(r"\1.", text))
    stated = [fact for fact in gather(Patient(notes=told)).facts if not isinstance(fact.value, float)]
    # Age and sex identify the patient, and would change the model's own calls.
    return [fact for fact in (*numbers, *stated) if fact.field not in ("age", "sex")]
