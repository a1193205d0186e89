"""Where films come from, where results go, and what is on its way."""

import uuid
from datetime import timedelta

from django.db import models
from django.db.models import Q
from django.utils import timezone

from lunglens.web.models import Case, Document, ReportVersion

_FRESH = timedelta(seconds=30)


class Link(models.Model):
    """The one row of choices that hold for the whole link."""

    silent = models.BooleanField(default=False)

    @classmethod
    def is_silent(cls) -> bool:
        return cls.objects.filter(silent=True).exists()


class Sender(models.Model):
    """A machine that may send films to the DICOM port."""

    name = models.CharField(max_length=60)
    network = models.CharField("IP address", max_length=18)
    ae_title = models.CharField("AE title", max_length=16, blank=True)

    class Meta:
        ordering = ["id"]


class Connection(models.Model):
    """Another system that LungLens calls, and how the last call went."""

    name = models.CharField(max_length=60)
    url = models.CharField("URL", max_length=500, blank=True)
    username = models.CharField("user name", max_length=150, blank=True)
    secret = models.CharField("password or token", max_length=4000, blank=True)
    reached_at = models.DateTimeField(null=True)
    problem = models.TextField(blank=True)

    class Meta:
        abstract = True
        ordering = ["id"]

    def note(self, problem: str = "") -> None:
        """Record how a call went, leaving alone whatever an administrator has changed meanwhile."""
        now = timezone.now()
        # A folder is looked at every second, and each write is flushed to disk.
        if problem != self.problem or not (problem or (self.reached_at and now - self.reached_at < _FRESH)):
            self.problem, self.reached_at = problem, self.reached_at if problem else now
            type(self)._default_manager.filter(pk=self.pk).update(problem=problem, reached_at=self.reached_at)


class Source(Connection):
    class Kind(models.TextChoices):
        DICOMWEB = "dicomweb", "DICOMweb polling"
        FOLDER = "folder", "Watched folder"

    kind = models.CharField(max_length=10, choices=Kind.choices)
    folder = models.CharField(max_length=500, blank=True)
    interval = models.PositiveIntegerField("seconds between checks", default=10)
    since = models.DateField("also read earlier films, from", null=True, blank=True)
    started_at = models.DateTimeField(default=timezone.now)
    polled_on = models.DateField(null=True)
    """Null until the films that were there at the start have been passed over."""
    offsets = Document(default=dict)

    @property
    def address(self) -> str:
        return self.folder or self.url


class Seen(models.Model):
    """A film that a source has dealt with. It is a hash, so it may outlast the patient's deletion and uphold it."""

    source = models.ForeignKey(Source, models.CASCADE, db_index=False)
    digest = models.CharField(max_length=32)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["source", "digest"], name="seen_once")]


class Destination(Connection):
    class Kind(models.TextChoices):
        STORE = "store", "PACS by C-STORE"
        STOW = "stow", "PACS by DICOMweb"
        FHIR = "fhir", "Health record by FHIR"

    kind = models.CharField(max_length=10, choices=Kind.choices)
    host = models.CharField(max_length=253, blank=True)
    port = models.PositiveIntegerField(default=104)
    ae_title = models.CharField("its AE title", max_length=16, blank=True)
    calling_ae_title = models.CharField("our AE title", max_length=16, default="LUNGLENS")
    identifier_system = models.CharField(max_length=300, blank=True)
    objects_sent = Document(default=list)
    """Keys of `exchange.kinds.KINDS`."""
    sends_reports = models.BooleanField("send reports", default=True)
    sends_preliminary = models.BooleanField("send results before they are signed", default=True)
    sends_unread = models.BooleanField("send a notice when a film was not analysed", default=True)
    sends_uploads = models.BooleanField("also send results of films uploaded here", default=False)
    gives_vital_signs = models.BooleanField("fetch vital signs", default=False)

    @property
    def address(self) -> str:
        return self.url or f"{self.ae_title} at {self.host}:{self.port}"


class Edition(models.Model):
    """A result as it stood when it was issued. It never changes, so every attempt sends the same thing."""

    case = models.ForeignKey(Case, models.CASCADE, related_name="editions")
    key = models.UUIDField(default=uuid.uuid4)
    number = models.PositiveIntegerField()
    issued_at = models.DateTimeField(default=timezone.now)
    report = models.OneToOneField(ReportVersion, models.CASCADE, null=True, related_name="+")
    record = Document(default=dict)
    """For a preliminary result, which has no `report`, the reading."""
    gist = models.CharField(max_length=64, blank=True)
    """Differs between two preliminary results when the second is worth sending."""

    class Meta:
        constraints = [models.UniqueConstraint(fields=["case", "number"], name="one_edition_per_number")]

    @property
    def label(self) -> str:
        return self.report.get_action_display() if self.report else "Preliminary"


class Delivery(models.Model):
    """One edition on its way to one destination. These rows are the outbox."""

    class State(models.TextChoices):
        WAITING = "waiting"
        SENT = "sent"
        FAILED = "failed"
        SUPERSEDED = "superseded"

    edition = models.ForeignKey(Edition, models.CASCADE, related_name="deliveries")
    destination = models.ForeignKey(Destination, models.CASCADE, related_name="deliveries")
    state = models.CharField(max_length=10, choices=State.choices, default=State.WAITING)
    due_at = models.DateTimeField(default=timezone.now)
    attempts = models.PositiveIntegerField(default=0)
    sent_at = models.DateTimeField(null=True)
    problem = models.TextField(blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["edition", "destination"], name="one_delivery")]
        indexes = [
            models.Index(
                fields=["destination", "id"], condition=Q(state="waiting") | Q(state="failed"), name="delivery_unsent"
            )
        ]


class Lookup(models.Model):
    """A request for a case's vital signs, and its answer."""

    case = models.OneToOneField(Case, models.CASCADE, primary_key=True, related_name="lookup")
    destination = models.ForeignKey(Destination, models.SET_NULL, null=True, related_name="lookups")
    waiting = models.BooleanField(default=True)
    signs = Document(default=dict)
    """For each field that was attached, its value and the time of its measurement."""
    message = models.TextField(blank=True)

    class Meta:
        indexes = [models.Index(fields=["destination"], condition=Q(waiting=True), name="lookup_waiting")]


UNSENT = Q(state=Delivery.State.WAITING) | Q(state=Delivery.State.FAILED)
