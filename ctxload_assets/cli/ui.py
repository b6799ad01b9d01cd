"""`ui`."""

import os
import sys

import click

from ctxload_assets.cli.common import project, project_option
from ctxload_assets.serving import LOOPBACK


@click.command()
@click.option(
    "--host", default=LOOPBACK, show_default=True, help="The UI has no login, so keep it on loopback."
)
@click.option("--port", default=3000, show_default=True, type=click.IntRange(1, 65535))
@project_option
def ui(host: str, port: int) -> None:
    """Start the Dagster UI and daemon on this project."""
    from ctxload_assets.defs.launch import dagster_home

    folder = project().folder
    home = dagster_home(folder)
    os.environ.update(CTXLOAD_PROJECT=str(folder), DAGSTER_HOME=str(home), PYTHONWARNINGS="ignore")
    os.chdir(home)
    arguments = ["dev", "-m", "ctxload_assets.definitions", "--host", host, "--port", str(port)]
    os.execv(sys.executable, [sys.executable, "-m", "dagster", *arguments])
