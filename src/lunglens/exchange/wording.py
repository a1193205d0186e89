"""What every form of a result says first."""

from lunglens.findings import Outcome
from lunglens.model import Assessment
from lunglens.reading import Reading
from lunglens.reading.wording import NOT_EXCLUDED
from lunglens.reporting import Report, Status

_STATUSES = {
    Status.PRELIMINARY: "Preliminary result by LungLens, not yet signed by a clinician.",
    Status.FINAL: "Signed report. It replaces the preliminary result.",
    Status.AMENDED: "Amended report. It replaces every earlier one.",
    Status.RETRACTED: "RETRACTED. Do not act on any earlier LungLens result for this film.",
}


def notice(reading: Reading, report: Report) -> list[str]:
    """The result in a few sentences, the most important first."""
    status = f"{_STATUSES[report.status]} {report.remark}".strip()
    if report.status is Status.RETRACTED:
        return [status]
    if report.signature:
        # The headline follows the calls alone, and the clinician may have written something else.
        return [report.section("conclusion"), status]
    if reading.reason:
        caution = reading.reason.message
    else:
        caution = NOT_EXCLUDED if reading.outcome is Outcome.NO_FINDINGS else ""
    return [line for line in (report.headline, caution, report.alert, status) if line]


def findings_of(reading: Reading) -> dict[str, Assessment]:
    return {**reading.findings, **reading.subtypes}


def is_located(assessment: Assessment) -> bool:
    """A finding that only the clinician has called has no map."""
    return assessment.call.flagged and assessment.probability is not None
