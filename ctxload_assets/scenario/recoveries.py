"""Past recoveries from outages, found by the rule of Schulz et al. (2019, 4.2)."""

import numpy as np
from numpy.typing import NDArray

from ctxload_assets.arrays import stretches
from ctxload_assets.groups.intensity import Intensity

_STEP = 5
_DOWN, _SPIKE, _OVER = 0.1, 2.0, 1.2
# With fewer requests than this held back, a lull and a burst are chance.
_LEAST_BUFFERED = 100
_LONGEST_STEPS = 6 * 60 // _STEP


def recovery_shape(history: Intensity) -> NDArray[np.float64] | None:
    """Per minute after an outage, the share of the buffered load that came back, or None if none is known.

    In a recovery, the rate was under a tenth of the usual for that hour and weekday, and then twice it.
    """
    requests = np.nan_to_num(history.total("requests"))
    hour = history.time.dt.weekday().to_numpy().astype(np.int64) * 24 + history.time.dt.hour().to_numpy()
    usual = (np.bincount(hour, requests) / np.bincount(hour).clip(1))[hour]
    real, normal = (
        values[: len(values) // _STEP * _STEP].reshape(-1, _STEP).sum(axis=1) for values in (requests, usual)
    )
    shapes = []
    for start, end in stretches(real < _DOWN * normal):
        after = slice(end, end + _LONGEST_STEPS)
        if (
            normal[start:end].sum() < _LEAST_BUFFERED
            or not (real[after][:2] >= _SPIKE * normal[after][:2]).any()
        ):
            continue
        calm = np.append(real[after] < _OVER * normal[after], True)
        minutes = slice(end * _STEP, (end + 1 + int(calm[1:].argmax())) * _STEP)
        excess = np.trim_zeros(np.maximum(requests[minutes] - usual[minutes], 0))
        shapes.append(excess / excess.sum())
    if not shapes:
        return None
    longest = max(map(len, shapes))
    shape: NDArray[np.float64] = np.mean([np.pad(one, (0, longest - len(one))) for one in shapes], axis=0)
    return shape
