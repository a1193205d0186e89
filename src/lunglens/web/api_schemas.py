"""What the REST API takes and gives."""

from datetime import date, datetime
from typing import Any, Literal

from ninja import Field, Schema
from pydantic import BaseModel, ConfigDict, create_model

from lunglens.clinical import MAX_NOTES
from lunglens.clinical.fields import INPUTS
from lunglens.findings import Call, Outcome
from lunglens.web.reports import MAX_REASON

_typed: dict[str, Any] = {
    name: (str | None, Field(None, max_length=MAX_NOTES if name == "notes" else 400)) for name in sorted(INPUTS)
}
PatientFields: Any = create_model("PatientFields", __base__=Schema, **_typed)
"""Facts about the patient, as people type them."""


class Problem(Schema):
    detail: str | list[dict[str, Any]]


class ReasonOut(Schema):
    code: str
    message: str


class FindingOut(Schema):
    probability: float | None
    call: Call


class CaseOut(BaseModel):
    """A line of the worklist."""

    id: int
    file: str
    state: Literal["queued", "reading", "done"]
    status: Literal["open", "signed", "closed"]
    revision: int
    received_at: datetime
    patient_id: str
    patient_name: str
    accession: str
    outcome: Outcome | None = Field(description="Null until `state` is `done`.")
    summary: str


class ReadingOut(CaseOut):
    """Once `state` is `done`, this also holds every field of a `lunglens read --json` line."""

    model_config = ConfigDict(extra="allow")

    reason: ReasonOut | None = None
    findings: dict[str, FindingOut] | None = None
    severity: dict[str, Any] | None = None
    next_action: str | None = None
    subtypes: dict[str, FindingOut] | None = None
    localisation: dict[str, Any] | None = None
    notes: list[str] | None = None
    patient: dict[str, Any] | None = None
    conflicts: list[str] | None = None
    modality_weights: dict[str, float] | None = None
    model: dict[str, str] | None = None


class Listing(Schema):
    view: Literal["open", "urgent", "flagged", "unread", "untested", "signed", "all"] = "all"
    search: str = Field("", max_length=200)
    finding: str = Field("", max_length=80)
    outcome: Outcome | None = None
    since: date | None = None
    until: date | None = None
    limit: int = Field(50, ge=1, le=500)
    offset: int = Field(0, ge=0, le=10**9)


class CasesOut(Schema):
    items: list[CaseOut]
    has_more: bool


class BatchOut(Schema):
    items: list[CaseOut]
    problems: list[str] = Field(description="One line for each image that was not accepted.")


class VersionOut(Schema):
    number: int
    action: Literal["signed", "amended", "retracted"]
    signer: str
    signed_at: datetime
    reason: str


class ReportOut(Schema):
    status: str
    revision: int
    text: str
    patient_text: str
    sections: dict[str, str]
    author: str
    versions: list[VersionOut]


class EditIn(Schema):
    sections: dict[str, str]


class SignIn(Schema):
    revision: int = Field(description="The revision that the signer has read.")
    reason: str = Field("", max_length=MAX_REASON, description="Needed for an amendment.")


class RetractIn(Schema):
    reason: str = Field(max_length=MAX_REASON)


class CallIn(Schema):
    finding: str = Field(max_length=80)
    call: Call | None = Field(description="Null gives the model's call back.")


class ConfirmationIn(Schema):
    finding: str = Field(max_length=80)
    present: bool | None = Field(description="Null withdraws the result.")
    method: str = Field("", max_length=150, pattern=r"^[^\x00]*$")


class QuestionIn(Schema):
    question: str


class TurnOut(Schema):
    question: str
    answer: str
    asked_by: str
    asked_at: datetime
