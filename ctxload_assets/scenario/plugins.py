"""What users' plug-ins import, and the loading of the file that `plugins` in `ctxload.yaml` names."""

import sys
import traceback
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

from ctxload_assets.errors import InputError
from ctxload_assets.scenario.adjustments import ADJUSTMENTS, Adjustment, GroupAdjustment, Workload
from ctxload_assets.scenario.aggregations import AGGREGATIONS, Aggregation, Choice, Load
from ctxload_assets.scenario.events import EVENTS, Event, Setting, TimedEvent
from ctxload_assets.scenario.intervals import Intervals, intersect, union
from ctxload_assets.scenario.timeframe import CLAUSES, Clause, Scope

__all__ = [
    "ADJUSTMENTS",
    "AGGREGATIONS",
    "CLAUSES",
    "EVENTS",
    "Adjustment",
    "Aggregation",
    "Choice",
    "Clause",
    "Event",
    "GroupAdjustment",
    "Intervals",
    "Load",
    "Scope",
    "Setting",
    "TimedEvent",
    "Workload",
    "intersect",
    "load_plugins",
    "union",
]
_MODULE = "ctxload_plugins"


def load_plugins(path: Path) -> None:
    spec = spec_from_file_location(_MODULE, path)
    if not (path.is_file() and spec and spec.loader):
        raise InputError("no such Python file", place=path, hint="Check `plugins` in ctxload.yaml.")
    sys.modules[_MODULE] = module_from_spec(spec)
    try:
        spec.loader.exec_module(sys.modules[_MODULE])
    except Exception as error:
        lines = [
            frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)
        ]
        line = lines[-1] if lines else getattr(error, "lineno", 1)
        raise InputError(
            f"the plug-in file fails with {type(error).__name__}: {error}", place=f"{path}:{line}"
        ) from None
