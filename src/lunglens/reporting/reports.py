"""From a reading to its report, and from the report to the patient's version and a referral letter."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from lunglens.clinical import Urgency
from lunglens.findings import Call
from lunglens.reading import Reading
from lunglens.reporting.catalogue import Catalogue, get_catalogue
from lunglens.reporting.document import Document, Section, Signature, Status
from lunglens.reporting.errors import ReportError, WriterError
from lunglens.reporting.fact_check import FactCheck
from lunglens.reporting.film_wording import FilmWording
from lunglens.reporting.letterhead import findings_table, identity, picture_of
from lunglens.reporting.patient_wording import PatientWording
from lunglens.reporting.phrases import Statement, prose
from lunglens.reporting.plain_language import sections_for_patient, urgency_for_patient
from lunglens.reporting.rewording import BUILT_IN_AUTHOR, Drafted, credit, excuse, reword
from lunglens.reporting.sections import compose, section_titles
from lunglens.reporting.writers import Writer, get_writer

MAX_SECTION = 20_000
"""Characters in an edited section or a letter's message."""


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Report(Document):
    """`drafted` lists each sentence that a language model wrote, and what became of it."""

    reading: Reading
    drafted: tuple[Drafted, ...] = ()
    writer_error: str | None = None
    computed_conclusion: str

    @property
    def patient_text(self) -> str:
        return self.for_patient().text

    def revised(
        self,
        sections: Mapping[str, str] | None = None,
        status: Status | str | None = None,
        signature: Signature | None = None,
        remark: str | None = None,
        author: str | None = None,
    ) -> Self:
        """The report with a clinician's text, status or signature. `author` restores the credit of a stored wording."""
        texts = {section.key: section.text for section in self.sections}
        if strays := set(sections or ()) - set(texts):
            raise ReportError(f"There is no section named {min(strays)!r}. Choose from {', '.join(texts)}.")
        changed = {key: _limited(text) for key, text in (sections or {}).items() if text.split() != texts[key].split()}
        if not changed.get("conclusion", "unchanged").strip():
            raise ReportError("A report needs a conclusion.")
        if status is not None and status not in tuple(Status):
            raise ReportError(f"A status is one of {', '.join(Status)}, not {status!r}.")
        # No writer rewords the conclusion, so a change to it is always the clinician's.
        edited = "conclusion" in changed or (changed and author in (None, self.author))
        credit, suffix = author or self.author, self.catalogue.say("edited by a clinician")
        revised = replace(
            self,
            sections=tuple(replace(one, text=changed.get(one.key, one.text)) for one in self.sections),
            status=Status(status or self.status),
            # A signature belongs to the text that was signed.
            signature=signature or (None if changed else self.signature),
            remark=self.remark if remark is None else _limited(remark),
            author=f"{credit}; {suffix}" if edited and not credit.endswith(suffix) else credit,
        )
        if changed and status is None and self.status is not Status.RETRACTED and signature is None:
            revised = replace(revised, status=Status.PRELIMINARY)
        return replace(revised, **revised._banner())

    def for_patient(self) -> Document:
        """The result in plain language."""
        film, conclusion = FilmWording(self.reading, self.catalogue), self._own_conclusion()
        emergency = self.reading.guidance.urgency is Urgency.EMERGENCY
        return Document(
            title=self.catalogue.say("Your chest X-ray"),
            headline=urgency_for_patient(film)
            if conclusion is None or emergency
            else self.catalogue.say("Talk this result over with your doctor or nurse."),
            sections=sections_for_patient(film, conclusion),
            **self._shared(author=_built_in(self.catalogue) if conclusion is None else self.author),
        )

    def referral(self, to: str = "", message: str = "") -> Document:
        """A letter to `to`, by default the specialty that the guidance names, that carries the whole report."""
        say = self.catalogue.say
        specialty = self.catalogue.translate(self.reading.guidance.specialty or "")
        request = [say("Dear colleague,"), say("Thank you for seeing this patient."), _limited(message).strip()]
        opening = Section("request", say("Reason for referral"), "\n".join(filter(None, request)))
        *body, conclusion = self.sections
        addressee = [(say("To"), name)] if (name := _limited(to).strip() or specialty) else []
        return Document(
            title=say("Referral letter"),
            headline=self.headline,
            alert=self.alert,
            sections=(opening, conclusion, *body),
            picture=self.picture,
            small_print=self.small_print,
            **self._shared(details=(*self.details, *addressee)),
        )

    def _shared(self, **changes: object) -> dict[str, Any]:
        names = ("details", "author", "status", "signature", "remark", "catalogue")
        return {name: getattr(self, name) for name in names} | changes

    def _own_conclusion(self) -> str | None:
        text = self.section("conclusion")
        return None if text.split() == self.computed_conclusion.split() else text

    def _banner(self) -> dict[str, Any]:
        """The box at the top, which must not contradict a conclusion that the clinician wrote."""
        headline, alert = _banner(self.reading, self.catalogue)
        if self._own_conclusion() is None:
            return {"headline": headline, "alert": alert}
        say, emergency = self.catalogue.say, self.reading.guidance.urgency is Urgency.EMERGENCY
        before = f"{headline} {alert}" if emergency else headline
        return {
            "headline": say("See the clinician's conclusion."),
            "alert": say("Computer reading: {result}", result=before),
        }


