"""`ui`."""

import os
import signal
import sys

import click

from ctxload_assets.cli.common import project, project_option
from ctxload_assets.serving import LOOPBACK, UI_PORT, free_port


@click.command()
@click.option(
    "--host", default=LOOPBACK, show_default=True, help="The UI has no login, so keep it on loopback."
)
@click.option("--port", default=UI_PORT, show_default=True, type=click.IntRange(1, 65535))
@project_option
def ui(host: str, port: int) -> None:
    """Start the Dagster UI and daemon on this project."""
    from ctxload_assets.defs.launch import dagster_home
    from ctxload_assets.report.server import ADDRESS_VARIABLE, start_beside, usual_address

    folder = project().folder
    home = dagster_home(folder)
    # The same port every time keeps the links of earlier runs alive.
    server = start_beside(folder, free_port(preferred=port + 1))
    os.set_inheritable(server.fileno(), True)
    # A shell starts background jobs deaf to Ctrl-C, and Dagster would then ignore SIGTERM as well.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    os.environ.update(CTXLOAD_PROJECT=str(folder), DAGSTER_HOME=str(home), PYTHONWARNINGS="ignore")
    os.environ[ADDRESS_VARIABLE] = usual_address(folder)
    os.chdir(home)
    arguments = ["dev", "-m", "ctxload_assets.definitions", "--host", host, "--port", str(port)]
    os.execv(sys.executable, [sys.executable, "-m", "dagster", *arguments])
