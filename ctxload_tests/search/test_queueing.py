import math
import random

import numpy as np
import pytest

from ctxload_assets.search.stress.demands import Demands, Reading, estimate
from ctxload_assets.search.stress.mixes import extreme_points, hardest_on
from ctxload_assets.search.stress.queueing import Network, approximate_throughput, throughput, users_for


def network(demand, servers, delay):
    return Network(np.array(demand, float), np.array(servers), np.array(delay, float))


def repairman(users, servers, service, think):
    """The throughput of M/M/m//N from its birth-death chain."""
    weights = [1.0]
    for present in range(1, users + 1):
        weights.append(weights[-1] * (users - present + 1) / think * service / min(present, servers))
    return (
        sum(weight * min(present, servers) for present, weight in enumerate(weights)) / sum(weights) / service
    )


def simulated(net, users, events=120_000):
    """Users go round from thinking through each resource, whose servers are shared among those present."""
    rng, stages = random.Random(1), len(net.servers) + 1
    means, servers = [net.delay_s.tolist(), *net.demand_s.tolist()], [math.inf, *net.servers.tolist()]
    at, done, clock = [list(users)] + [[0] * len(users) for _ in net.servers], [0] * len(users), 0
    moves = [(stage, kind) for stage in range(stages) for kind in range(len(users))]
    for _ in range(events):
        speeds = [min(1, servers[stage] / max(1, sum(at[stage]))) for stage in range(stages)]
        rates = [at[stage][kind] * speeds[stage] / means[stage][kind] for stage, kind in moves]
        clock += 1 / sum(rates)
        stage, kind = rng.choices(moves, rates)[0]
        at[stage][kind] -= 1
        at[(stage + 1) % stages][kind] += 1
        done[kind] += stage == 0
    return np.array(done) / clock


def test_two_classes_give_the_values_worked_by_hand():
    # Alone, B keeps 1/3 and 2/3 at the resources, so A stays 1 * 4/3 + 3 * 5/3. B likewise stays 19/2.
    assert throughput(network([[1, 2], [3, 4]], [1, 1], [0, 0]), [1, 1]) == pytest.approx([3 / 19, 2 / 19])


def test_a_balanced_network_has_the_textbook_throughput():
    # With K equal resources of demand D, it is N / (D * (N + K - 1)).
    assert throughput(network([[0.5]] * 3, [1] * 3, [0]), [10]) == pytest.approx([10 / (0.5 * 12)])


@pytest.mark.parametrize(("users", "servers"), [(5, 1), (20, 2), (30, 4), (60, 8)])
def test_several_servers_match_the_machine_repairman_model(users, servers):
    found = throughput(network([[0.1]], [servers], [1]), [users])
    assert found == pytest.approx([repairman(users, servers, 0.1, 1)], rel=1e-6)


@pytest.mark.parametrize(
    ("users", "servers"), [(50, 1), (100, 1), (200, 2), (380, 4), (1700, 16), (2000, 16)]
)
def test_many_users_stay_near_the_machine_repairman_model(users, servers):
    net = network([[0.1]], [servers], [10])
    exact = repairman(users, servers, 0.1, 10) if users < 2000 else servers / 0.1
    assert approximate_throughput(net, np.array([float(users)])) == pytest.approx([exact], rel=0.025)
    assert throughput(net, [users]) == pytest.approx([exact], rel=0.025)


@pytest.mark.parametrize("users", [(6, 4), (90, 70)])
def test_both_solvers_match_a_simulation(users):
    net = network([[0.3, 0.05], [0.02, 0.15]], [3, 1], [users[0] / 7, users[1] / 4])
    assert throughput(net, users) == pytest.approx(simulated(net, users), rel=0.03)


def test_the_users_for_a_rate_follow_littles_law():
    # At half load an M/M/1 resource answers in twice its 10 ms.
    assert users_for(network([[0.01]], [1], [10]), np.array([50.0])) == pytest.approx([501], abs=0.05)


@pytest.mark.parametrize("seed", range(10))
def test_the_filter_recovers_demands_from_noisy_mixed_runs(seed):
    rng, cost = np.random.default_rng(seed), np.array([[0.004, 0.012, 0.007], [0.009, 0.003, 0.005]])
    rates = rng.dirichlet([0.4] * 3, 40) * rng.uniform(10, 70, (40, 1))
    true = 0.05 + rates @ cost.T
    readings = [Reading(x, u * rng.normal(1, 0.05, 2), u * 0.05) for x, u in zip(rates, true, strict=True)]
    found = estimate([Reading(np.zeros(3), np.full(2, 0.05), np.zeros(2)), *readings])
    assert found.cost == pytest.approx(cost, rel=0.1)
    assert found.idle == pytest.approx([0.05, 0.05], abs=0.01)


def test_the_bottleneck_switches_where_both_resources_are_at_the_target():
    # 3x + y = x + 2y = 50 gives x = 10 and y = 20. Alone, x can be 50/3 and y 25.
    points = extreme_points(Demands(np.zeros(2), np.array([[0.03, 0.01], [0.01, 0.02]])), 0.5)
    found = {point.resources: point.rates.round(2).tolist() for point in points}
    assert found == {(0,): [16.67, 0], (1,): [0, 25], (0, 1): [10, 20]}


def test_a_resource_that_is_never_the_bottleneck_is_loaded_until_another_is_nearly_full():
    demands = Demands(np.zeros(2), np.array([[0.01, 0.05], [0.004, 0.005]]))
    assert hardest_on(1, demands, 0.5, 1000).rates == pytest.approx([95, 0])
