"""Connected parts of a small mask."""

import numpy as np
from numpy.typing import NDArray


def patches_of(mask: NDArray[np.bool_]) -> list[NDArray[np.bool_]]:
    """One mask for each part. Flooding one big integer, a bit per cell, spares the import of SciPy."""
    rows, columns = mask.shape
    # A blank column stops the flood from wrapping round into the next row.
    stride = columns + 1
    padded = np.zeros((rows, stride), bool)
    padded[:, :columns] = mask
    packed = np.packbits(padded, bitorder="little")
    remaining = int.from_bytes(packed.tobytes(), "little")
    patches = []
    while remaining:
        patch, grown = 0, remaining & -remaining
        while grown != patch:
            patch = grown
            grown = (patch | patch << 1 | patch >> 1 | patch << stride | patch >> stride) & remaining
        remaining ^= patch
        bits = np.frombuffer(patch.to_bytes(len(packed), "little"), np.uint8)
        cells = np.unpackbits(bits, count=padded.size, bitorder="little")
        patches.append(cells.reshape(padded.shape)[:, :columns].astype(bool))
    return patches
