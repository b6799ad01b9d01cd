"""Unbroken stretches of a series."""

import numpy as np
from numpy.typing import NDArray


def stretches(marks: NDArray[np.bool_]) -> NDArray[np.intp]:
    """One row per stretch of true marks: its first index, and the index after its last."""
    return np.flatnonzero(np.diff(np.concatenate([[False], marks, [False]]))).reshape(-1, 2)
