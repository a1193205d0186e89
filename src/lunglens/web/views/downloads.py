"""Responses that are files. Their names hold case numbers and dates, never what a user typed."""

from collections.abc import Iterator

from django.http import HttpResponse, StreamingHttpResponse
from django.utils import timezone


def pdf_response(data: bytes, name: str) -> HttpResponse:
    return HttpResponse(data, "application/pdf", headers={"Content-Disposition": f'inline; filename="{name}.pdf"'})


def dated(stem: str, suffix: str) -> str:
    return f"lunglens-{stem}-{timezone.localdate()}.{suffix}"


def attachment(chunks: Iterator[bytes] | Iterator[str], content_type: str, name: str) -> StreamingHttpResponse:
    return StreamingHttpResponse(
        chunks, content_type, headers={"Content-Disposition": f'attachment; filename="{name}"'}
    )
