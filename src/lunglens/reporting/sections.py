"""The four sections of the report, in the built-in wording."""

from lunglens.findings import Call
from lunglens.reading import Reading
from lunglens.reporting.catalogue import Catalogue
from lunglens.reporting.film_wording import FilmWording
from lunglens.reporting.patient_wording import PatientWording
from lunglens.reporting.phrases import Statement, paragraphs


def section_titles(words: Catalogue) -> dict[str, str]:
    return {
        "introduction": words.say("Introduction"),
        "findings": words.say("Findings"),
        "interpretation": words.say("Clinical interpretation"),
        "conclusion": words.say("Conclusion"),
    }


def compose(reading: Reading, words: Catalogue, earlier: Reading | None = None) -> dict[str, list[Statement]]:
    film, patient, guidance = FilmWording(reading, words), PatientWording(reading, words), reading.guidance

    def labelled(label: str, sentences: tuple[str, ...]) -> list[Statement]:
        return [Statement(label), *patient.rules(sentences)] if sentences else []

    return {
        "introduction": paragraphs([*_study(film), *patient.person(), *patient.vitals(), *patient.history()]),
        "findings": _findings(film, earlier),
        "interpretation": paragraphs(
            [*patient.severity(), *patient.scores()],
            patient.rules(guidance.considerations),
            labelled(words.say("Tests:"), guidance.tests),
            labelled(words.say("Treatment:"), guidance.treatment),
            labelled(words.say("Precautions:"), guidance.precautions),
        ),
        # The conclusion is what a busy reader acts on, so no writer rewords any of it.
        "conclusion": paragraphs(
            [Statement(film.headline()), *film.caveat(), patient.level()],
            [patient.next_action(), *patient.referral()],
        ),
    }


def _study(film: FilmWording) -> list[Statement]:
    say, view = film.words.say, film.reading.header.view
    if not film.reading.analysed:
        return []
    if view in ("PA", "AP"):
        return [Statement(say("This is a frontal chest radiograph ({view}).", view=view), rewordable=True)]
    return [Statement(say("This is a frontal chest radiograph."), rewordable=True)]


def _findings(film: FilmWording, earlier: Reading | None) -> list[Statement]:
    reading = film.reading
    if not reading.analysed:
        return paragraphs([*film.unread(), *film.notes()])
    described = film.described()
    overruled = [name for name in reading.overruled if name in reading.flagged and name not in described]
    assessed = [name for name, finding in reading.findings.items() if finding.probability is not None]
    return paragraphs(
        *([*film.call(name), *film.spread(name)] for name in [*described, *overruled]),
        film.subtypes(),
        [*(one for name in film.called(Call.NEGATIVE) for one in film.call(name)), *film.notes()],
        film.change(earlier),
        film.not_assessed(),
        [one for name in assessed for one in film.evidence(name)],
    )
