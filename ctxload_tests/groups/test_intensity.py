import random
from collections import Counter
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from ctxload_assets.groups.silences import missing_minutes
from ctxload_assets.learning.snapshot import learned
from ctxload_assets.times import moments, to_ms
from ctxload_tests.support import at, learned_project, query


def literal_intensity(sessions, length=60_000):
    """Algorithms 4.1 and 4.2 of Hidiroglu (2019), step by step."""
    first = min(start for start, _ in sessions) // length * length
    last = -(-max(end for _, end in sessions) // length) * length
    intensity = {}
    for low in range(first, last, length):
        high, total = low + length, 0
        for start, end in sessions:
            if start <= low <= high <= end or low <= start <= high or low <= end <= high:
                total += min(end, high) - max(start, low)
        intensity[low] = total / length
    return intensity


@pytest.mark.parametrize(
    "clocks_change", [datetime(2025, 3, 30, 1, tzinfo=UTC), datetime(2025, 10, 26, 1, tzinfo=UTC)]
)
def test_intensity_equals_the_literal_algorithms_across_a_clock_change_and_a_weeks_edge(
    clocks_change, tmp_path
):
    rng, visits = random.Random(clocks_change.month), []
    for number in range(150):
        start = clocks_change + timedelta(
            hours=rng.choice([0, 21.5]), milliseconds=rng.randint(-5_400_000, 5_400_000)
        )
        times = sorted(
            start + timedelta(milliseconds=rng.randrange(1_700_000)) for _ in range(rng.randint(1, 5))
        )
        visits.append((number, rng.choice(["/a", "/b"]), times))
    rows = "".join(f"{time.isoformat()},c{client},{url}\n" for client, url, times in visits for time in times)
    project = learned_project(tmp_path, {"a.csv": "time,client,url\n" + rows}, timezone="Europe/Prague")

    weeks = learned(project).stage("intensity")
    groups = [group for week in weeks for group in week.table("members")["group"]]
    visits = sorted([to_ms(time) for time in times] for *_, times in visits)
    expected = {}
    for group in set(groups):
        own = [times for times, its in zip(visits, groups, strict=True) if its == group]
        users = literal_intensity([(times[0], times[-1]) for times in own])
        arrivals = Counter(times[0] // 60_000 * 60_000 for times in own)
        requests = Counter(time // 60_000 * 60_000 for times in own for time in times)
        for minute in {*(minute for minute, value in users.items() if value), *requests}:
            expected[minute, group] = pytest.approx(
                (users.get(minute, 0), arrivals[minute], requests[minute])
            )
    stored = query(project, "SELECT epoch_ms(time), group_id, users, arrivals, requests FROM intensity")
    assert len(weeks) == 2
    assert len(stored) == len(expected)
    assert {(minute, group): tuple(values) for minute, group, *values in stored} == expected


def test_a_silent_afternoon_is_missing_and_a_quiet_night_or_weekend_is_zero():
    minute = np.arange(4 * 10_080)
    open_hours = (minute % 1440 >= 480) & (minute % 1440 < 1080) & (minute % 10_080 < 5 * 1440)
    arrivals = np.random.default_rng(0).poisson(3.0 * open_hours).astype(float)
    outage = (minute >= 11_000 + 1440) & (minute < 11_100 + 1440)
    arrivals[outage] = 0
    missing = missing_minutes(moments(to_ms(at()) + minute * 60_000, "UTC"), arrivals, arrivals)
    assert missing[outage].all()
    assert missing.sum() <= outage.sum() + 4
