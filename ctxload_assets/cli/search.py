"""`stress` and `hunt`."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from ctxload_assets.cli.common import (
    PATH,
    F,
    driver_option,
    folder,
    project_if_any,
    project_option,
    say,
    say_result,
    target_option,
    workers_option,
)
from ctxload_assets.errors import Exit, InputError

_SHOWN_RULES = 12


def _search_options(command: F) -> F:
    for option in (
        project_option,
        click.option(
            "--budget", default="20m", show_default=True, metavar="TIME", help="Stop after this long."
        ),
        click.option("--out", required=True, type=PATH, metavar="DIR", help="The folder for the findings."),
        target_option,
        click.argument("test", type=PATH),
    ):
        command = option(command)
    return command


def _seconds(option: str, text: str, least: float) -> float:
    from ctxload_assets.times import Duration

    if (seconds := float(Duration.parse(text).total_seconds)) < least:
        raise InputError(f"{option} {text} is too short", hint=f"Give {least:g}s or more.")
    return seconds


def _execute(job: str, step: str, test: Path, out: Path, budget: str, **config: Any) -> bytes:
    """Returns the findings."""
    from ctxload_assets.defs.launch import execute_step
    from ctxload_assets.defs.search import Unfinished
    from ctxload_assets.search.budget import FINDINGS_FILE

    # A project that is named but wrong is refused here, since the job would go on without one.
    project_if_any()
    config = {name: list(value) if isinstance(value, tuple) else value for name, value in config.items()}
    config |= {"test": str(test.absolute()), "out": str(out.absolute())}
    with suppress(Unfinished):
        execute_step(folder(), job, step, budget_s=_seconds("--budget", budget, 1), **config)
    return (out / FINDINGS_FILE).read_bytes()


def _conclude(overview: dict[str, Any], table: list[Any], out: Path, problem: str | None) -> int:
    say_result(overview, out, table)
    if problem:
        say(f"Error: {problem}", err=True)
    return Exit.FAULT if problem else Exit.DONE


@click.command()
@_search_options
@click.option(
    "--resource",
    "resources",
    required=True,
    multiple=True,
    metavar="METRIC",
    help="A metric in ctxload.yaml that gives a utilization from 0 to 1. Repeat it for more.",
)
@click.option(
    "--utilization",
    required=True,
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    metavar="U",
    help="The utilization to reach, such as 0.7.",
)
@click.option(
    "--max-load",
    default=20.0,
    show_default=True,
    type=click.FloatRange(0, 100_000, min_open=True),
    metavar="TIMES",
    help="The ceiling, in multiples of the test's peak requests a second.",
)
@click.option("--servers", multiple=True, metavar="METRIC=N", help="A resource's cores or workers, if not 1.")
@click.option(
    "--endpoint",
    "endpoints",
    multiple=True,
    metavar="NAME",
    help="Mix these endpoints in place of the groups.",
)
@click.option("--duration", default="10s", show_default=True, metavar="TIME", help="How long a run measures.")
@click.option(
    "--warm-up",
    default="4s",
    show_default=True,
    metavar="TIME",
    help="How long the load runs before that. It must cover the metrics' lag.",
)
@driver_option
@workers_option
def stress(out: Path, servers: tuple[str, ...], duration: str, warm_up: str, **options: Any) -> int:
    """Find the mixes of users that saturate each resource."""
    from ctxload_assets.report.stress import mix_table, stress_overview
    from ctxload_assets.search.stress.findings import StressFindings

    counts = {}
    for name, _, count in (text.rpartition("=") for text in servers):
        if not (name and count.isdecimal() and 1 <= int(count) <= 10_000):
            raise InputError(
                "--servers takes a metric and a number from 1 to 10,000", hint="Write it like db_cpu=4."
            )
        counts[name] = int(count)
    options |= {
        "seconds": _seconds("--duration", duration, 2),
        "warm_up_s": _seconds("--warm-up", warm_up, 0),
    }
    found = StressFindings.model_validate_json(
        _execute("stress", "find_worst_mixes", out=out, servers=counts, **options)
    )
    return _conclude(stress_overview(found), mix_table(found), out, found.problem)


@click.command()
@_search_options
@click.option(
    "--requests",
    default=2000,
    show_default=True,
    type=click.IntRange(20),
    metavar="N",
    help="The most requests to send, one at a time.",
)
@click.option(
    "--spans", type=PATH, metavar="FILE", help="Where the target's spans are exported as OTLP JSON."
)
@click.option("--slow", multiple=True, metavar="URL|RULE", help="Count this as slow, whatever is measured.")
@click.option("--fast", multiple=True, metavar="URL|RULE", help="Count this as fast, whatever is measured.")
@click.option("--logged-only", is_flag=True, help="Try no new combinations of the logged values.")
@click.option(
    "--seed", default=0, type=click.IntRange(0), help="The same seed tries the inputs in the same order."
)
def hunt(out: Path, spans: Path | None, logged_only: bool, **options: Any) -> int:
    """Find the inputs that make the target slow, and why."""
    from ctxload_assets.report.hunt import hunt_overview, rule_table
    from ctxload_assets.search.hunt.findings import HuntFindings

    options |= {"spans": str(spans.absolute()) if spans else "", "combining": not logged_only}
    found = HuntFindings.model_validate_json(_execute("hunt", "find_slow_inputs", out=out, **options))
    return _conclude(hunt_overview(found), rule_table(found)[: _SHOWN_RULES + 1], out, found.problem)
