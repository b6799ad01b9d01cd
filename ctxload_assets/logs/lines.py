"""Parsed lines, with the columns that the ledger looks at as arrays.

A call into Polars costs as much as parsing tens of lines, which tells when a file has only a few hundred.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ctxload_assets.arrays import Mask
from ctxload_assets.logs.reader import COMMENTS, REASON, REJECTED
from ctxload_assets.logs.repeats import Keys
from ctxload_assets.times import DAY_MS

_REASONS = REASON.categories.to_list()
_REQUEST = len(_REASONS)
_IS_REJECTED = np.isin([*_REASONS, ""], REJECTED)


@dataclass(frozen=True)
class Lines:
    """`outcomes` has the place of each line's reason among all reasons, or the next number for a request."""

    rows: pl.DataFrame
    keys: Keys
    times: NDArray[np.int64]
    outcomes: NDArray[np.uint8]

    @classmethod
    def of(cls, rows: pl.DataFrame) -> Self:
        outcomes = rows["reason"].to_physical().fill_null(_REQUEST)
        return cls(rows, rows["line"].to_numpy(), rows["time"].fill_null(0).to_numpy(), outcomes.to_numpy())

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, part: slice | Mask) -> "Lines":
        rows = self.rows[part] if isinstance(part, slice) else self.rows.filter(part)
        return Lines(rows, self.keys[part], self.times[part], self.outcomes[part])

    @cached_property
    def is_request(self) -> Mask:
        is_request: Mask = self.outcomes == _REQUEST
        return is_request

    @cached_property
    def is_rejected(self) -> Mask:
        return _IS_REJECTED[self.outcomes]

    @cached_property
    def reasons(self) -> dict[str, int]:
        """The number of lines that are no request, by reason."""
        counts = np.bincount(self.outcomes).tolist()
        return {reason: count for reason, count in zip(_REASONS, counts, strict=False) if count}

    @property
    def failed(self) -> int:
        return int(np.count_nonzero(self.is_rejected))

    @property
    def judged(self) -> int:
        """The number of lines but for blanks and comments."""
        return len(self) - sum(self.reasons.get(reason, 0) for reason in COMMENTS)

    @cached_property
    def days(self) -> list[list[int]]:
        """Per UTC day: the first time, the last time and the number of requests."""
        ms = np.sort(self.times[self.is_request])
        days = np.split(ms, np.flatnonzero(np.diff(ms // DAY_MS)) + 1)
        return [[int(day[0]), int(day[-1]), len(day)] for day in days if len(day)]
