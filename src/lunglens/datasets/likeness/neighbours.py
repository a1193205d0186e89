"""The nearest codes, by an inverted file: each query meets a fixed number of codes, however many there are."""

import numpy as np

from lunglens.datasets.likeness.codes import unit
from lunglens.datasets.likeness.thumbnails import Floats, Indices

_CELL = 400
_PROBES = 24
_BLOCK = 8192


def candidates(queries: Floats, codes: Floats, count: int) -> Indices:
    """Rows of (query, code, mirrored): for each film in `queries`, as `encode` gives them, its likeliest matches."""
    found, cosines = (np.hstack(np.split(part, 2)) for part in _nearest(np.concatenate(queries), codes, count))
    best = np.argsort(-cosines, axis=1, kind="stable")[:, :count]
    query, rank = np.nonzero(np.isfinite(np.take_along_axis(cosines, best, 1)))
    column = best[query, rank]
    return np.stack([query, found[query, column], column // count], 1)


def _nearest(queries: Floats, codes: Floats, count: int) -> tuple[Indices, Floats]:
    centres = _cluster(codes)
    cell_of = _closest(codes, centres)
    cells = [np.flatnonzero(cell_of == cell) for cell in range(len(centres))]
    blocks = [
        _search(queries[start : start + _BLOCK], codes, centres, cells, count)
        for start in range(0, len(queries), _BLOCK)
    ]
    return np.concatenate([found for found, _ in blocks]), np.concatenate([cosines for _, cosines in blocks])


def _search(
    queries: Floats, codes: Floats, centres: Floats, cells: list[Indices], count: int
) -> tuple[Indices, Floats]:
    probes = min(_PROBES, len(centres))
    probed = np.argpartition(-(queries @ centres.T), probes - 1, axis=1)[:, :probes]
    found = np.zeros((len(queries), probes, count), np.intp)
    cosines = np.full(found.shape, -np.inf, np.float32)
    for cell, members in enumerate(cells):
        asking, slot = np.nonzero(probed == cell)
        similarity = queries[asking] @ codes[members].T
        each = np.arange(len(asking))
        # For so few results, repeated maxima are several times faster than a partition.
        for rank in range(min(count, len(members))):
            best = similarity.argmax(1)
            found[asking, slot, rank], cosines[asking, slot, rank] = members[best], similarity[each, best]
            similarity[each, best] = -np.inf
    flat = cosines.reshape(len(queries), -1)
    order = np.argsort(-flat, axis=1, kind="stable")[:, :count]
    return np.take_along_axis(found.reshape(flat.shape), order, 1), np.take_along_axis(flat, order, 1)


def _cluster(codes: Floats) -> Floats:
    """A few rounds of spherical k-means."""
    centres = codes[np.random.default_rng(0).permutation(len(codes))[: -(-len(codes) // _CELL)]]
    for _ in range(6):
        sums = np.zeros_like(centres)
        np.add.at(sums, _closest(codes, centres), codes)
        centres = unit(sums)
    return centres


def _closest(codes: Floats, centres: Floats) -> Indices:
    return np.concatenate([(codes[at : at + _BLOCK] @ centres.T).argmax(1) for at in range(0, len(codes), _BLOCK)])
