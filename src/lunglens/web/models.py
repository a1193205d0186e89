"""The workstation's tables."""

import json
import uuid
from pathlib import Path
from typing import Any

from django.conf import settings
from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.contrib.auth.validators import UnicodeUsernameValidator
from django.db import models
from django.db.models import Q
from django.urls import reverse
from django.utils import timezone


class Document(models.JSONField):
    """JSON kept as text, because PostgreSQL's own type reorders keys and refuses some characters."""

    def get_internal_type(self) -> str:
        return "TextField"

    def get_db_prep_value(self, value: Any, connection: Any, prepared: bool = False) -> str:
        return json.dumps(value, separators=(",", ":"))


class Role(models.IntegerChoices):
    """Each role may do all that those before it may."""

    VIEWER = 1
    RADIOGRAPHER = 2
    CLINICIAN = 3
    ADMINISTRATOR = 4


class User(AbstractBaseUser):
    username = models.CharField(max_length=150, unique=True, validators=[UnicodeUsernameValidator()])
    full_name = models.CharField(max_length=150)
    role = models.PositiveSmallIntegerField(choices=Role.choices, default=Role.VIEWER)
    is_active = models.BooleanField(default=False)
    joined_at = models.DateTimeField(default=timezone.now)
    failed_logins = models.PositiveIntegerField(default=0)
    locked_until = models.DateTimeField(null=True)
    uploads_paid_until = models.FloatField(default=0)
    """The time, in seconds since 1970, by which this user's uploads so far fit the rate limit."""

    USERNAME_FIELD = "username"
    objects = BaseUserManager()

    @property
    def is_locked(self) -> bool:
        return self.locked_until is not None and self.locked_until > timezone.now()

    @property
    def may_upload(self) -> bool:
        return self.role >= Role.RADIOGRAPHER

    @property
    def may_sign(self) -> bool:
        return self.role >= Role.CLINICIAN

    @property
    def may_administer(self) -> bool:
        return self.role >= Role.ADMINISTRATOR


class Token(models.Model):
    """An API token. Only its SHA-256 is kept."""

    user = models.ForeignKey(User, models.CASCADE, related_name="tokens")
    name = models.CharField(max_length=100)
    digest = models.CharField(max_length=64, unique=True)
    created_at = models.DateTimeField(default=timezone.now)
    used_on = models.DateField(null=True)


class Site(models.Model):
    """The one row of choices that hold for the whole installation."""

    name = models.CharField(max_length=150, blank=True)
    place = models.CharField(max_length=150, blank=True)
    time_zone = models.CharField(max_length=64, default="UTC")
    model_file = models.CharField(max_length=80, blank=True)
    """A file in the data folder's `models`, or blank for the default model."""
    model_digest = models.CharField(max_length=64, blank=True)
    writer = models.CharField(max_length=300, blank=True)
    language = models.CharField(max_length=16, default="en")
    pseudonym_key = models.UUIDField(default=uuid.uuid4)
    backed_up_at = models.DateTimeField(null=True)

    @classmethod
    def current(cls) -> "Site":
        return cls.objects.get_or_create(pk=1)[0]


class Priority(models.IntegerChoices):
    """The worklist's order. A film that nobody has read ranks above one that looks clear."""

    URGENT = 0, "Urgent"
    TODAY = 1, "See today"
    FINDINGS = 2, "Findings"
    UNREAD = 3, "Not read"
    REVIEW = 4, "Review"
    WAITING = 5, "In the queue"
    ROUTINE = 6, "Routine"


class Case(models.Model):
    """One image, and its job. The row is narrow, so that the worklist stays fast; `Result` holds the rest."""

    class State(models.TextChoices):
        QUEUED = "queued"
        READING = "reading"
        DONE = "done"

    class Status(models.TextChoices):
        OPEN = "open"
        SIGNED = "signed"
        CLOSED = "closed"

    key = models.CharField(max_length=64, unique=True)
    """The same for every arrival of one image under one model."""
    uuid = models.UUIDField(default=uuid.uuid4, unique=True)
    file_name = models.CharField(max_length=255)
    origin = models.CharField(max_length=80)
    uploaded_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    received_at = models.DateTimeField(default=timezone.now)

    state = models.CharField(max_length=8, choices=State.choices, default=State.QUEUED)
    backlog = models.BooleanField(default=False)
    """Part of a large batch, which gives way to single films."""
    attempts = models.PositiveIntegerField(default=0)
    lease = models.UUIDField(null=True)
    lease_until = models.DateTimeField(null=True)
    read_at = models.DateTimeField(null=True)
    revision = models.PositiveIntegerField(default=0)
    """Rises whenever the reading or the draft changes, so that nobody signs what they have not seen."""

    patient_id = models.CharField(max_length=128, blank=True, db_index=True)
    patient_name = models.CharField(max_length=255, blank=True)
    birth_date = models.CharField(max_length=32, blank=True)
    study_date = models.CharField(max_length=32, blank=True)
    study_uid = models.CharField(max_length=128, blank=True)
    instance_uid = models.CharField(max_length=128, blank=True, db_index=True)
    accession = models.CharField(max_length=128, blank=True)
    search_text = models.TextField(blank=True)

    age = models.FloatField(null=True)
    sex = models.CharField(max_length=1, blank=True)
    outcome = models.CharField(max_length=16, blank=True)
    severity = models.CharField(max_length=16, blank=True)
    summary = models.CharField(max_length=255, blank=True)
    conclusion = models.CharField(max_length=255, blank=True)
    """The start of a conclusion that a clinician wrote, which may contradict the summary."""
    flagged = models.CharField(max_length=255, blank=True)
    """The flagged findings, each between bars."""
    priority = models.PositiveSmallIntegerField(choices=Priority.choices, default=Priority.WAITING)
    status = models.CharField(max_length=8, choices=Status.choices, default=Status.OPEN)
    awaits_test = models.BooleanField(default=False)

    class Meta:
        indexes = [
            models.Index(fields=["state", "backlog", "id"], name="case_queue"),
            models.Index(fields=["status", "priority", "-id"], name="case_worklist"),
            models.Index(fields=["status", "outcome"], name="case_outcomes"),
            models.Index(fields=["priority", "-id"], condition=Q(awaits_test=True), name="case_untested"),
            models.Index(fields=["received_at", "outcome"], name="case_arrivals"),
        ]

    def get_absolute_url(self) -> str:
        return reverse("case", args=[self.pk])

    @property
    def title(self) -> str:
        """The patient's name as people write it, or else whatever names this case."""
        parts = filter(None, self.patient_name.strip("=").partition("=")[0].split("^"))
        family, given = next(parts, ""), " ".join(parts)
        return ", ".join(filter(None, [family, given])) or self.patient_id or self.file_name

    @property
    def folder(self) -> Path:
        """Holds every file of this case. It is backed up and deleted with the row."""
        return Path(settings.DATA_DIR, "cases", self.uuid.hex[:2], self.uuid.hex)

    @property
    def original(self) -> Path:
        return self.folder / "original"

    @property
    def preview(self) -> Path:
        return self.folder / "preview.jpg"


