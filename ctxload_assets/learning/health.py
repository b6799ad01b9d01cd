"""Signs that learning needs a look: days without logs, and groups that no longer fit."""

from datetime import date, timedelta

from ctxload_assets.learning.snapshot import Snapshot
from ctxload_assets.learning.stages import Stages
from ctxload_assets.times import from_ms, week_bounds

_RECENT_WEEKS = 4


def days_without_requests(stages: Stages) -> list[date]:
    zone = stages.project.zone
    start, end = week_bounds(stages.weeks[0], zone)[0], week_bounds(stages.weeks[-1], zone)[1]
    times = (time for block in stages.ledger.blocks.values() for day in block.days for time in day[:2])
    days = {from_ms(time, zone).date() for time in times if start <= time < end}
    first = min(days)
    return sorted({first + timedelta(number) for number in range((max(days) - first).days)} - days)


def noise_drift(snapshot: Snapshot) -> date | None:
    """The recent week in which the noise group's share rose for good, by the Page-Hinkley test."""
    weeks = [(week, stages["intensity"].facts) for week, stages in snapshot.weeks.items()]
    shares = [(week, facts["noise"] / facts["sessions"]) for week, facts in weeks if facts["sessions"]]
    if len(shares) < _RECENT_WEEKS:
        return None
    from river.drift import PageHinkley

    detector = PageHinkley(min_instances=_RECENT_WEEKS, delta=0.01, threshold=0.08, mode="up")
    for number, (week, share) in enumerate(shares):
        detector.update(share)
        if detector.drift_detected and number >= len(shares) - _RECENT_WEEKS:
            return week
    return None
