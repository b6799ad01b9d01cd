"""Make the demo project in a folder."""

import shutil
from pathlib import Path

from ctxload_assets.context.calendars import read_holidays
from ctxload_assets.context.facets import Facets
from ctxload_assets.context.files import read_facets
from ctxload_assets.demo.traffic import WEEKS, ZONE, write_logs
from ctxload_assets.errors import InputError
from ctxload_assets.settings import SETTINGS_FILE

TEMPLATE = Path(__file__).parent / "project"
_MARK = "# The demo project."


def demo_facets() -> Facets:
    """The context that the synthetic traffic follows."""
    files = (read_facets(path, ZONE) for path in sorted(TEMPLATE.glob("context/*.csv")))
    return Facets.of(facets.rows for facets in (read_holidays(["CZ"], ZONE), *files))


def make_demo(folder: Path, weeks: int = WEEKS) -> None:
    """Fill in what is missing, and overwrite nothing."""
    settings = folder / SETTINGS_FILE
    is_demo = settings.is_file() and settings.read_bytes().startswith(_MARK.encode())
    if folder.exists() and not is_demo and (folder.is_file() or any(folder.iterdir())):
        raise InputError(
            "this exists and is not the demo project", place=folder, hint="Name a new or empty folder."
        )
    for source in (TEMPLATE / SETTINGS_FILE, *TEMPLATE.rglob("*.*")):
        if not (target := folder / source.relative_to(TEMPLATE)).exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, target)
    write_logs(folder / "logs", demo_facets(), weeks)
