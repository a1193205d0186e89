"""Finding the copies within one stack of thumbnails."""

from dataclasses import dataclass
from hashlib import blake2b

import numpy as np

from lunglens.datasets.likeness.alignment import compare_films
from lunglens.datasets.likeness.codes import encode, learn_projection
from lunglens.datasets.likeness.neighbours import candidates
from lunglens.datasets.likeness.thumbnails import Floats, Indices, Thumbnails, in_batches, mirror

COPY = 0.96
"""Copies correlate above this. Two films of one patient very rarely do."""

SAME_CHEST = 0.87
"""Films of different people stay below this."""

_CANDIDATES = 3


@dataclass(frozen=True, eq=False)
class Likeness:
    """`groups` gives each film the position of the first copy of it, which is its own if there is none.

    `lookalikes` holds pairs that are no plain copies, but whose ribs and vessels agree as only one person's do.
    """

    groups: Indices
    lookalikes: Indices


def find_likeness(thumbnails: Thumbnails) -> Likeness:
    """Time and memory grow in step with the number of films. A blank thumbnail matches nothing."""
    groups = _identical(thumbnails)
    films = np.flatnonzero((groups == np.arange(len(groups))) & thumbnails.any((1, 2)))
    lookalikes = [np.empty((0, 2), np.intp)]
    if len(films) < 2:
        return Likeness(groups, lookalikes[0])
    codes = encode(thumbnails, learn_projection(thumbnails, films))

    def compare(pairs: Indices) -> Floats:
        return compare_films(thumbnails[pairs[:, 0]], mirror(thumbnails[pairs[:, 1]], pairs[:, 2]))

    # Many close copies crowd a farther one out of the candidates, so each group that grew asks again, as one film.
    asking = films
    while len(asking):
        query, match, mirrored = candidates(codes[:, asking], codes[0, films], _CANDIDATES + 1).T
        ends = np.sort([asking[query], films[match]], axis=0)
        pairs = np.unique(np.vstack([ends, mirrored]).T[ends[0] != ends[1]], axis=0)
        scores = in_batches(compare, pairs)
        copies = pairs[scores >= COPY, :2]
        lookalikes.append(pairs[(scores >= SAME_CHEST) & (scores < COPY), :2])
        groups = connect(groups, copies)
        films, asking = np.unique(groups[films]), np.unique(groups[copies])
    alike = np.unique(np.sort(groups[np.concatenate(lookalikes)], axis=1), axis=0)
    return Likeness(groups, alike[alike[:, 0] != alike[:, 1]])


def connect(groups: Indices, pairs: Indices) -> Indices:
    """Merge the groups that each pair of positions links. A group is named by its first position."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    size = len(groups)
    starts, ends = np.concatenate([np.stack([np.arange(size), groups]), pairs.T], 1)
    _, labels = connected_components(coo_array((np.ones(len(starts), bool), (starts, ends)), (size, size)), False)
    return np.asarray(np.unique(labels, return_index=True)[1][labels], np.intp)


def _identical(thumbnails: Thumbnails) -> Indices:
    first: dict[bytes, int] = {}
    return np.array(
        [
            first.setdefault(blake2b(thumbnail.tobytes(), digest_size=16).digest(), position)
            if thumbnail.any()
            else position
            for position, thumbnail in enumerate(thumbnails)
        ],
        np.intp,
    )
