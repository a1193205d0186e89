"""How the workstation is doing."""

import shutil
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta

from django.conf import settings
from django.db.models import Count
from django.utils import timezone

from lunglens.web import model_files, workers
from lunglens.web.intake import RESERVE_BYTES
from lunglens.web.models import Case, Site

LOW_DISK_BYTES = 5 << 30
WEEKS = 12


@dataclass(frozen=True)
class Week:
    """The films that arrived in a week and were read, and how many of them stand flagged."""

    start: date
    read: int
    flagged: int

    @property
    def percent(self) -> int:
        return round(100 * self.flagged / self.read) if self.read else 0


def outcomes(start: datetime, end: datetime) -> dict[str, int]:
    arrivals = Case.objects.filter(received_at__gte=start, received_at__lt=end)
    return dict(arrivals.values_list("outcome").annotate(count=Count("*")))


def flag_rate() -> list[Week]:
    today = timezone.localdate()
    weeks = []
    for back in reversed(range(WEEKS)):
        monday = today - timedelta(days=today.weekday(), weeks=back)
        start = timezone.make_aware(datetime.combine(monday, time.min))
        counts = outcomes(start, start + timedelta(weeks=1))
        flagged = counts.get("findings", 0) + counts.get("uncertain", 0)
        weeks.append(Week(monday, flagged + counts.get("no_findings", 0), flagged))
    return weeks


def faults() -> list[str]:
    """What keeps films from being accepted or read now."""
    found = []
    if shutil.disk_usage(settings.DATA_DIR).free < RESERVE_BYTES:
        found.append("The disk is full. No film is accepted until some space is freed.")
    if model_files.describe(Site.current().model_file) is None:
        found.append("The model file is missing or damaged, so films fail. Choose another under Administration.")
    if not workers.alive:
        found.append("No worker is running, so films wait unread.")
    elif any(worker.stalled for worker in workers.alive):
        found.append("A worker cannot store its results. The server's log has details.")
    return found
