"""A session as a sparse vector: the square roots of its transition shares, and its length."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ctxload_assets.sessions.sessions import Sessions

# A feature's code is `source * STATES + destination`. `OUTSIDE` is the state before and after a session,
# and as a source with `VISIT` it counts the visits to an endpoint.
STATES = 2048
OUTSIDE, VISIT = STATES - 1, STATES - 2
LENGTH = STATES * STATES - 1
_LENGTH_WEIGHT = 0.3
_VISIT_WEIGHT = 1.0


@dataclass(frozen=True)
class Vectors:
    """One row per session, and one column per entry of `codes`."""

    matrix: sparse.csr_array
    codes: NDArray[np.intp]


def sources(endpoints: NDArray[np.int32], firsts: NDArray[np.intp]) -> NDArray[np.int32]:
    """The state before each step."""
    before = np.roll(endpoints, 1)
    before[firsts] = OUTSIDE
    return before


def vectorize(sessions: Sessions, endpoint_of: NDArray[np.int32], known: NDArray[np.intp]) -> Vectors:
    """The columns are the `known` codes, followed by any that only these sessions have."""
    endpoints = endpoint_of[sessions.steps["target"].to_numpy()]
    firsts, lengths, count = sessions.firsts, sessions.lengths, len(sessions)
    # Each row holds a transition and a visit per step, then the exit and the length.
    bounds = np.append(0, np.cumsum(2 * lengths + 2))
    at = 2 * (np.arange(len(endpoints)) + np.repeat(np.arange(count), lengths))
    codes = np.full(bounds[-1], LENGTH, dtype=np.int32)
    codes[at] = sources(endpoints, firsts) * STATES + endpoints
    codes[at + 1] = VISIT * STATES + endpoints
    codes[bounds[1:] - 2] = endpoints[firsts + lengths - 1] * STATES + OUTSIDE
    shares = np.repeat(1 / (lengths + 1), 2 * lengths + 2)
    shares[at + 1] = np.repeat(_VISIT_WEIGHT / lengths, lengths)
    shares[bounds[1:] - 1] = np.square(_LENGTH_WEIGHT * np.log(lengths))

    unknown = np.zeros(STATES * STATES, dtype=bool)
    unknown[codes] = True
    unknown[known] = False
    all_codes = np.append(known, np.flatnonzero(unknown))
    column = np.zeros(STATES * STATES, dtype=np.int32)
    column[all_codes] = np.arange(len(all_codes))
    matrix = sparse.csr_array((shares, column[codes], bounds.astype(np.int32)), (count, len(all_codes)))
    matrix.sum_duplicates()
    np.sqrt(matrix.data, out=matrix.data)
    return Vectors(matrix, all_codes)