def report(
    reading: Reading,
    writer: str | Writer | None = None,
    language: str | Path = "en",
    *,
    overruled: Mapping[str, Call | str] | None = None,
    earlier: Reading | None = None,
    details: Mapping[str, str] | None = None,
) -> Report:
    """Write the report. If the writer fails, the built-in wording is used and the report says so.

    `overruled` holds a clinician's calls, `earlier` is a reading to compare with, and `details` adds header lines.
    """
    words, chosen = get_catalogue(language), get_writer(writer)
    reading = reading.with_calls(overruled) if overruled else reading
    statements = compose(reading, words, earlier)
    author, error = _built_in(words), None
    drafted: list[Drafted] = []
    if chosen is not None and words.wording:
        author = words.say("{author}, because a language model's text can be checked only in English", author=author)
    elif chosen is not None:
        try:
            statements, drafted = _reworded(reading, statements, chosen)
        except WriterError as failure:
            author, error = excuse(chosen, failure), str(failure)
        else:
            author = credit(chosen, drafted)

    headline, alert = _banner(reading, words)
    titles, sources = section_titles(words), reading.guidance.sources
    return Report(
        title=words.say("Chest X-ray report"),
        details=identity(reading, words, details or {}),
        headline=headline,
        alert=alert,
        table=findings_table(reading, words),
        sections=tuple(Section(key, titles[key], prose(section)) for key, section in statements.items()),
        small_print=" ".join(
            [
                words.say("Model: {name}.", name=f"{reading.model.name} {reading.model.digest[:12]}".strip()),
                words.translate(reading.guidance.notice),
                words.say("Sources: {sources}.", sources="; ".join(sources)) if sources else "",
            ]
        ),
        author=author,
        picture=picture_of(reading, words),
        catalogue=words,
        reading=reading,
        drafted=tuple(drafted),
        writer_error=error,
        computed_conclusion=prose(statements["conclusion"]),
    )


def _built_in(words: Catalogue) -> str:
    return words.translate(BUILT_IN_AUTHOR)


def _reworded(
    reading: Reading, statements: dict[str, list[Statement]], writer: Writer
) -> tuple[dict[str, list[Statement]], list[Drafted]]:
    check = FactCheck(reading, [one for section in statements.values() for one in section])
    results = {key: reword(section, writer, check) for key, section in statements.items()}
    return {key: text for key, (text, _) in results.items()}, [one for _, drafts in results.values() for one in drafts]


def _banner(reading: Reading, words: Catalogue) -> tuple[str, str]:
    patient = PatientWording(reading, words)
    return FilmWording(reading, words).headline(), prose([patient.level(), patient.next_action()])


def _limited(text: str) -> str:
    if len(text) > MAX_SECTION:
        raise ReportError(f"{len(text):,} characters is over the limit of {MAX_SECTION:,} for a part of a report.")
    return text