class Result(models.Model):
    """The bulky half of a case. `record` is `Reading.to_record()`, and is empty until the film has been read."""

    case = models.OneToOneField(Case, models.CASCADE, primary_key=True, related_name="result")
    record = Document(default=dict)
    model_file = models.CharField(max_length=80, blank=True)
    facts = Document(default=dict)
    """Fields of `clinical.Patient` that a person or the health record supplied."""
    framing = Document(default=dict)
    """How a photo was turned and cropped."""
    edits = Document(default=dict)
    """For each section that a clinician rewrote: their text, and the standard text at that time."""
    wording = Document(default=dict)
    """The report's sections as its writer worded them, kept because a language model is slow."""


class ReportVersion(models.Model):
    """A signed report, an amendment or a retraction. It never changes."""

    class Action(models.TextChoices):
        SIGNED = "signed"
        AMENDED = "amended"
        RETRACTED = "retracted"

    case = models.ForeignKey(Case, models.CASCADE, related_name="reports")
    number = models.PositiveIntegerField()
    action = models.CharField(max_length=10, choices=Action.choices)
    signer = models.CharField(max_length=150)
    signed_at = models.DateTimeField(default=timezone.now)
    reason = models.TextField(blank=True)
    record = Document()
    """The reading as it was signed, with the clinician's overrules."""
    sections = Document()
    """Each section's text, by its key."""
    author = models.CharField(max_length=400)
    language = models.CharField(max_length=16)
    details = Document(default=dict)
    """The lines that the workstation added to the report's head."""
    pdf = models.BinaryField()

    class Meta:
        ordering = ["-number"]
        constraints = [models.UniqueConstraint(fields=["case", "number"], name="one_report_per_number")]

    def save(self, *args: Any, **kwargs: Any) -> None:
        if not self._state.adding:
            raise TypeError("A signed report cannot be changed.")
        super().save(*args, **kwargs)


class Confirmation(models.Model):
    """What a test showed about one finding."""

    case = models.ForeignKey(Case, models.CASCADE, related_name="confirmations")
    finding = models.CharField(max_length=80)
    present = models.BooleanField()
    method = models.CharField(max_length=150)
    recorded_by = models.CharField(max_length=150)
    recorded_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["case", "finding"], name="one_confirmation_per_finding")]


class ChatTurn(models.Model):
    """A question about a case, and its answer."""

    case = models.ForeignKey(Case, models.CASCADE, related_name="chat")
    asked_by = models.CharField(max_length=150)
    asked_at = models.DateTimeField(default=timezone.now)
    question = models.TextField()
    answer = models.TextField()

    class Meta:
        ordering = ["id"]


class Consultant(models.Model):
    class Ages(models.TextChoices):
        ALL = "all", "Adults and children"
        ADULTS = "adults"
        CHILDREN = "children"

    name = models.CharField(max_length=150)
    specialty = models.CharField(max_length=150)
    ages = models.CharField("sees", max_length=10, choices=Ages.choices, default=Ages.ALL)
    organisation = models.CharField(max_length=150, blank=True)
    place = models.CharField(max_length=150, blank=True)
    phone = models.CharField(max_length=60, blank=True)
    email = models.EmailField(blank=True)
    available = models.BooleanField("takes referrals", default=True)
    wait_days = models.PositiveSmallIntegerField("usual wait in days", null=True, blank=True)

    class Meta:
        ordering = ["name"]


class AuditEvent(models.Model):
    """Who saw or changed what. It names cases by number and holds no patient data, so it outlasts a deletion."""

    at = models.DateTimeField(default=timezone.now)
    username = models.CharField(max_length=150)
    action = models.CharField(max_length=80)
    case_number = models.BigIntegerField(null=True, db_index=True)
    detail = models.CharField(max_length=255, blank=True)

    class Meta:
        indexes = [models.Index(fields=["username", "at"], name="audit_by_user")]
