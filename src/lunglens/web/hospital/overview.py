"""The state of the link, as the settings and status pages show it."""

from typing import Any

from django.db.models import Count, Min, Q

from lunglens.web.hospital import state
from lunglens.web.hospital.models import UNSENT, Delivery, Destination, Link, Source


def overview() -> dict[str, Any]:
    """It counts only what is unsent, so its cost does not grow with the years."""
    unsent = Delivery.objects.filter(UNSENT).values("destination")
    backlogs = unsent.annotate(
        unsent=Count("id"),
        refused=Count("id", filter=~Q(problem="")),
        failed=Count("id", filter=Q(state=Delivery.State.FAILED)),
        oldest=Min("edition__issued_at"),
    )
    by_destination = {backlog["destination"]: backlog for backlog in backlogs}
    return {
        "silent": Link.is_silent(),
        "ports": state.ports,
        "sources": list(Source.objects.all()),
        "destinations": [(row, by_destination.get(row.pk)) for row in Destination.objects.all()],
    }
