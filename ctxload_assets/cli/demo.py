"""`demo` and `shop`."""

import threading
from contextlib import suppress
from pathlib import Path

import click

from ctxload_assets.cli import learn, run, tailor
from ctxload_assets.cli.common import PATH, say
from ctxload_assets.serving import serving


@click.command()
@click.argument("folder", metavar="[DIR]", type=PATH, default="ctxload-demo")
@click.pass_context
def demo(context: click.Context, folder: Path) -> int:
    """Learn a synthetic shop's log, tailor a test and run it."""
    from ctxload_assets.demo.making import make_demo
    from ctxload_assets.demo.shop import shop_app

    context.meta["project"] = folder
    scenario, test = folder / "scenarios" / "sneakers.yaml", folder / "tests" / "sneakers"
    say(f"1. Generating half a year of a synthetic shop's access log in {folder / 'logs'}")
    make_demo(folder)
    say("\n2. ctxload learn")
    context.invoke(learn.learn)
    say()
    context.invoke(learn.groups)
    say(f"\n3. ctxload tailor {scenario}")
    context.invoke(tailor.check, file=scenario)
    context.invoke(tailor.tailor, file=scenario, out=test)
    with serving(shop_app()) as address:
        say(f"\n4. ctxload run {test} --target {address}")
        return int(context.invoke(run.run, test=test, target=address))


@click.command()
@click.option("--port", default=8642, show_default=True, type=click.IntRange(0, 65535))
@click.option(
    "--workers", default=2, show_default=True, type=click.IntRange(1), help="Requests served at once."
)
def shop(port: int, workers: int) -> None:
    """Serve the demo shop on loopback, to run tests against."""
    from ctxload_assets.demo.shop import shop_app

    with serving(shop_app(workers), port) as address, suppress(KeyboardInterrupt):
        say(f"The demo shop is at {address}. Ctrl-C stops.")
        threading.Event().wait()
