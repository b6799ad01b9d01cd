"""Which lines of a block were read before, under any file name.

Two identical lines are two requests, so one known line proves nothing. Lines are repeats when they
are all of a known block, when all of the new block is known, when many in a row are known, or when
one block ends with the requests that the other begins with.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ctxload_assets.arrays import Mask

MIN_RUN = 10
Keys = NDArray[np.uint64]


def line_keys(hashes: Keys) -> Keys:
    """Tell identical lines apart by adding how many came before."""
    # A stable sort of all lines would take several times as long as putting only the twins in order.
    order = np.argsort(hashes)
    ordered = hashes[order]
    again = np.append(False, ordered[1:] == ordered[:-1])
    if not again.any():
        return hashes
    twins = np.flatnonzero(again | np.roll(again, -1))
    rows = order[twins]
    rows = rows[np.lexsort((rows, ordered[twins]))]
    first_twin = np.maximum.accumulate(np.where(again, 0, np.arange(len(hashes))))[twins]
    keys = hashes.copy()
    keys[rows] += (twins - first_twin).astype(np.uint64)
    return keys


def repeated(keys: pl.Series, known: Sequence[pl.Series], is_request: Mask, *, open_end: bool) -> Mask:
    """Mark the repeats among `keys`. With `open_end`, the last line may be cut short."""
    hits: Mask = keys.is_in(pl.concat(known, rechunk=True).implode()).to_numpy(writable=True)
    proven = np.zeros(len(keys), dtype=bool)
    if not hits.any():
        return proven
    for block in known:
        hit = keys.is_in(block.implode()).to_numpy()
        if hit.sum() >= len(block) or _is_seam(keys.to_numpy(), block.to_numpy(), hit, is_request):
            proven |= hit
    # A copy of a growing file may end in the middle of a line that is known in full.
    follows_known = open_end and len(keys) > 1 and hits[-MIN_RUN - 1 : -1].all()
    if follows_known and all(block[-1] != keys[-2] for block in known):
        hits[-1] = True
    if hits.all() and (len(keys) > 1 or any(block[0] == keys[0] for block in known)):
        return hits
    runs = pl.Series(hits).rle_id().to_numpy()
    in_long_run: Mask = np.bincount(runs)[runs] >= MIN_RUN
    return proven | (hits & in_long_run)


def _is_seam(keys: Keys, block: Keys, hit: Mask, is_request: Mask) -> bool:
    """Whether the two share requests only where one ends and the other begins, as exports by time do.

    A rotation can part identical lines, whose keys count up from one hash, so those show nothing.
    """
    requests, shared = keys[is_request], keys[hit & is_request]
    if not 2 <= len(shared) < MIN_RUN or int(shared.max()) - int(shared.min()) < MIN_RUN:
        return False
    count, header = len(shared), np.isin(block, keys[~is_request])
    others = block[~header]
    return np.array_equal(requests[:count], others[-count:]) or np.array_equal(
        requests[-count:], others[:count]
    )
