"""The code location: the project that `CTXLOAD_PROJECT` names, else the current folder's, else `data/`."""

import os
from pathlib import Path

from ctxload_assets.defs.build import build_definitions
from ctxload_assets.report.server import ADDRESS_VARIABLE
from ctxload_assets.settings import SETTINGS_FILE

__all__ = ["build_definitions", "defs"]

_fallback = Path.cwd() if Path(SETTINGS_FILE).exists() else Path(__file__).parent.parent / "data"
defs = build_definitions(os.environ.get("CTXLOAD_PROJECT") or _fallback, os.environ.get(ADDRESS_VARIABLE, ""))
