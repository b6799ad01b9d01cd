"""Options and output that several commands share."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from ctxload_assets.settings import Project

F = TypeVar("F", bound=Callable[..., Any])
PATH = click.Path(path_type=Path)


def _remember(context: click.Context, _: click.Parameter, value: Path | None) -> None:
    if value:
        context.meta["project"] = value


def project_option(command: F) -> F:
    text = "The project's folder. By default CTXLOAD_PROJECT, else the current folder."
    return click.option(
        "--project", type=PATH, metavar="DIR", expose_value=False, callback=_remember, help=text
    )(command)


target_option = click.option(
    "--target", required=True, metavar="URL", help="Where the load goes. It never comes from the logs."
)
driver_option = click.option(
    "--driver", default="locust", show_default=True, metavar="NAME", help="locust, k6 or jmeter."
)
workers_option = click.option(
    "--workers", default=1, type=click.IntRange(1, 256), help="The number of processes that send load."
)


def folder() -> Path:
    from ctxload_assets.settings import project_folder

    return project_folder(click.get_current_context().meta.get("project"))


def project() -> "Project":
    from ctxload_assets.settings import Project

    return Project.open(folder())


def project_if_any() -> "Project | None":
    from ctxload_assets.settings import SETTINGS_FILE

    named = "project" in click.get_current_context().meta
    return project() if named or (folder() / SETTINGS_FILE).exists() else None


def say(text: str = "", *, err: bool = False) -> None:
    """Text from logs and answers may hold control codes, which must not reach the terminal."""
    click.echo("".join(mark if mark.isprintable() or mark == "\n" else "?" for mark in text), err=err)


def say_notes(notes: Iterable[str]) -> None:
    for note in notes:
        say(f"Note: {note}")


def say_table(rows: Sequence[Sequence[object]]) -> None:
    """Columns that start with digits are aligned to the right."""
    cells = [[str(cell) for cell in row] for row in rows]
    columns = list(zip(*cells, strict=True))
    numeric = [all(cell[:1] in "0123456789-" and len(cell) < 14 for cell in column[1:]) for column in columns]
    widths = [max(map(len, column)) for column in columns]
    for row in cells:
        aligned = (
            cell.rjust(width) if right else cell.ljust(width)
            for cell, width, right in zip(row, widths, numeric, strict=True)
        )
        say("  ".join(aligned).rstrip())


def say_result(overview: Mapping[str, Any], out: Path, *tables: Sequence[Sequence[object]]) -> None:
    """The tables that have rows, the overview's head, and where the whole report is."""
    for table in tables:
        if len(table) > 1:
            say_table(table)
            say()
    _say_overview(overview)
    say(f"Report: {out / 'report.html'}")


def _say_overview(overview: Mapping[str, Any]) -> None:
    say(overview["lead"])
    say_table([(f"  {value}", label) for label, value in overview["figures"]])
    say_notes(overview["notes"])
