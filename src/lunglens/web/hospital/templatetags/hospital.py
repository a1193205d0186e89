"""The data of the link's panels on the status page and the case page."""

from datetime import datetime
from typing import Any

from django import template

from lunglens.clinical import FIELD_LABELS, describe
from lunglens.web.hospital import outbox
from lunglens.web.hospital.models import Delivery, Destination, Link, Lookup
from lunglens.web.hospital.overview import overview
from lunglens.web.models import Case

register = template.Library()
register.simple_tag(overview, name="link_overview")


@register.simple_tag
def case_link(case: Case) -> dict[str, Any] | None:
    """Each destination with the latest delivery to it, and the vital signs that came from the health record."""
    destinations = list(Destination.objects.all())
    if not destinations or case.state != Case.State.DONE:
        return None
    deliveries = Delivery.objects.filter(edition__case=case).select_related("edition__report")
    light = deliveries.defer("edition__record", "edition__report__record", "edition__report__pdf")
    latest = {delivery.destination_id: delivery for delivery in light.order_by("edition__number")}
    lookup = Lookup.objects.filter(case=case).first()
    rows = [(one, latest.get(one.pk)) for one in destinations if one.pk in latest or outbox.can_take(one, case)]
    gives_signs = bool(case.patient_id) and any(destination.gives_vital_signs for destination in destinations)
    asking = bool(lookup and lookup.waiting and lookup.destination_id)
    if not (rows or gives_signs):
        return None
    return {
        "rows": rows,
        "silent": Link.is_silent(),
        "gives_signs": gives_signs,
        "asking": asking,
        "message": lookup.message if lookup else "",
        "signs": [_sign(name, *measured) for name, measured in (lookup.signs if lookup else {}).items()],
        "busy": asking or any(delivery.state == Delivery.State.WAITING for delivery in latest.values()),
    }


def _sign(name: str, value: float, time: str) -> tuple[str, datetime]:
    return f"{FIELD_LABELS[name]}: {describe(name, value)}", datetime.fromisoformat(time)
