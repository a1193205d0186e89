"""Choosing and ordering cases. Each list is read off an index, so its speed does not depend on the archive's size."""

from dataclasses import dataclass
from datetime import date, datetime, time

from django.db.models import Q, QuerySet
from django.utils import timezone

from lunglens.web.models import Case, Priority
from lunglens.web.patients import folded

_OPEN = Q(status=Case.Status.OPEN)
_URGENT_FIRST, _NEWEST_FIRST = ("priority", "-id"), ("-id",)


@dataclass(frozen=True)
class View:
    title: str
    condition: Q
    order: tuple[str, ...] = _URGENT_FIRST


VIEWS = {
    "open": View("To report", _OPEN),
    "urgent": View("Urgent", _OPEN & Q(priority=Priority.URGENT)),
    "flagged": View("Flagged", _OPEN & Q(outcome__in=["findings", "uncertain"])),
    "unread": View("Not read", _OPEN & Q(outcome__in=["failed", "not_analysed"])),
    "untested": View("Awaiting a test", Q(awaits_test=True)),
    "signed": View("Signed", Q(status=Case.Status.SIGNED), _NEWEST_FIRST),
    "all": View("All cases", Q(), _NEWEST_FIRST),
}


def select(
    view: str = "open",
    search: str = "",
    finding: str = "",
    outcome: str = "",
    since: date | None = None,
    until: date | None = None,
) -> QuerySet[Case]:
    """A search from the default list looks through every case, because a patient's film may be signed already."""
    words = folded(search).split()[:8]
    chosen = VIEWS["all" if words and view == "open" else view]
    cases = Case.objects.filter(chosen.condition).order_by(*chosen.order)
    for word in words:
        is_number = word.startswith("#") and word[1:].isdecimal() and len(word) < 18
        cases = cases.filter(Q(pk=int(word[1:])) if is_number else Q(search_text__contains=word))
    if finding:
        cases = cases.filter(flagged__contains=f"|{finding}|")
    if outcome:
        cases = cases.filter(outcome=outcome)
    if since:
        cases = cases.filter(received_at__gte=_moment(since, time.min))
    if until:
        cases = cases.filter(received_at__lte=_moment(until, time.max))
    return cases


def _moment(day: date, hour: time) -> datetime:
    # A year at either end of the calendar, as a half-typed date gives, overflows when it is moved to UTC.
    return timezone.make_aware(datetime.combine(min(max(day, date(1900, 1, 1)), date(9000, 1, 1)), hour))


def count(view: str) -> int:
    return Case.objects.filter(VIEWS[view].condition).count()


def queued() -> int:
    return Case.objects.filter(state__in=[Case.State.QUEUED, Case.State.READING]).count()


def next_after(case: Case) -> Case | None:
    """The open case that follows this one on the worklist, or the first if this one is done with or the last."""
    ready = select().filter(state=Case.State.DONE).exclude(pk=case.pk)
    if case.status != Case.Status.OPEN:
        return ready.first()
    below = (Q(priority=case.priority, pk__lt=case.pk), Q(priority__gt=case.priority), Q())
    return next(filter(None, (ready.filter(part).first() for part in below)), None)
