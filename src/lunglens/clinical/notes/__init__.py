"""Facts from free-text notes in English."""

from lunglens.clinical.notes.reader import Mention, Noted, read_notes

__all__ = ["Mention", "Noted", "read_notes"]
