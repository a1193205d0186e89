"""What can go wrong in reports, writers and chat."""

from lunglens.findings import LungLensError


class ReportError(LungLensError):
    """A report cannot be made as asked."""


class WriterError(LungLensError):
    """A language model cannot be found, loaded or reached."""


class ChatError(LungLensError):
    """A question is empty or too long."""
