"""Small logs and projects for tests."""

import os
import random
import shutil
import signal
import subprocess
import time
import urllib.error
import urllib.request
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import duckdb
import pytest
import yaml
from playwright.sync_api import sync_playwright

from ctxload_assets.actions.learn import learn
from ctxload_assets.settings import Project

MONDAY = datetime(2025, 3, 3, tzinfo=UTC)
SHARED = Path(__file__).parents[2] / "shared"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the shared data is not beside this checkout")
JOURNEYS = {
    "shopper": ["/", "/product/{}", "/product/{}", "/basket"],
    "searcher": ["/search", "/search", "/help"],
}


def at(**offset):
    return MONDAY + timedelta(**offset)


def line(moment, client="203.0.113.7", url="/", method="GET", status=200, agent="Browser/1.0"):
    stamp = f"{moment:%d/%b/%Y:%H:%M:%S %z}"
    return f'{client} - - [{stamp}] "{method} {url} HTTP/1.1" {status} 10 "-" "{agent}"\n'


def traffic(weeks, per_week=300, seed=0, journeys=JOURNEYS, first_week=0):
    """Rows of time, client and URL in time order. Each week has a session in its first and last minutes."""
    rng, rows = random.Random(seed), []
    for week in range(first_week, first_week + weeks):
        seconds = [5, 604_790, *(rng.randrange(604_800) for _ in range(per_week - 2))]
        for number, second in enumerate(seconds):
            moment, journey = at(weeks=week, seconds=second), rng.choice(list(journeys.values()))
            for url in journey[: rng.randint(2, len(journey))]:
                rows.append((moment, f"2001:db8:{seed}:{week}::{number}", url.format(rng.randint(1, 9))))
                moment += timedelta(seconds=rng.randint(5, 60))
    return sorted(row for row in rows if row[0] < at(weeks=first_week + weeks))


def log_text(rows):
    return "".join(line(*row) for row in rows)


def make_project(folder, logs=None, **settings):
    """`logs` is rows, or a mapping of file names to text or bytes."""
    (folder / "logs").mkdir(parents=True, exist_ok=True)
    for name, content in (
        logs if isinstance(logs, dict) else {"access.log": log_text(logs)} if logs else {}
    ).items():
        (folder / "logs" / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    source = {"path": "logs/*", **settings.pop("source", {})}
    settings = {"logs": [source], "groups": {"k": 4, "initial_weeks": 1}, **settings}
    (folder / "ctxload.yaml").write_text(yaml.safe_dump(settings))
    return Project.open(folder)


def learned_project(folder, logs, **settings):
    project = make_project(folder, logs, **settings)
    learn(project)
    return project


def query(project, sql):
    with duckdb.connect(project.folder / ".ctxload" / "ctxload.duckdb", read_only=True) as database:
        return database.execute(sql).fetchall()


def tables(project):
    names = ("groups", "endpoints", "weeks")
    found = {name: query(project, f"FROM {name} ORDER BY ALL") for name in names}
    return found | {
        "intensity": query(project, "SELECT * REPLACE (epoch(time) AS time) FROM intensity ORDER BY ALL")
    }


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.1)
    return found


def answers(url):
    try:
        urllib.request.urlopen(url, timeout=5).close()
    except urllib.error.HTTPError as error:
        return error.code < 500
    except OSError:
        return False
    return True


@contextmanager
def running(command, ready=lambda: True, patience_s=0, **options):
    """A server of the test's own, in its own process group."""
    options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, **options}
    with subprocess.Popen([str(word) for word in command], start_new_session=True, **options) as process:
        try:
            wait_for(lambda: process.poll() is not None or ready(), 120)
            assert process.poll() is None
            yield process
        finally:
            with suppress(ProcessLookupError, subprocess.TimeoutExpired):
                os.killpg(process.pid, signal.SIGTERM)
                process.wait(patience_s)
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


@contextmanager
def browser_page():
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)
        page = browser.new_page(viewport={"width": 1400, "height": 900})
        page.set_default_timeout(90_000)
        yield page
        browser.close()
