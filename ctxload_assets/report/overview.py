"""A tailored test as an overview for the report."""

from typing import Any

import numpy as np
import polars as pl

from ctxload_assets.execute.verdict import unsent_share
from ctxload_assets.report import charts
from ctxload_assets.report.charts import amount, events_between
from ctxload_assets.tailor.plan import GroupPlan, Plan
from ctxload_assets.tailor.simulate import count_planned
from ctxload_assets.tailor.tailoring import Tailored
from ctxload_assets.times import DAY_MS, HOUR_MS, Duration, from_ms

OVERVIEW_FILE = "overview.json"
_SHOWN_GROUPS, _SHOWN_ENDPOINTS, _SHOWN_DAYS = 9, 15, 182


def overview_of(tailored: Tailored) -> dict[str, Any]:
    plan, workload = tailored.plan, tailored.aggregated.workload
    planned = count_planned(plan, plan.end_s)
    requests, unsent = int(planned["requests"].sum()), unsent_share(planned, [])
    notes = list(tailored.notes)
    if left_out := round(unsent_share(planned, plan.skipped) * requests):
        notes.append(
            f"{left_out:,} of the requests will not be sent: they write, or go to a further host, "
            "and annotations.yaml does not describe them. `ctxload annotate` drafts it."
        )
    length = Duration(seconds=plan.end_s)
    return {
        "title": f"Load test: {plan.name}",
        "lead": f"Plays the load of {workload.time[0]:%A, %d %B %Y, from %H:%M} ({plan.timezone}) for {length}.",
        "figures": [
            ("users at the peak", amount(workload.users.sum(axis=1).max())),
            ("requests a second at the peak", amount(workload.requests.sum(axis=1).max())),
            ("requests in all", f"{requests:,}"),
            ("user groups", str(len(plan.groups))),
            ("of the requests not sent", f"{unsent:.1%}"),
        ],
        "notes": notes,
        "sections": [
            {"heading": "What was asked", "table": [("", ""), *tailored.scenario.describe()]},
            *_timelines(tailored),
            _load_per_group(tailored),
            _endpoint_mix(plan, planned),
            _flows(plan, planned),
        ],
    }


def _timelines(tailored: Tailored) -> list[dict[str, Any]]:
    history = tailored.history
    outlook = tailored.outlook
    workload = tailored.aggregated.workload
    measure = tailored.aggregated.measure
    ms = pl.col("time").dt.epoch("ms")
    unit = "concurrent users" if measure == "users" else "requests a minute"
    past = pl.DataFrame({"time": history.intensity.time, "total": history.intensity.total(measure)})
    future = pl.DataFrame({"time": outlook.load.time, "total": outlook.load.total(measure)}).filter(
        ms >= history.now
    )
    if outlook.forecast:
        at = outlook.forecast_row[len(outlook.forecast_row) - len(future) :]
        low, high = (np.where(at >= 0, bound[at], np.nan) for bound in outlook.forecast.band(measure))
        future = future.with_columns(low=low, high=high)
    totals = workload.users.sum(axis=1) if measure == "users" else 60 * workload.requests.sum(axis=1)
    tested = pl.DataFrame({"time": workload.time, "total": totals}).unique("time").sort("time")
    first, last = tested.select(ms)["time"].gather([0, -1])
    start = max(history.start, min(history.now - _SHOWN_DAYS * DAY_MS, first - DAY_MS))
    end = max(last, history.now, *future.select(ms)["time"].tail(1))
    events = events_between(tailored.facets, start, end + 1, history.zone)
    around = (first - (reach := max(last - first, 12 * HOUR_MS) // 4), last + reach)

    def chart(start: int, end: int) -> charts.Figure:
        shown = events.filter(pl.col("end").dt.epoch("ms") > start, pl.col("start").dt.epoch("ms") < end)
        inside = ms.is_between(start, end)
        return charts.timeline(past.filter(inside), future.filter(inside), shown, unit, tested)

    now = f"{from_ms(history.now, history.zone):%d %B %Y, %H:%M}"
    return [
        {
            "heading": "Where the load comes from",
            "text": f"Learned from the logs up to {now}.",
            "chart": chart(start, end),
        },
        {"heading": "The tested time, up close", "chart": chart(*around)},
    ]


def _load_per_group(tailored: Tailored) -> dict[str, Any]:
    workload = tailored.aggregated.workload
    size = -(-len(workload.seconds) // 300)
    starts = np.arange(0, len(workload.seconds), size)
    rates = (
        np.add.reduceat(workload.requests, starts) / np.diff(starts, append=len(workload.seconds))[:, None]
    )
    rates = np.vstack([rates, rates[-1]])
    minutes = np.append((np.cumsum(workload.seconds) - workload.seconds)[starts], workload.seconds.sum()) / 60
    order = [column for column in np.argsort(-rates.sum(axis=0)) if rates[:, column].any()]
    names = [f"{group} {name}" for group, name in workload.names.items()]
    series = {names[column]: rates[:, column] for column in order[:_SHOWN_GROUPS]}
    if rest := order[_SHOWN_GROUPS:]:
        series["other groups"] = rates[:, rest].sum(axis=1)
    traces = [charts.line(name, minutes, values, stackgroup="all") for name, values in series.items()]
    chart = charts.figure(traces, "minutes into the test", "requests a second", height=380)
    return {
        "heading": "Load per group",
        "text": "Users who behave alike form a group, with its own curve.",
        "chart": chart,
    }


def _endpoint_mix(plan: Plan, planned: pl.DataFrame) -> dict[str, Any]:
    share = 100 * pl.col("requests") / max(1, planned["requests"].sum())
    mix = planned.group_by("endpoint").agg(all=share.sum(), sent=share.filter("sent").sum())
    mix = mix.sort("all", "endpoint", descending=True).head(_SHOWN_ENDPOINTS)
    series = {"sent": (mix["sent"], charts.BLUE), "not sent": (mix["all"] - mix["sent"], charts.GREY)}
    chart = charts.bars(
        [plan.endpoints[endpoint] for endpoint in mix["endpoint"]], series, "% of the requests"
    )
    return {"heading": "The busiest endpoints", "chart": chart}


def _flows(plan: Plan, planned: pl.DataFrame) -> dict[str, Any]:
    requests = dict(planned.group_by("group").agg(pl.sum("requests")).iter_rows())

    def fold(group: GroupPlan) -> tuple[str, charts.Figure]:
        firsts = np.cumsum(group.lengths) - group.lengths
        paths = [
            [
                plan.endpoints[plan.requests.endpoint[request]]
                for request in group.request[first : first + min(length, 5)]
            ]
            for first, length in zip(firsts[:500], group.lengths, strict=False)
        ]
        share = requests.get(group.id, 0) / max(1, sum(requests.values()))
        title = (
            f"{group.id} {group.name}: {share:.0%} of the requests, {np.mean(group.lengths):.1f} per session"
        )
        return title, charts.flow(paths)

    groups = sorted(plan.groups, key=lambda group: -requests.get(group.id, 0))
    return {
        "heading": "What each group does",
        "text": "The first steps of its sessions.",
        "folds": list(map(fold, groups)),
    }
