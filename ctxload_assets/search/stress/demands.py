"""Service demands from measured utilization and throughput, by a Kalman filter."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ctxload_assets.arrays import Floats

# A reading is never trusted beyond these, however steady its samples were.
_RELATIVE_ERROR, _ABSOLUTE_ERROR = 0.03, 0.002
# How far demands may move from one run to the next, as caches fill and tables grow.
_DRIFT = 0.01
_UNKNOWN = 1e4


@dataclass(frozen=True)
class Reading:
    """One run: each class's requests a second, and each resource's utilization with its standard error."""

    rates: Floats
    utilization: Floats
    error: Floats


@dataclass(frozen=True)
class Demands:
    """`cost[k, c]` is the utilization of resource k for one request a second of class c: demand over servers."""

    idle: Floats
    cost: Floats

    def utilization(self, rates: Floats) -> Floats:
        return self.idle + self.cost @ rates


def estimate(readings: Sequence[Reading]) -> Demands:
    """The state is a resource's idle level and its costs, and the utilization law is the measurement."""
    rates = np.array([reading.rates for reading in readings])
    scale = max(rates.max(), 1e-9)
    design = np.column_stack([np.ones(len(rates)), rates / scale])
    measured = np.array([reading.utilization for reading in readings])
    errors = np.array([reading.error for reading in readings])
    variance = errors**2 + (_RELATIVE_ERROR * measured) ** 2 + _ABSOLUTE_ERROR**2
    states = []
    for values, noise in zip(measured.T, variance.T, strict=True):
        # The drift is in proportion to the demands, so a first pass finds their size.
        still = _filtered(design, values, noise, np.zeros(design.shape[1]))
        states.append(_filtered(design, values, noise, (_DRIFT * still) ** 2))
    state = np.maximum(states, 0)
    return Demands(state[:, 0], state[:, 1:] / scale)


def _filtered(design: Floats, values: Floats, noise: Floats, drift: Floats) -> Floats:
    from statsmodels.tsa.statespace.kalman_filter import KalmanFilter

    size = design.shape[1]
    model = KalmanFilter(k_endog=1, k_states=size)
    model.bind(values.reshape(-1, 1).copy())
    model["design"], model["obs_cov"] = design.T[None], noise[None, None]
    model["transition"], model["selection"], model["state_cov"] = np.eye(size), np.eye(size), np.diag(drift)
    model.initialize_known(np.zeros(size), _UNKNOWN * np.eye(size))
    return np.array(model.filter().filtered_state[:, -1])
