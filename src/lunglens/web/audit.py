"""Writing the audit trail."""

from lunglens.web.models import AuditEvent, Case, User


def record(actor: User | str, action: str, case: Case | None = None, detail: str = "") -> None:
    """Note that a user, or a named service, did something. `detail` must hold no patient data."""
    AuditEvent.objects.create(
        username=str(actor)[:150], action=action, case_number=case.pk if case else None, detail=detail[:255]
    )
