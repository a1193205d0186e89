"""The report, the language models that may word it, the check on their words, and chat."""

from lunglens.reporting.catalogue import languages
from lunglens.reporting.chat import MAX_QUESTION, SUGGESTED_QUESTIONS, Answer, Chat
from lunglens.reporting.document import Document, Section, Signature, Status
from lunglens.reporting.errors import ChatError, ReportError, WriterError
from lunglens.reporting.fact_check import FactCheck, Verdict
from lunglens.reporting.reports import Report, report
from lunglens.reporting.writers import Writer, get_writer

__all__ = [
    "MAX_QUESTION",
    "SUGGESTED_QUESTIONS",
    "Answer",
    "Chat",
    "ChatError",
    "Document",
    "FactCheck",
    "Report",
    "ReportError",
    "Section",
    "Signature",
    "Status",
    "Verdict",
    "Writer",
    "WriterError",
    "get_writer",
    "languages",
    "report",
]
