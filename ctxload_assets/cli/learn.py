"""`init`, `learn`, and the commands that show what was learned."""

import json
from pathlib import Path
from typing import Any

import click

from ctxload_assets.cli.common import PATH, project, project_option, say, say_notes, say_table


@click.command()
@click.argument("folder", metavar="DIR", type=PATH)
@click.argument("more_logs", nargs=-1, metavar="")
@click.option(
    "--logs", required=True, multiple=True, metavar="GLOB", help="The log files, or a folder of them."
)
@click.option(
    "--format", default="auto", metavar="F", help="A format's name, or a log_format or LogFormat string."
)
@click.option(
    "--timezone", default="UTC", show_default=True, metavar="TZ", help="The clock that your users live by."
)
@click.option(
    "--date-order", type=click.Choice(["day-first", "month-first"]), help="For dates like 01/02/2025."
)
def init(folder: Path, more_logs: tuple[str, ...], logs: tuple[str, ...], **options: Any) -> None:
    """Look at logs and write a project for them."""
    from ctxload_assets.actions.init import init_project

    survey = init_project(folder, [*logs, *more_logs], **options)
    say(f"Found {survey.files:,} file{'s' * (survey.files > 1)} in the format {', '.join(survey.formats)}.")
    if len(survey.hosts) > 1:
        say_table(
            [
                ("Host", "Share", "Role"),
                *((host, f"{share:.1%}", role) for host, (share, role) in survey.hosts.items()),
            ][:31]
        )
    say_notes(survey.notes)
    say(f"Wrote {folder / 'ctxload.yaml'}. Next: ctxload learn --project {folder}")


@click.command()
@click.option("--week", metavar="DATE", help="Learn only the week that holds this date.")
@click.option("--recluster", is_flag=True, help="Find groups anew in the first weeks. They get new ids.")
@project_option
def learn(week: str | None, recluster: bool) -> None:
    """Bring every week up to date with the logs."""
    from ctxload_assets.actions.learn import learning, outdated_weeks, read_other_sources
    from ctxload_assets.actions.status import status
    from ctxload_assets.errors import InputError
    from ctxload_assets.times import in_zone, parse_moment, to_ms, week_of

    opened = project()
    # The logs are read first, since they decide which partitions there are.
    with learning(opened, read_logs=True) as stages:
        if recluster:
            stages.recluster()
        weeks = outdated_weeks(stages)
        if week:
            weeks = [week_of(to_ms(in_zone(parse_moment(week), opened.zone)), opened.zone)]
            if weeks[0] not in stages.weeks:
                hint = f"They hold the weeks from {stages.weeks[0]} to {stages.weeks[-1]}."
                raise InputError(f"the logs have no request in the week of {weeks[0]}", hint=hint)
        if weeks:
            from ctxload_assets.defs.launch import execute_learning

            execute_learning(opened.folder, weeks)
        new_context = read_other_sources(opened)
    if weeks:
        _say_status(status(opened))
    else:
        say(
            "The context or history is updated; the logs have nothing new." if new_context else "Nothing new."
        )


def _say_status(facts: dict[str, Any]) -> None:
    lines = facts["lines"]
    say(
        "Lines: {read:,} read = {kept:,} kept + {excluded:,} excluded + {rejected:,} rejected".format(**lines)
    )
    for kind in ("excluded", "rejected"):
        if facts[kind]:
            say(f"  {kind}: " + ", ".join(f"{count:,} {reason}" for reason, count in facts[kind].items()))
    say(
        "Learned: "
        + ", ".join(
            f"{facts[name]:,} {name[: None if facts[name] != 1 else -1]}"
            for name in ("weeks", "sessions", "groups", "endpoints")
        )
    )
    if facts["sessions"]:
        start, end = (facts[name][:16].replace("T", " ") for name in ("from", "to"))
        say(f'  from {start} to {end}, which is "now" for scenarios. Weeks start on Mondays.')
    say_notes(facts["notes"])
    if facts["provisional"] and facts["sessions"]:
        say_notes(
            ["Tests can be made now, but group ids may change until the logs cover `groups.initial_weeks`."]
        )


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@project_option
def status(as_json: bool) -> None:
    """Count the lines, sessions, groups and weeks."""
    from ctxload_assets.actions.status import status

    facts = status(project())
    if as_json:
        click.echo(json.dumps(facts))
    elif facts["weeks"]:
        _say_status(facts)
    else:
        say("Nothing is learned yet. Run `ctxload learn`.")


@click.command()
@project_option
def groups() -> None:
    """Show the groups, with share, pace and typical path."""
    from ctxload_assets.learning.snapshot import learned
    from ctxload_assets.learning.summaries import groups_table, typical_paths

    opened = project()
    snapshot = learned(opened)
    paths = typical_paths(snapshot)
    rows = [("Id", "Name", "Share", "Requests", "Pace", "Since week", "Typical path")]
    for group in groups_table(snapshot, opened.settings.groups.names).iter_rows(named=True):
        pace = "-" if group["pace_s"] is None else f"{group['pace_s']:.0f} s"
        path = " > ".join(step.removeprefix("GET ") for step in paths.get(group["group_id"], ()))
        figures = f"{group['share']:.1%}", f"{group['requests_per_session'] or 0:.1f}", pace
        rows.append((group["group_id"], group["name"], *figures, group["founded"] or "-", path))
    say_table(rows)
    say("Share is of all sessions, requests are per session, and pace is the mean time between requests.")
    say("Noise is the sessions that fit no group. Tests play them too.")


@click.command()
@project_option
def endpoints() -> None:
    """Show the endpoints and their share of the requests."""
    from ctxload_assets.learning.snapshot import learned
    from ctxload_assets.learning.summaries import endpoints_table

    table = endpoints_table(learned(project())).sort("requests", descending=True, maintain_order=True)
    rows = [
        (id, f"{count:,}", f"{share:.1%}", f"{method} {route}".strip())
        for id, method, route, count, share in table.rows()
    ]
    say_table([("Id", "Requests", "Share", "Endpoint"), *rows])
