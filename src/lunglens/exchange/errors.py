"""Why an exchange with another system failed. Messages hold no patient data, so they are safe to log and to show."""

from lunglens.findings import LungLensError


class ExchangeError(LungLensError):
    """One request was refused. The next may succeed."""


class UnreachableError(ExchangeError):
    """The other system cannot be used at all for now, whatever is asked of it."""
