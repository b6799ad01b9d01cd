"""Which lines of a block were read before, under any file name.

Two identical lines are two requests, so one known line proves nothing. Lines are repeats when they
are all of a known block, when all of the new block is known, or when many in a row are known.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl

MIN_RUN = 10


def line_keys(hashes: pl.Series) -> pl.Series:
    """Tell identical lines apart by adding how many came before."""
    values = hashes.to_numpy()
    # A stable sort of all lines would take several times as long as putting only the twins in order.
    order = np.argsort(values)
    ordered, place = values[order], np.arange(len(values))
    again = np.append(False, ordered[1:] == ordered[:-1])
    twins = np.flatnonzero(again | np.roll(again, -1))
    rows = order[twins]
    rows = rows[np.lexsort((rows, ordered[twins]))]
    keys = values.copy()
    keys[rows] += (twins - np.maximum.accumulate(np.where(again, 0, place))[twins]).astype(np.uint64)
    return pl.Series(hashes.name, keys)


def repeated(keys: pl.Series, known: Sequence[pl.Series], *, open_end: bool) -> pl.Series:
    """Mark the repeats among `keys`. With `open_end`, the last line may be cut short."""
    whole = np.zeros(len(keys), dtype=bool)
    hits = whole.copy()
    for block in known:
        hit = keys.is_in(block.implode()).to_numpy()
        hits |= hit
        if hit.sum() >= len(block):
            whole |= hit
    # A copy of a growing file may end in the middle of a line that is known in full.
    follows_known = open_end and len(keys) > 1 and hits[-MIN_RUN - 1 : -1].all()
    if follows_known and all(block[-1] != keys[-2] for block in known):
        hits[-1] = True
    if hits.all() and (len(keys) > 1 or any(block[0] == keys[0] for block in known)):
        return pl.Series(hits)
    runs = pl.Series(hits).rle_id().to_numpy()
    return pl.Series(whole | (hits & (np.bincount(runs)[runs] >= MIN_RUN)))
