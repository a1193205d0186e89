"""Comparing two readings of one patient."""

from lunglens.explain import Change, compare
from lunglens.findings import Call, Finding
from lunglens.imaging import Header
from lunglens.reading.parts import ReadingError
from lunglens.reading.reading import Reading


def change_between(earlier: Reading, later: Reading, finding: str | None) -> Change:
    if not (earlier.analysed and later.analysed):
        raise ReadingError("Both films must have been read before they can be compared.")
    then, now = earlier.header, later.header
    if _differ(then, now, "birth_date") or (_differ(then, now, "patient_id") and _differ(then, now, "patient_name")):
        raise ReadingError("The headers show that these films are of different patients.")
    if then.study_date and now.study_date and then.study_date > now.study_date:
        raise ReadingError(f"The earlier film ({then.study_date}) was taken after this one ({now.study_date}).")

    if finding is None:
        on_both = (name for name in (*later.flagged, *earlier.flagged) if _assessed(name, earlier, later))
        finding = next(on_both, str(Finding.ABNORMAL))
    notes = []
    if earlier.model.digest != later.model.digest:
        notes.append("The films were read by different models.")
    if _differ(then, now, "view"):
        notes.append("The films were taken in different projections.")
    return compare(finding, earlier.localisation(finding), later.localisation(finding), tuple(notes))


def _differ(first: Header, second: Header, tag: str) -> bool:
    one, other = getattr(first, tag), getattr(second, tag)
    return bool(one and other and one.casefold() != other.casefold())


def _assessed(finding: str, *readings: Reading) -> bool:
    return all(finding in one.findings and one.findings[finding].call is not Call.NOT_ASSESSED for one in readings)
