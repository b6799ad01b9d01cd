"""The outcome of a run: its figures, whether it can be trusted, and what its gates say."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal
from xml.etree import ElementTree

import polars as pl
from pydantic import BaseModel, ValidationError

from ctxload_assets.errors import Exit, InputError
from ctxload_assets.execute.measurements import Measurements, statistic
from ctxload_assets.scenario.gates import ERRORS, LATENCY, THROUGHPUT, Gate
from ctxload_assets.tabular import column_key

RESULT_FILE = "result.json"
MAX_UNSENT_SHARE = 0.05
# The generator has fallen behind when more than this share of the requests left this much too late.
_LATE_SHARE, _LATE_MS = 0.05, 500


class Figures(BaseModel):
    endpoint: str
    requests: int
    planned: int
    errors: int
    p50_ms: float | None
    p95_ms: float | None
    p99_ms: float | None


class Judged(BaseModel):
    gate: str
    passed: bool
    value: float | None
    said: str


class Outcome(BaseModel):
    """`stopped` is a run that the user ended, and `invalid` one whose load was not the planned one."""

    name: str
    driver: str
    target: str
    verdict: Literal["passed", "failed", "no gates", "invalid", "stopped"]
    reasons: list[str]
    seconds: float
    unsent_share: float
    total: Figures
    endpoints: list[Figures]
    gates: list[Judged]
    metrics: dict[str, float | None]

    @property
    def status(self) -> Exit:
        return {"failed": Exit.GATE_FAILED, "invalid": Exit.FAULT, "stopped": Exit.FAULT}.get(
            self.verdict, Exit.DONE
        )


@dataclass(frozen=True)
class Ending:
    seconds: float
    stopped: bool = False
    broken_by: Gate | None = None
    crash: str | None = None


def load_outcome(run: Path) -> Outcome:
    try:
        return Outcome.model_validate_json((run / RESULT_FILE if run.is_dir() else run).read_bytes())
    except (OSError, ValidationError):
        raise InputError(
            "not a run's folder", place=run, hint="Runs are kept in the test's `runs` folder."
        ) from None


def show_value(gate: Gate, value: float) -> str:
    if gate.metric == LATENCY:
        return f"{value * 1000:,.1f} ms"
    if gate.text.endswith("%"):
        return f"{value:.2%}"
    per_second = "/s" if gate.metric == THROUGHPUT and gate.statistic != "sum" else ""
    return (f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}") + per_second


def _figures(rows: pl.DataFrame, planned: pl.DataFrame, name: str) -> Figures:
    quantiles = {f"p{p}_ms": rows["latency_ms"].quantile(p / 100, "equiprobable") for p in (50, 95, 99)}
    errors, wanted = len(rows) - int(rows["ok"].sum()), int(planned["requests"].sum())
    return Figures(endpoint=name, requests=len(rows), planned=wanted, errors=errors, **quantiles)


def _judge(gate: Gate, measurements: Measurements, seconds: float, unsent: float) -> Judged:
    value = measurements.value(gate, seconds)
    if value is None:
        watch = measurements.watches.get(column_key(gate.metric))
        why = f": {watch.problem}" if watch and watch.problem and gate.metric not in (LATENCY, ERRORS) else ""
        return Judged(gate=gate.text, passed=False, value=None, said=f"no data{why}")
    said = show_value(gate, value)
    if unsent > MAX_UNSENT_SHARE:
        said += f", but {unsent:.0%} of the plan was not sent"
    return Judged(
        gate=gate.text, passed=gate.holds(value) and unsent <= MAX_UNSENT_SHARE, value=value, said=said
    )


def unsent_share(planned: pl.DataFrame, skipped: list[int]) -> float:
    """The share of planned requests that are left out without the annotations skipping them by name."""
    left_out = planned.filter(~pl.col("sent"), ~pl.col("endpoint").is_in(skipped))
    return int(left_out["requests"].sum()) / max(1, int(planned["requests"].sum()))


def judge(
    measurements: Measurements, planned: pl.DataFrame, ending: Ending, driver: str, target: str
) -> Outcome:
    """`planned` is `count_planned` for the time that the run lasted."""
    plan, rows = measurements.plan, measurements.measured()
    unsent, due = unsent_share(planned, plan.skipped), planned.filter("sent")
    gates = [_judge(gate, measurements, ending.seconds, unsent) for gate in plan.gates]
    if ending.broken_by:
        said = f"true after {ending.seconds:.0f} s, which ended the run"
        gates.append(Judged(gate=f"break if {ending.broken_by.text}", passed=False, value=None, said=said))
    reasons = [ending.crash] if ending.crash else []
    if (late := (rows["late_ms"] > _LATE_MS).sum() / max(1, len(rows))) > _LATE_SHARE:
        reasons.append(
            f"The load generator fell behind: {late:.0%} of the requests left over {_LATE_MS} ms late. "
            "Use --workers, --scale or a quicker driver."
        )
    passed = "no gates" if not gates else "passed" if all(gate.passed for gate in gates) else "failed"
    verdict = "stopped" if ending.stopped else "invalid" if reasons else passed
    if unsent > MAX_UNSENT_SHARE:
        reasons.append(
            f"{unsent:.0%} of the plan was not sent, so no gate can pass. Describe or skip the writes, and give "
            "further hosts a target, in annotations.yaml (`ctxload annotate` drafts it). Then tailor again."
        )
    by_endpoint = rows.partition_by("endpoint", as_dict=True)
    endpoints = [
        _figures(
            by_endpoint.get((endpoint,), rows.clear()),
            due.filter(endpoint=endpoint),
            plan.endpoints[endpoint],
        )
        for endpoint in sorted({*due["endpoint"], *rows["endpoint"].unique()})
    ]
    return Outcome(
        name=plan.name,
        driver=driver,
        target=target,
        verdict=verdict,  # type: ignore[arg-type]
        reasons=reasons,
        seconds=ending.seconds,
        unsent_share=unsent,
        total=_figures(rows, due, "all"),
        endpoints=sorted(endpoints, key=lambda figures: -figures.requests),
        gates=gates,
        metrics={
            name: statistic(measurements.samples(name, ending.seconds)["value"], "average")
            for name in measurements.watches
        },
    )


def junit_xml(outcomes: list[Outcome]) -> bytes:
    """One suite per run, with a case for the run's own validity and one per gate."""
    suites = ElementTree.Element("testsuites")
    for outcome in outcomes:
        valid = outcome.verdict not in ("invalid", "stopped")
        validity = Judged(
            gate="the run is valid",
            passed=valid,
            value=None,
            said=" ".join(outcome.reasons) or outcome.verdict,
        )
        cases = [validity, *outcome.gates]
        counts = {"tests": str(len(cases)), "failures": str(sum(not case.passed for case in cases))}
        suite = ElementTree.SubElement(
            suites, "testsuite", counts, name=outcome.name, time=f"{outcome.seconds:.1f}"
        )
        for case in cases:
            element = ElementTree.SubElement(suite, "testcase", name=case.gate, classname=outcome.name)
            if not case.passed:
                ElementTree.SubElement(
                    element, "failure", message="".join(filter(str.isprintable, case.said))
                )
    return bytes(ElementTree.tostring(suites, "utf-8", xml_declaration=True))
