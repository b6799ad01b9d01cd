"""Names for numpy's array types, and three operations on arrays that numpy lacks."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Rows = NDArray[np.intp]
Mask = NDArray[np.bool_]


def ranges(starts: Rows, lengths: Rows) -> Rows:
    """
    >>> ranges(np.array([7, 2]), np.array([2, 3])).tolist()
    [7, 8, 2, 3, 4]
    """
    rows: Rows = np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)
    rows += np.arange(len(rows))
    return rows


def stretches(marks: Mask) -> Rows:
    """One row per stretch of true marks: its first index, and the index after its last."""
    return np.flatnonzero(np.diff(np.concatenate([[False], marks, [False]]))).reshape(-1, 2)


def divide(above: Floats, below: Floats, otherwise: float | Floats = 0.0) -> Floats:
    """`above / below`, and `otherwise` where `below` is not positive."""
    usable = below > 0
    return np.where(usable, above / np.where(usable, below, 1.0), otherwise)
