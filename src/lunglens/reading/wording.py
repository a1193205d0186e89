"""Every sentence that a reading adds. Each is whole, with named slots, so that a report can translate it."""

from lunglens.findings import Call, Outcome

HEADLINES = {
    Outcome.FINDINGS: "Findings",
    Outcome.UNCERTAIN: "Uncertain",
    Outcome.NO_FINDINGS: "No findings",
    Outcome.NOT_ANALYSED: "Not analysed",
    Outcome.FAILED: "Failed",
}

REFUSALS = {
    "lateral": "This looks like a side view of the chest. Only frontal films can be read.",
    "not_chest": "This does not look like a frontal chest radiograph.",
    "orientation": "The film looks turned or negative, and could not be put right with confidence.",
}
LATERAL_TAG = "The file is tagged as a side view. Only frontal films can be read."
WRONG_MODALITY = "The file is tagged as modality {modality}, which is not a chest radiograph."
UNEXPECTED = "The image could not be read because of an unexpected {error}."

NEGATIVE_FILM = "The image is a negative, and was inverted for reading."
TURNED_FILM = "The image is not upright, and was turned {degrees} degrees anticlockwise for reading."
ODD_BODY_PART = "The file's tag names another body part, but the image shows a chest. Check that it is the right study."
SHRUNKEN_LUNG = {
    "right": "Little aerated lung is outlined on the right. Look for collapse, effusion or dense consolidation.",
    "left": "Little aerated lung is outlined on the left. Look for collapse, effusion or dense consolidation.",
}
NO_TABLE_ROW = "No row of the patient table matches this image."

NOT_EXCLUDED = "A pneumothorax, a small nodule, and tuberculosis in a child or with HIV are not excluded."
NOT_READ = "The film was not read."
SET_BY_CLINICIAN = "Set by the clinician."
RAISED = "Raised to match another finding."
VIRAL_TEST_DECIDES = "A film neither confirms nor excludes COVID-19."
THRESHOLD = {
    Call.POSITIVE: "It is called positive from {threshold}%.",
    Call.UNCERTAIN: "It is flagged from {threshold}%, so that few cases are missed.",
    Call.NEGATIVE: "It is flagged only from {threshold}%.",
}
THRESHOLD_AND_PREVALENCE = {
    Call.POSITIVE: "It is called positive from {threshold}%; the probability assumes that {share}% of films show it.",
    Call.NEGATIVE: "It is flagged only from {threshold}%; the probability assumes that {share}% of films show it.",
}


def whole_percent(share: float) -> str:
    """Never 0 or 100, which would claim a certainty that no model has."""
    return "<1" if share < 0.01 else ">99" if share > 0.99 else f"{share * 100:.0f}"


def templates() -> tuple[str, ...]:
    """The templates of every reason and note that starts in this package."""
    reasons = (*REFUSALS.values(), LATERAL_TAG, WRONG_MODALITY, UNEXPECTED)
    notes = (NEGATIVE_FILM, TURNED_FILM, ODD_BODY_PART, *SHRUNKEN_LUNG.values(), NO_TABLE_ROW)
    thresholds = (*THRESHOLD.values(), *THRESHOLD_AND_PREVALENCE.values())
    return (*reasons, *notes, *thresholds, NOT_READ, SET_BY_CLINICIAN, RAISED, VIRAL_TEST_DECIDES)
