"""Response times by input, split into slow and fast.

The thesis calls every profile above the mean slow, which finds slow ones on any target. Here an input must
be far above the usual time, and stay there more often than chance explains.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from statistics import median_low

from scipy.special import bdtrc

from ctxload_assets.search.hunt.inputs import Input

_SLOW_FACTOR, _SLOW_EXTRA_MS, _CLOSE = 2, 10, 0.8
# An endpoint may be this much slower than the site as a whole, and still be its own yardstick.
_ENDPOINT_FACTOR, _ENDPOINT_EXTRA_MS = 2.5, 15
_FALSE_ALARM, _LEAST_CHANCE, _MOST_CHANCE, _MOST_TRIES = 0.01, 0.05, 0.4, 24


@dataclass(frozen=True)
class Labels:
    """`slow` inputs are proven, and `suspects` only look slow so far. Both have the slowest first.

    Inputs just below their limit are not `fast` either: a rule should not have to explain a close call.
    """

    ms: Mapping[Input, float]
    usual_ms: float
    slow: Sequence[Input]
    suspects: Sequence[Input]
    fast: Sequence[Input]


def label(
    times: Mapping[Input, Sequence[float]], overruled: Mapping[Input, bool], proven: Collection[Input] = ()
) -> Labels:
    """`overruled` has the user's word on whether an input is slow, and `proven` need no new proof."""
    # Noise only ever adds time, so of two middle values the lower is the truer.
    ms = {one: median_low(samples) for one, samples in times.items()}
    by_endpoint = defaultdict(list)
    for one, time in ms.items():
        by_endpoint[one.endpoint].append(time)
    typical = {endpoint: median_low(found) for endpoint, found in by_endpoint.items()}
    usual = median_low(typical.values()) if typical else 0.0
    highest = max(usual * _ENDPOINT_FACTOR, usual + _ENDPOINT_EXTRA_MS)
    yardsticks = {endpoint: min(max(time, usual), highest) for endpoint, time in typical.items()}
    limits = {
        endpoint: max(time * _SLOW_FACTOR, time + _SLOW_EXTRA_MS) for endpoint, time in yardsticks.items()
    }
    over = {one: [time > limits[one.endpoint] for time in samples] for one, samples in times.items()}
    # How often an ordinary request passes its limit by chance. Inputs that have never failed to are left out.
    firsts = [flags[0] for flags in over.values() if len(flags) < 4 or not all(flags)]
    chance = min(max((sum(firsts) + 1) / (len(firsts) + 4), _LEAST_CHANCE), _MOST_CHANCE)
    slow, suspects, fast = list[Input](), list[Input](), list[Input]()
    for one in sorted(ms, key=ms.__getitem__, reverse=True):
        tries, passed = len(over[one]), sum(over[one])
        if one in overruled:
            (slow if overruled[one] else fast).append(one)
        elif ms[one] < _CLOSE * limits[one.endpoint]:
            fast.append(one)
        elif ms[one] > limits[one.endpoint]:
            # A binomial test, with Bonferroni's correction for the number of inputs.
            if one in proven or bdtrc(passed - 1, tries, chance) < _FALSE_ALARM / max(len(ms), 100):
                slow.append(one)
            elif tries < _MOST_TRIES:
                suspects.append(one)
    return Labels(ms, usual, slow, suspects, fast)
