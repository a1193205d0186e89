"""Recognising a film again after it was resized, recompressed, mirrored or cropped.

All chest films look alike, so an ordinary perceptual hash either misses crops or pairs strangers. Here a short code
that crops barely change (`codes`) finds a few candidates for each film (`neighbours`), and each candidate is then
aligned with the film and compared in its fine detail (`alignment`).
"""

from lunglens.datasets.likeness.search import Likeness, connect, find_likeness
from lunglens.datasets.likeness.signatures import Signatures, recognise, sign
from lunglens.datasets.likeness.thumbnails import SIDE, Thumbnails

__all__ = ["SIDE", "Likeness", "Signatures", "Thumbnails", "connect", "find_likeness", "recognise", "sign"]
