"""Writing the audit trail."""

from datetime import timedelta

from django.utils import timezone

from lunglens.web.models import AuditEvent, Case, User

_ONE_SITTING = timedelta(minutes=10)


def record(actor: User | str, action: str, case: Case | None = None, detail: str = "") -> None:
    """Note that a user, or a named service, did something. `detail` must hold no patient data."""
    AuditEvent.objects.create(
        username=str(actor)[:150], action=action, case_number=case.pk if case else None, detail=detail[:255]
    )


def saw(user: User, what: str, case: Case | None = None) -> None:
    """Note a look, once for each sitting, because pages refresh themselves."""
    action, since = f"viewed {what}", timezone.now() - _ONE_SITTING
    recent = AuditEvent.objects.filter(username=user.username, at__gt=since, action=action)
    if not (recent.filter(case_number=case.pk) if case else recent).exists():
        record(user, action, case)
