"""Everything that this package can say about a patient, for translators."""

from lunglens.clinical import fields, record
from lunglens.clinical.rulebook import Level, rulebook
from lunglens.clinical.severity import SCORE_RANGE
from lunglens.clinical.signs import DangerSign


def wording() -> tuple[str, ...]:
    """Each sentence with its `{slots}`, and each term that can fill one. The titles of sources are left out."""
    book = rulebook()
    rules = [*book.essentials, *book.severity, *(rule for rules in book.guidance.values() for rule in rules)]
    texts = [
        *(rule.text for rule in rules),
        *book.sentences.values(),
        *(scale.name for scale in book.scales),
        book.notice,
        SCORE_RANGE,
        *record.SENTENCES,
        *record.SOURCES,
        *fields.FIELD_LABELS.values(),
        *fields.SPANS,
        *fields.TERMS,
        *Level,
        *DangerSign,
    ]
    return tuple(dict.fromkeys(str(text) for text in texts if text))
