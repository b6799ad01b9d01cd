"""`context add`, `list`, `remove` and `serve`."""

import os
import threading
from contextlib import suppress
from pathlib import Path

import click

from ctxload_assets.cli.common import PATH, project, project_option, say, say_table
from ctxload_assets.errors import InputError
from ctxload_assets.serving import LOOPBACK, serving

TOKEN_VARIABLE = "CTXLOAD_CONTEXT_TOKEN"


@click.group()
@project_option
def context() -> None:
    """Store and show facets: sales, holidays, weather."""


@context.command()
@click.argument("files", metavar="FILE...", type=PATH, nargs=-1, required=True)
@project_option
def add(files: tuple[Path, ...]) -> None:
    """Store the facets of CSV, JSON or iCalendar files. New values replace stored ones for the same time."""
    from ctxload_assets.actions.context import add_facets
    from ctxload_assets.context.facets import Facets
    from ctxload_assets.context.files import read_facets

    opened = project()
    facets = Facets.of(read_facets(path, opened.zone).rows for path in files)
    add_facets(opened, facets)
    say("Stored " + ", ".join(f"{name} ({kind})" for name, kind in facets.kinds.items()) + ".")


@context.command("list")
@project_option
def list_facets() -> None:
    """Show the facets, their spans and their values."""
    from ctxload_assets.actions.context import current_facets
    from ctxload_assets.times import from_ms

    opened = project()
    facets, rows = current_facets(opened), [("Facet", "Kind", "From", "To", "Values")]
    for name, kind in facets.kinds.items():
        stored = facets.intervals(name)
        texts, numbers = stored["text"].drop_nulls().unique().sort(), stored["number"].drop_nulls().to_numpy()
        if kind == "string":
            values = ", ".join(texts.head(8)) + f" and {len(texts) - 8} more" * (len(texts) > 8)
        else:
            values = (
                f"{numbers.min():g} to {numbers.max():g}"
                if kind == "numeric"
                else f"true {numbers.sum():.0f} times"
            )
        start, end = (
            f"{from_ms(time, opened.zone):%Y-%m-%d %H:%M}" for time in (stored["start"][0], stored["end"][-1])
        )
        rows.append((name, kind, start, end, values))
    say_table(rows) if facets.kinds else say("No facets yet. Add some with `ctxload context add FILE`.")


@context.command()
@click.argument("facet")
@click.option("--from", "start", metavar="TIME", help="Remove only from this time on.")
@click.option("--to", "end", metavar="TIME", help="Remove only before this time.")
@project_option
def remove(facet: str, start: str | None, end: str | None) -> None:
    """Remove a facet that was added, or a stretch of it."""
    from ctxload_assets.actions.context import remove_facet
    from ctxload_assets.times import parse_moment

    remove_facet(project(), facet, *(parse_moment(time) if time else None for time in (start, end)))
    say(f"Removed {facet}{' in that time' * bool(start or end)}.")


@context.command()
@click.option("--host", default=LOOPBACK, show_default=True, help=f"Any but loopback needs {TOKEN_VARIABLE}.")
@click.option("--port", default=8643, show_default=True, type=click.IntRange(0, 65535))
@project_option
def serve(host: str, port: int) -> None:
    """Take JSON records at POST /context."""
    from ctxload_assets.actions.context import add_facets
    from ctxload_assets.context.server import context_app
    from ctxload_assets.serving import is_loopback

    opened, token = project(), os.environ.get(TOKEN_VARIABLE)
    if not token and not is_loopback(host):
        raise InputError(
            f"serving on {host} needs a token", hint=f"Put one in the variable {TOKEN_VARIABLE}."
        )
    app = context_app(lambda facets: add_facets(opened, facets), opened.zone, token)
    with serving(app, port, host) as address, suppress(KeyboardInterrupt):
        say(f"Taking records at POST {address}/context. Ctrl-C stops.")
        threading.Event().wait()
