"""A closed queueing network with several classes of user, solved by mean value analysis."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import brentq
from scipy.special import pdtr

from ctxload_assets.arrays import Floats

_EXACT_STATES = 5000
_ROUNDS = 5000


@dataclass(frozen=True)
class Network:
    """Per request: `demand_s[k, c]` of service at resource k for class c, and `delay_s[c]` spent elsewhere."""

    demand_s: Floats
    servers: NDArray[np.int64]
    delay_s: Floats

    def utilization(self, throughput: Floats) -> Floats:
        return self.demand_s @ throughput / self.servers


def throughput(network: Network, users: ArrayLike) -> Floats:
    """Requests a second for each class. Exact for few whole users, and approximate otherwise."""
    counts = np.asarray(users, dtype=np.float64)
    small = np.array_equal(counts, counts.round()) and np.prod(counts + 1) <= _EXACT_STATES
    found = _exact(network, counts.astype(np.int64)) if small else None
    return approximate_throughput(network, counts) if found is None else found


def _exact(network: Network, users: NDArray[np.int64]) -> Floats | None:
    """Reiser and Lavenberg 1980. None where rounding ruins the recursion, as it can with many busy servers."""
    demand, servers = network.demand_s, network.servers[:, None]
    present = np.arange(servers.max())
    free = np.maximum(servers - present, 0)
    # Per population: each resource's mean queue, and the chances that 0, 1, ... requests are at it.
    queue: dict[tuple[int, ...], Floats] = {}
    chance: dict[tuple[int, ...], Floats] = {}
    rates = np.zeros(len(users))
    for population in np.ndindex(*(users + 1)):
        rates, now_queue, now = np.zeros(len(users)), np.zeros(len(demand)), np.zeros(free.shape)
        for c in np.flatnonzero(population).tolist():
            before = (*population[:c], population[c] - 1, *population[c + 1 :])
            spare = (np.maximum(free - 1, 0) * chance[before]).sum(axis=1)
            residence = demand[:, c] / network.servers * (1 + queue[before] + spare)
            rates[c] = population[c] / (network.delay_s[c] + residence.sum())
            now_queue += rates[c] * residence
            now[:, 1:] += rates[c] * demand[:, [c]] * chance[before][:, :-1] / present[1:]
        now *= free > 0
        now[:, 0] = 1 - (demand @ rates + (free * now).sum(axis=1)) / network.servers
        if now.min() < -1e-7:
            return None
        queue[population], chance[population] = now_queue, now
    return rates


def _waiting_share(servers: NDArray[np.int64], utilization: Floats) -> Floats:
    """The part of a resource's requests that a newcomer waits for. It is 1 for one server.

    It makes the wait that of the M/M/m queue (Erlang 1917) when the users are many.
    """
    busy = utilization.clip(1e-9, 1 - 1e-9)
    blocked = 1 - pdtr(servers - 1, servers * busy) / pdtr(servers, servers * busy)
    waits = blocked / (1 - busy * (1 - blocked))
    share: Floats = np.where(servers == 1, 1, waits / (servers * busy * (1 - busy) + waits * busy))
    return share


def approximate_throughput(network: Network, users: Floats) -> Floats:
    """The fixed point of Schweitzer 1979, which also takes parts of a user."""
    demand, own = network.demand_s, 1 / np.maximum(users, 1)
    queue, rates = np.zeros(demand.shape), np.zeros(len(users))
    for _ in range(_ROUNDS):
        # A request that arrives sees the network without its own user.
        seen = queue.sum(axis=1, keepdims=True) - queue * own
        servers = network.servers[:, None]
        busy = network.utilization(rates)[:, None] - demand * rates * own / servers
        residence = demand * (1 + _waiting_share(servers, busy) * seen / servers)
        found: Floats = users / np.maximum(network.delay_s + residence.sum(axis=0), 1e-9)
        if np.allclose(found, rates, rtol=1e-7, atol=0):
            break
        rates, queue = (rates + found) / 2, (queue + found * residence) / 2
    return found


def users_for(network: Network, rates: Floats) -> Floats:
    """The users of each class that send `rates`, which no resource may be too small for."""
    # By Little's law with the open network's waits, which a closed one never exceeds.
    busy = network.utilization(rates).clip(0, 0.999)
    most: Floats = rates * (network.delay_s + (network.demand_s / (1 - busy[:, None])).sum(axis=0))

    def excess(share: float) -> float:
        return float(approximate_throughput(network, most * share).sum() - rates.sum())

    return most if excess(1) <= 0 else most * float(brentq(excess, 0, 1, xtol=1e-5))
