"""Laying the middle of one film over another, and measuring how well ribs, vessels and gas agree.

A window is ((top, bottom), (left, right)), as fractions of a thumbnail.
"""

import numpy as np
from numpy.typing import NDArray

from lunglens.datasets.likeness.thumbnails import Floats, Thumbnails, blur, sampler, spread

_MARGIN = 0.14
"""What lies outside the middle is not compared, because a crop may have removed it."""

_POINTS = 36
_GRID = _POINTS // 2
MARKS = _GRID**2
_SIGMA = 0.6
_SURROUND = 1.2
_NOISE = 1.0
_WORTH_ALIGNING = 0.66
_MIDDLE = np.array([[[_MARGIN, 1 - _MARGIN]] * 2], np.float32)

# Where the middle can lie along one axis, whichever of the two films was cropped.
_SPANS = np.array(
    [
        (_MARGIN + 0.025 * start, 1 - _MARGIN - 0.025 * end)
        for start in range(-4, 5)
        for end in range(-4, 5)
        if start * end >= -4 and abs(start - end) <= 5 and abs(start + end) <= 7
    ],
    np.float32,
)
_SPAN_SAMPLERS = sampler(_SPANS, _POINTS, 0.7)[0][:, ::2]


def detail(thumbnails: Thumbnails) -> Floats:
    """The fine detail of each film's middle."""
    (rows, _), (columns, _) = _samplers(_MIDDLE)
    return _level(_sharpen(rows @ thumbnails.astype(np.float32) @ columns.mT))


def marks(details: Floats) -> NDArray[np.bool_]:
    """For each point of a grid, whether the film is lighter there than round about."""
    return details[:, ::2, ::2].reshape(-1, MARKS) > 0


def compare_marks(marked: NDArray[np.bool_], thumbnails: Thumbnails) -> Floats:
    """For each pair, how well the marks fit the thumbnail: 1 when all do, and 0 when it is clearly another film."""
    windows, rough = _place(marked, thumbnails)
    scores, close = np.zeros(len(marked), np.float32), rough > _WORTH_ALIGNING
    if close.any():
        signs = _signs(marked[close])
        scores[close] = _agreement(signs, _align(signs, thumbnails[close], windows[close]))
    return scores


def compare_films(first: Thumbnails, second: Thumbnails) -> Floats:
    """For each pair, the correlation of their fine detail, or 0 when they are clearly different films."""
    details = detail(first)
    windows, rough = _place(marks(details), second)
    scores, close = np.zeros(len(first), np.float32), rough > _WORTH_ALIGNING
    if close.any():
        wanted, seen = details[close], _align(details[close], second[close], windows[close])
        scores[close] = _dot(wanted, seen) / np.sqrt(_dot(wanted, wanted) * _dot(seen, seen) + 1e-9)
    return scores


def _place(marked: NDArray[np.bool_], thumbnails: Thumbnails) -> tuple[Floats, Floats]:
    """Roughly where each set of marks fits its thumbnail best, and their agreement there."""
    signs = _signs(marked)
    strips = _SPAN_SAMPLERS.reshape(-1, thumbnails.shape[1]) @ _level(_sharpen(thumbnails.astype(np.float32), 1.5))
    strips = strips.reshape(len(signs), len(_SPANS), _GRID, -1)
    # Sampling is separable, so one product scores every vertical span with every horizontal one.
    fits = (signs.mT[:, None] @ strips).reshape(len(signs), len(_SPANS), -1) @ _SPAN_SAMPLERS.reshape(len(_SPANS), -1).T
    down, across = np.divmod(fits.reshape(len(signs), -1).argmax(1), len(_SPANS))
    seen = strips[np.arange(len(signs)), down] @ _SPAN_SAMPLERS[across].mT
    return np.stack([_SPANS[down], _SPANS[across]], 1), _agreement(signs, seen)


def _align(wanted: Floats, thumbnails: Thumbnails, windows: Floats) -> Floats:
    """The thumbnails' detail at the points of `wanted`, after Gauss-Newton steps on the four edges of each window."""
    grey, step, along = thumbnails.astype(np.float32), _POINTS // wanted.shape[1], spread(_POINTS)
    for _ in range(4):
        (rows, row_slopes), (columns, column_slopes) = _samplers(windows)
        strips = rows @ grey
        down, across = row_slopes @ grey @ columns.mT, strips @ column_slopes.mT
        edges = [down * (1 - along[:, None]), down * along[:, None], across * (1 - along), across * along]
        layers = _sharpen(np.stack([strips @ columns.mT, *edges], 1))
        design = (layers / _contrast(layers[:, :1]))[..., ::step, ::step].reshape(len(grey), 5, -1)
        gram = design @ design.mT + np.eye(5, dtype=np.float32) * 1e-2
        fit = np.linalg.solve(gram, design @ wanted.reshape(len(grey), -1, 1))[..., 0]
        moves = np.clip(fit[:, 1:] / np.maximum(fit[:, :1], 0.3), -0.015, 0.015)
        windows = (windows + moves.reshape(-1, 2, 2)).astype(np.float32)
    (rows, _), (columns, _) = _samplers(windows)
    return _level(_sharpen(rows @ grey @ columns.mT))[:, ::step, ::step]


def _samplers(windows: Floats) -> list[tuple[Floats, Floats]]:
    # The smoothing grows with the window, so that a film and its enlarged crop are seen equally sharp.
    return [
        sampler(span, _POINTS, (_SIGMA * np.diff(span) / (1 - 2 * _MARGIN))[..., None])
        for span in windows.swapaxes(0, 1)
    ]


def _sharpen(pictures: Floats, sigma: float = _SURROUND) -> Floats:
    return pictures - blur(pictures, sigma)


def _contrast(details: Floats) -> Floats:
    return np.asarray(np.sqrt(blur(details * details, 2.5) + _NOISE), np.float32)


def _level(details: Floats) -> Floats:
    """Equal contrast everywhere, or the outline of the lungs, which all films share, would outweigh the rest."""
    return details / _contrast(details)


def _signs(marked: NDArray[np.bool_]) -> Floats:
    return marked.reshape(-1, _GRID, _GRID).astype(np.float32) * 2 - 1


def _agreement(signs: Floats, seen: Floats) -> Floats:
    return _dot(signs, seen) / (_dot(np.sign(seen), seen) + 1e-6)


def _dot(first: Floats, second: Floats) -> Floats:
    return np.asarray((first * second).sum((1, 2)), np.float32)
