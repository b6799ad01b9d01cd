"""The `ctxload` command: its subcommands, and the way from errors to exit statuses."""

import errno
import gc
import os
import sys
from importlib.metadata import version

import click

from ctxload_assets.cli import context, demo, evaluate, forecast, learn, run, search, tailor, ui
from ctxload_assets.cli.common import project_option, say
from ctxload_assets.errors import CtxloadError, Exit

_WRONG_PATH = (FileNotFoundError, FileExistsError, IsADirectoryError, NotADirectoryError, PermissionError)


class _InOrder(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(
    cls=_InOrder,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    commands=[
        demo.demo,
        learn.init,
        learn.learn,
        learn.status,
        learn.groups,
        learn.endpoints,
        context.context,
        tailor.check,
        tailor.annotate,
        tailor.tailor,
        tailor.simulate,
        run.run,
        search.stress,
        search.hunt,
        forecast.forecast,
        evaluate.evaluate,
        ui.ui,
        tailor.schema,
        demo.shop,
    ],
)
@click.version_option(package_name="ctxload")
@project_option
def ctxload() -> None:
    """Load tests learned from access logs and tailored to the day you worry about."""


def execute(arguments: list[str]) -> int:
    """Run a command and return its exit status. Set CTXLOAD_DEBUG for tracebacks."""
    try:
        return int(ctxload.main(arguments, "ctxload", standalone_mode=False) or Exit.DONE)
    except click.ClickException as error:
        error.show()
        return Exit.BAD_INPUT
    except click.Abort:
        say("Stopped.", err=True)
        return Exit.FAULT
    except Exception as error:
        if os.environ.get("CTXLOAD_DEBUG"):
            raise
        text, status = _explained(error)
        say(f"Error: {text}", err=True)
        return status


def _explained(error: Exception) -> tuple[str, Exit]:
    if isinstance(error, CtxloadError):
        return f"{error}\n{error.private}".rstrip(), error.status
    if isinstance(error, _WRONG_PATH):
        return f"{error.filename2 or error.filename}: {error.strerror}.", Exit.BAD_INPUT
    if getattr(error, "errno", None) == errno.ENOSPC or any(
        words in str(error) for words in ("No space left", "disk is full", "disk I/O error")
    ):
        return (
            "the disk is full or failing. Nothing learned is lost: free some space and run the command again.",
            Exit.FAULT,
        )
    if isinstance(error, OSError):
        return str(error), Exit.FAULT
    cause = f"{type(error).__name__}: {error}"
    return (
        f"{cause}\nThis is a fault in ctxload {version('ctxload')}. CTXLOAD_DEBUG=1 shows where.",
        Exit.FAULT,
    )


def main() -> None:
    # The libraries make millions of objects that live to the end. Searching them for cycles, during the
    # imports and again at exit, would take about a second.
    gc.set_threshold(100_000)
    status = execute(sys.argv[1:])
    gc.freeze()
    sys.exit(status)
