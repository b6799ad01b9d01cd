"""`evaluate`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from ctxload_assets.cli.common import PATH, project, project_option, say, say_table
from ctxload_assets.errors import InputError

_FIDELITY = {
    "total_gap": "requests, over all",
    "hourly_gap": "requests, hour by hour",
    "request_gap": "requests, minute by minute",
    "total_mix": "endpoint mix, over all",
    "request_mix": "endpoint mix, minute by minute (rho)",
    "length_d": "session length (KS D)",
    "duration_d": "session duration (KS D)",
    "length_d_normalized": "session length (normalized D)",
    "duration_d_normalized": "session duration (normalized D)",
}


@click.command()
@click.option(
    "--weeks", default=4, show_default=True, type=click.IntRange(1, 52), help="How many weeks to backtest."
)
@click.option("--test", type=PATH, metavar="TEST", help="Only compare this test's plan with the real period.")
@click.option("--run", type=PATH, metavar="RUN", help="With --test: compare this run of it.")
@click.option("--log", type=PATH, metavar="FILE", help="With --test: compare the tested server's log.")
@click.option(
    "--from", "start", metavar="TIME", help="With --test: the real period's start. By default the test's."
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@project_option
def evaluate(
    weeks: int, test: Path | None, run: Path | None, log: Path | None, start: str | None, as_json: bool
) -> None:
    """Backtest forecasts and fidelity on the project's own past."""
    from ctxload_assets.actions.evaluate import backtest, last_week_fidelity, test_fidelity
    from ctxload_assets.learning.history import History
    from ctxload_assets.times import parse_moment

    if not test and (run or log or start):
        raise InputError("--run, --log and --from need --test")
    history = History.load(project())
    result: dict[str, Any]
    if test:
        result = {
            "fidelity": asdict(
                test_fidelity(history, test, run=run, log=log, start=parse_moment(start) if start else None)
            )
        }
    else:
        result = asdict(backtest(history, weeks=weeks))
        if found := last_week_fidelity(history):
            result |= {"fidelity_week": found[0], "fidelity": asdict(found[1])}
    if as_json:
        click.echo(json.dumps(result, default=str))
        return
    if not test:
        _say_backtest(result)
    if "fidelity" in result:
        week = f" in the week of {result['fidelity_week']}, given its true load" if not test else ""
        say(f"Difference between the test and real traffic{week} (0 is none):")
        say_table([(f"  {words}", f"{result['fidelity'][name]:.3f}") for name, words in _FIDELITY.items()])
    else:
        say("Fidelity needs a whole week of logs after the first `groups.initial_weeks`.")


def _say_backtest(result: dict[str, Any]) -> None:
    if not result["weeks"]:
        say("There is too little history to backtest forecasts: that takes 13 days.")
    tables = {
        "Forecast error, as a share of the hourly requests:": [
            ("  Week from", "Forecast", "Last week repeated"),
            *(
                (f"  {week['origin']:%Y-%m-%d}", f"{week['error']:.1%}", f"{week['last_week_error']:.1%}")
                for week in result["weeks"]
            ),
        ],
        "What each facet contributes:": [
            ("  Facet", "Error with it", "Without it"),
            *(
                (f"  {part['facet']}", f"{part['error']:.1%}", f"{part['error_without']:.1%}")
                for part in result["contributions"]
            ),
        ],
        "Spikes that no facet explains. Label them with `ctxload context add`:": [
            ("  From", "To", "Times the expected load"),
            *(
                (f"  {one['start']:%Y-%m-%d %H:%M}", f"{one['end']:%Y-%m-%d %H:%M}", f"{one['factor']:.1f}")
                for one in result["spikes"]
            ),
        ],
    }
    for title, rows in tables.items():
        if len(rows) > 1:
            say(title)
            say_table(rows)
            say()
