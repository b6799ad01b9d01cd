"""Named metrics from `ctxload.yaml`, sampled while a test runs."""

import json
import math
import shlex
import subprocess
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.client import HTTPException
from typing import Any
from urllib.parse import urlencode
from urllib.request import urlopen

from ctxload_assets.errors import CtxloadError, InputError, suggest
from ctxload_assets.scenario.gates import BUILT_IN
from ctxload_assets.settings import Metric, Project
from ctxload_assets.tabular import column_key

SAMPLE_EVERY_S = 1.0
_TIMEOUT_S = 10


def _get(url: str) -> str:
    with urlopen(url, timeout=_TIMEOUT_S) as answer:
        return str(answer.read(2**20).decode())


def _only(series: list[Any]) -> Any:
    if len(series) != 1:
        raise ValueError(f"the query gives {len(series)} series, not one")
    return series[0]


def read_metric(metric: Metric, project: Project) -> float:
    value: Any
    if metric.url:
        value = _get(metric.url)
    elif metric.prometheus:
        address = f"{metric.prometheus.url.rstrip('/')}/api/v1/query?{urlencode({'query': metric.prometheus.query})}"
        data = json.loads(_get(address))["data"]
        value = data["result"][1] if data["resultType"] == "scalar" else _only(data["result"])["value"][1]
    elif metric.influxdb and project.settings.influxdb:
        from ctxload_assets.context.influx import query

        value = _only(query(project.settings.influxdb, metric.influxdb))["values"][-1][-1]
    else:
        value = subprocess.run(
            command_words(metric.command or ""),
            cwd=project.folder,
            capture_output=True,
            timeout=_TIMEOUT_S,
            check=True,
        ).stdout
    if not math.isfinite(number := float(value)):
        raise ValueError(f"the value is {number}")
    return number


def command_words(command: str | tuple[str, ...]) -> list[str]:
    """No shell is involved, so nothing in a command is expanded."""
    return shlex.split(command) if isinstance(command, str) else list(command)


@dataclass
class Watch:
    """One metric's samples as epoch seconds and value, and why the last failed sample failed."""

    metric: Metric
    samples: list[tuple[float, float]] = field(default_factory=list)
    problem: str | None = None

    def sample(self, project: Project) -> None:
        try:
            self.samples.append((time.time(), read_metric(self.metric, project)))
        except (
            OSError,
            ValueError,
            LookupError,
            TypeError,
            HTTPException,
            subprocess.SubprocessError,
            CtxloadError,
        ) as error:
            self.problem = str(error)[:200]


def watches_for(names: Iterable[str], project: Project | None) -> dict[str, Watch]:
    """Refuses an unknown metric, so call it before any load is sent."""
    known = {column_key(name): metric for name, metric in project.settings.metrics.items()} if project else {}
    watches = {}
    for name in names:
        if name.lower() not in BUILT_IN:
            if column_key(name) not in known:
                hint = f"{suggest(name, [*known, *BUILT_IN])} Others are defined under `metrics` in ctxload.yaml."
                raise InputError(f"unknown metric {name!r}", hint=hint)
            watches[column_key(name)] = Watch(known[column_key(name)])
    return watches


@contextmanager
def watching(watches: dict[str, Watch], project: Project | None) -> Iterator[None]:
    done = threading.Event()

    def keep_sampling(watch: Watch) -> None:
        assert project is not None
        watch.sample(project)
        while not done.wait(SAMPLE_EVERY_S):
            watch.sample(project)

    threads = [
        threading.Thread(target=keep_sampling, args=(watch,), daemon=True) for watch in watches.values()
    ]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        done.set()
        for thread in threads:
            thread.join()
