"""`check`, `annotate`, `tailor` and `simulate`."""

import json
import shlex
from pathlib import Path

import click

from ctxload_assets.cli.common import (
    PATH,
    project,
    project_if_any,
    project_option,
    say,
    say_result,
    say_table,
)
from ctxload_assets.errors import InputError


@click.command()
@click.argument("file", type=PATH)
@project_option
def check(file: Path) -> None:
    """Validate a scenario, and say what it asks for."""
    from ctxload_assets.documents import read_text
    from ctxload_assets.scenario.languages import parse_scenario

    scenario = parse_scenario(read_text(file), str(file), project_if_any())
    say_table([(f"{topic}:", words) for topic, words in scenario.describe()])


@click.command()
@click.option(
    "--out", type=PATH, metavar="FILE", help="Where to write it. By default the project's annotations.yaml."
)
@project_option
def annotate(out: Path | None) -> None:
    """Draft the annotations file: logins, bodies and test data."""
    from ctxload_assets.actions.annotate import draft_annotations
    from ctxload_assets.tailor.annotations import annotations_path

    opened = project()
    if (path := out or annotations_path(opened)).exists():
        raise InputError(
            "this file is yours and stays as it is", place=path, hint="Draft another with --out."
        )
    path.write_text(draft_annotations(opened), encoding="utf-8")
    say(f"Wrote {path}. Fill in what your application needs, and tailor again.")


@click.command()
@click.argument("file", type=PATH)
@click.option("--out", required=True, type=PATH, metavar="TEST", help="The test folder to write.")
@click.option("--as-of", default="", metavar="TIME", help="Take this time for now, and use no later traffic.")
@click.option(
    "--forecaster", default="", metavar="NAME", help="default, last-week, perfect, prophet or telescope."
)
@click.option(
    "--seed", default=0, type=click.IntRange(0), metavar="N", help="The same seed draws the same sessions."
)
@project_option
def tailor(file: Path, out: Path, **options: object) -> None:
    """Turn a scenario into a test folder."""
    from ctxload_assets.actions.tailor import test_folders
    from ctxload_assets.documents import read_text
    from ctxload_assets.report.overview import OVERVIEW_FILE
    from ctxload_assets.scenario.languages import parse_scenario
    from ctxload_assets.store.files import read_json

    folders = test_folders(parse_scenario(read_text(file), str(file), project()), out)
    from ctxload_assets.defs.launch import execute_step

    paths = {"scenario": str(file.absolute()), "out": str(out.absolute())}
    execute_step(project().folder, "tailored_test", "test_folder", **paths, **options)
    for folder in folders:
        say_result(read_json(folder / OVERVIEW_FILE), folder)
    say(f"To run it: ctxload run {shlex.quote(str(folders[0]))} --target URL")


@click.command()
@click.argument("which", type=click.Choice(["settings", "annotations"]))
def schema(which: str) -> None:
    """Print the JSON Schema of the settings or annotations."""
    from ctxload_assets.schemas import json_schema
    from ctxload_assets.settings import Settings
    from ctxload_assets.tailor.annotations import Annotations

    click.echo(json.dumps(json_schema(Settings if which == "settings" else Annotations), indent=2))


@click.command()
@click.argument("test", type=PATH)
@click.option("--out", required=True, type=PATH, metavar="FILE.csv")
@project_option
def simulate(test: Path, out: Path) -> None:
    """List every request of a test, without sending any."""
    from ctxload_assets.tailor.plan import load_plan
    from ctxload_assets.tailor.simulate import write_simulation

    say(f"Wrote {write_simulation(load_plan(test), out):,} requests to {out}.")
