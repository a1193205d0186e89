"""The report in words for the patient. It names no drug: treatment is the clinician's to give."""

from collections.abc import Iterator

from lunglens.clinical import Urgency
from lunglens.findings import Call, Finding, Outcome
from lunglens.reporting.document import Section
from lunglens.reporting.film_wording import FilmWording


def urgency_for_patient(film: FilmWording) -> str:
    say = film.words.say
    return {
        Urgency.EMERGENCY: say("You need emergency care now. Tell the staff at once."),
        Urgency.URGENT: say("Please see a doctor or nurse today."),
        Urgency.SOON: say("Please see a doctor or nurse in the next few days."),
        Urgency.ROUTINE: say("Talk this result over with your doctor or nurse."),
    }[film.reading.guidance.urgency]


def sections_for_patient(film: FilmWording, conclusion: str | None) -> tuple[Section, ...]:
    """A `conclusion` that the clinician wrote takes the place of the computer's, which it may contradict."""
    say, age = film.words.say, film.reading.patient.age
    warnings = [say("Get help at once if breathing gets harder, you cough up blood, or you become confused or drowsy.")]
    if age is None or age < 5:
        warnings.append(say("Bring a child back at once if they cannot drink, breathe fast or are hard to wake."))
    if film.reading.guidance.urgency is not Urgency.EMERGENCY:
        warnings.append(say("Come back if you are no better in 3 days."))
    get_help = Section("help", say("When to get help"), " ".join(warnings))
    if conclusion is not None:
        explain = say("Ask your doctor or nurse to explain anything that is not clear.")
        return Section("result", say("Your clinician's conclusion"), f"{conclusion}\n{explain}"), get_help
    return (
        Section("result", say("What the X-ray shows"), "\n".join(_result(film))),
        Section("next", say("What happens next"), " ".join(_next_steps(film))),
        get_help,
    )


def _result(film: FilmWording) -> Iterator[str]:
    say, reading = film.words.say, film.reading
    if not reading.analysed:
        yield say("The computer could not read this picture. That does not mean that your lungs are healthy.")
        return
    if reading.outcome is Outcome.NO_FINDINGS:
        yield say("The X-ray showed none of the problems that the computer looks for.")
        yield say("It can miss a collapsed lung, a small growth, and tuberculosis in a child or in someone with HIV.")
    meanings: dict[str, str] = {
        Finding.ABNORMAL: say("something unusual, whose cause is not yet known"),
        Finding.PNEUMONIA: say("pneumonia, an infection of the lung"),
        Finding.TUBERCULOSIS: say("tuberculosis (TB), an infection that can be cured"),
        Finding.COVID19: say("COVID-19, an infection caused by a virus"),
        Finding.ASPERGILLOSIS: say("aspergillosis, an infection caused by a mould"),
    }
    places = {
        ("right",): say("The changes are in the right lung."),
        ("left",): say("The changes are in the left lung."),
        ("left", "right"): say("The changes are in both lungs."),
    }
    for finding in film.described():
        meaning = meanings.get(finding) or film.name(finding)
        if reading.findings[finding].call is Call.POSITIVE:
            seen = say("The X-ray shows signs of {meaning}.", meaning=meaning)
            yield f"{seen} {places.get(tuple(sorted({zone.side for zone in film.zones(finding)})), '')}".strip()
        else:
            yield say("It is not clear whether the X-ray shows {meaning}.", meaning=meaning)
    if skipped := [film.name(finding) for finding in film.called(Call.NOT_ASSESSED)]:
        yield say("The computer did not check for {findings}.", findings=film.words.join(skipped))


def _next_steps(film: FilmWording) -> Iterator[str]:
    say, reading = film.words.say, film.reading
    if reading.analysed:
        yield say("An X-ray is only part of the picture. Your doctor or nurse will decide on tests and treatment.")
    else:
        yield say("A doctor needs to look at the picture, or a new X-ray needs to be taken.")
    if Finding.TUBERCULOSIS in reading.flagged or reading.patient.tuberculosis_test == "positive":
        if reading.patient.tuberculosis_test is None:
            yield say("A test of your sputum (phlegm) is needed to find out whether you have TB.")
        yield say("TB spreads through the air, so wear a mask near other people and keep windows open.")
    if Finding.COVID19 in reading.flagged or reading.patient.covid_test == "positive":
        yield say("Wear a mask and keep apart from other people until you are told that you can stop.")
    if reading.guidance.specialty:
        yield say("You may be sent to {specialty}.", specialty=film.words.translate(reading.guidance.specialty))
