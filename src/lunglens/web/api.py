"""The REST API. It takes tokens only, so that no other site's page can use a login's cookie on it."""

from importlib.metadata import version
from typing import Any

from django.core.exceptions import BadRequest, PermissionDenied, SuspiciousOperation
from django.http import HttpRequest, HttpResponse
from django.http.multipartparser import MultiPartParserError
from django.shortcuts import get_object_or_404
from ninja import Body, File, Form, NinjaAPI, Query, Status, UploadedFile
from ninja.openapi.docs import Swagger
from ninja.security import HttpBearer

from lunglens.findings import LungLensError
from lunglens.web import accounts, audit, cases, chat, films, queue, reports, uploads, worklist
from lunglens.web import api_schemas as schemas
from lunglens.web.access import user_of
from lunglens.web.middleware import POLICY
from lunglens.web.models import Case, ChatTurn, Role, User
from lunglens.web.views.downloads import pdf_response
from lunglens.web.views.pictures import seen_case

_PROBLEMS = {frozenset({400, 401, 403, 404, 409, 413, 422, 429, 507}): schemas.Problem}


class TokenAuth(HttpBearer):
    def authenticate(self, request: HttpRequest, token: str) -> User | None:
        user = accounts.user_for_token(token)
        if user is not None:
            request.user = user
        return user


class LocalDocs(Swagger):
    def render_page(self, request: HttpRequest, api: NinjaAPI, **kwargs: Any) -> HttpResponse:
        response = super().render_page(request, api, **kwargs)
        response["Content-Security-Policy"] = f"{POLICY}; style-src 'self' 'unsafe-inline'"
        return response


api = NinjaAPI(
    title="LungLens",
    version=version("lunglens"),
    description="Make a token on your account page, and send it as `Authorization: Bearer TOKEN`.",
    urls_namespace="api",
    auth=TokenAuth(),
    docs=LocalDocs(settings={"validatorUrl": None}),
)


@api.exception_handler(LungLensError)
def _explain(request: HttpRequest, error: Any) -> HttpResponse:
    response = api.create_response(request, {"detail": str(error)}, status=getattr(error, "status", 400))
    if isinstance(error, uploads.TooFast):
        response["Retry-After"] = error.seconds
    return response


@api.exception_handler(PermissionDenied)
def _forbid(request: HttpRequest, error: Any) -> HttpResponse:
    return api.create_response(request, {"detail": str(error)}, status=403)


@api.exception_handler(BadRequest)
@api.exception_handler(MultiPartParserError)
@api.exception_handler(SuspiciousOperation)
def _malformed(request: HttpRequest, error: Any) -> HttpResponse:
    return api.create_response(
        request, {"detail": f"The request is malformed or too large. {uploads.LIMIT}"}, status=400
    )


def _answers(schema: Any, *codes: int) -> dict[Any, Any]:
    return dict.fromkeys(codes or [200], schema) | _PROBLEMS


def _file_of(media_type: str) -> dict[str, Any]:
    content = {media_type: {"schema": {"type": "string", "format": "binary"}}}
    return {"response": _answers(None), "openapi_extra": {"responses": {200: {"content": content}}}}


def _line(case: Case) -> dict[str, Any]:
    is_read = case.state == Case.State.DONE
    plain = ("id", "state", "status", "revision", "received_at", "patient_id", "patient_name", "accession")
    result = {"outcome": case.outcome if is_read else None, "summary": case.summary if is_read else ""}
    return {name: getattr(case, name) for name in plain} | {"file": case.file_name} | result


def _reading(case: Case) -> dict[str, Any]:
    return _line(case) | (cases.reading_of(case).to_dict() if case.state == Case.State.DONE else {})


def _report(case: Case) -> dict[str, Any]:
    report = reports.current(case)
    return {name: getattr(report, name) for name in ("status", "text", "patient_text", "author")} | {
        "revision": case.revision,
        "sections": {section.key: section.text for section in report.sections},
        "versions": list(case.reports.defer("pdf", "record")),
    }


@api.post("/readings", response=_answers(schemas.ReadingOut, 200, 201, 202), tags=["Readings"])
def read_an_image(
    request: HttpRequest,
    file: File[UploadedFile],
    patient: Form[schemas.PatientFields],
    wait: float = Query(30, ge=0, le=60),  # type: ignore[type-arg]
) -> Status[dict[str, Any]]:
    """Gives 201 with a new reading, 200 if it was sent before, or 202 if it is not ready after `wait` seconds."""
    user = user_of(request, Role.RADIOGRAPHER)
    # `patient` documents the fields. It drops unknown ones, and a misspelt vital sign must be refused.
    accepted = uploads.receive_one(user, file, "api", cases.plain_facts(request.POST.dict()))
    queue.wait_for(accepted.case, wait)
    audit.saw(user, "the case", accepted.case)
    code = 202 if accepted.case.state != Case.State.DONE else 201 if accepted.created else 200
    return Status(code, _reading(accepted.case))


@api.post("/batches", response=_answers(schemas.BatchOut, 202), tags=["Readings"])
def queue_many_images(request: HttpRequest, files: File[list[UploadedFile]]) -> Status[dict[str, Any]]:
    """Takes images and zips, and answers once all are safe on disk."""
    receipt = uploads.receive(user_of(request, Role.RADIOGRAPHER), [(file.name or "", file) for file in files], "api")
    return Status(202, {"items": [_line(one.case) for one in receipt.accepted], "problems": receipt.problems})


@api.get("/readings", response=_answers(schemas.CasesOut), tags=["Readings"])
def list_readings(request: HttpRequest, asked: Query[schemas.Listing]) -> dict[str, Any]:
    audit.saw(user_of(request), "the worklist")
    chosen = worklist.select(**asked.model_dump(exclude={"limit", "offset"}, exclude_none=True))
    found = list(chosen[asked.offset : asked.offset + asked.limit + 1])
    return {"items": [_line(case) for case in found[: asked.limit]], "has_more": len(found) > asked.limit}


@api.get("/readings/{int:number}", response=_answers(schemas.ReadingOut), tags=["Readings"])
def get_a_reading(request: HttpRequest, number: int) -> dict[str, Any]:
    return _reading(seen_case(request, number))


@api.patch("/readings/{int:number}/patient", response=_answers(schemas.ReadingOut), tags=["Readings"])
def update_the_patient(
    request: HttpRequest, number: int, facts: Body[dict[str, str | bool | float | list[str] | None]]
) -> dict[str, Any]:
    """Merges facts, such as `{"spo2": 91}`, and grades the case again. Null removes a fact."""
    user, case = user_of(request, Role.RADIOGRAPHER), seen_case(request, number)
    cases.update_facts(case, facts, user)
    return _reading(case)


@api.post("/readings/{int:number}/calls", response=_answers(schemas.ReadingOut), tags=["Readings"])
def overrule_a_call(request: HttpRequest, number: int, asked: schemas.CallIn) -> dict[str, Any]:
    user, case = user_of(request, Role.CLINICIAN), seen_case(request, number)
    cases.overrule(case, asked.finding, asked.call, user)
    return _reading(case)


@api.post("/readings/{int:number}/confirmations", response=_answers(None, 204), tags=["Readings"])
def record_a_test(request: HttpRequest, number: int, asked: schemas.ConfirmationIn) -> Status[None]:
    user = user_of(request, Role.CLINICIAN)
    cases.record_test(get_object_or_404(Case, pk=number), asked.finding, asked.present, asked.method, user)
    return Status(204, None)


@api.get("/readings/{int:number}/overlay.png", tags=["Readings"], **_file_of("image/png"))
def get_the_overlay(request: HttpRequest, number: int, finding: str | None = None) -> HttpResponse:
    """The film with the heat map of a finding, by default the leading one."""
    case = seen_case(request, number)
    return HttpResponse(films.png(cases.with_preview(case, cases.reading_of(case)).overlay(finding)), "image/png")


@api.get("/readings/{int:number}/report", response=_answers(schemas.ReportOut), tags=["Reports"])
def get_the_report(request: HttpRequest, number: int) -> dict[str, Any]:
    """The signed report, or else the draft."""
    case = seen_case(request, number, "the report")
    reports.word(case)
    return _report(case)


@api.get("/readings/{int:number}/report.pdf", tags=["Reports"], **_file_of("application/pdf"))
def get_the_report_as_pdf(request: HttpRequest, number: int, version: int | None = None) -> HttpResponse:
    return pdf_response(reports.pdf_of(seen_case(request, number, "the report"), version), f"report-{number}")


@api.patch("/readings/{int:number}/report", response=_answers(schemas.ReportOut), tags=["Reports"])
def edit_the_report(request: HttpRequest, number: int, asked: schemas.EditIn) -> dict[str, Any]:
    user, case = user_of(request, Role.CLINICIAN), seen_case(request, number, "the report")
    reports.edit(case, asked.sections, user)
    return _report(case)


@api.post("/readings/{int:number}/report/sign", response=_answers(schemas.ReportOut), tags=["Reports"])
def sign_the_report(request: HttpRequest, number: int, asked: schemas.SignIn) -> dict[str, Any]:
    user, case = user_of(request, Role.CLINICIAN), seen_case(request, number, "the report")
    reports.sign(case, user, asked.revision, asked.reason)
    return _report(case)


@api.post("/readings/{int:number}/report/amend", response=_answers(schemas.ReportOut), tags=["Reports"])
def begin_an_amendment(request: HttpRequest, number: int) -> dict[str, Any]:
    """Opens a signed case for changes. The signed version stands until the amendment is signed."""
    user, case = user_of(request, Role.CLINICIAN), seen_case(request, number, "the report")
    reports.begin_amendment(case, user)
    return _report(case)


@api.post("/readings/{int:number}/report/retract", response=_answers(schemas.ReportOut), tags=["Reports"])
def retract_the_report(request: HttpRequest, number: int, asked: schemas.RetractIn) -> dict[str, Any]:
    user, case = user_of(request, Role.CLINICIAN), seen_case(request, number, "the report")
    reports.retract(case, user, asked.reason)
    return _report(case)


@api.post("/readings/{int:number}/chat", response=_answers(schemas.TurnOut), tags=["Chat"])
def ask_a_question(request: HttpRequest, number: int, asked: schemas.QuestionIn) -> ChatTurn:
    return chat.ask(seen_case(request, number), asked.question, user_of(request))


@api.get("/readings/{int:number}/chat", response=_answers(list[schemas.TurnOut]), tags=["Chat"])
def get_the_chat(request: HttpRequest, number: int) -> list[ChatTurn]:
    return list(seen_case(request, number).chat.all())
