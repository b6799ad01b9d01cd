"""`ctxload learn` against GoAccess on the same combined-format logs, and how its cost grows.

python benchmarks/learning_speed.py LOG_FOLDER [--larger LOG_FOLDER] [--without-peer]
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import polars as pl

from ctxload_assets.demo.making import demo_facets
from ctxload_assets.demo.traffic import write_logs
from ctxload_assets.groups.model import GroupModel, sample_of
from ctxload_assets.groups.week import describe_week
from ctxload_assets.sessions.endpoints import EMPTY_CATALOG, extend
from ctxload_assets.sessions.sessions import Sessions
from ctxload_assets.settings import Settings

CTXLOAD = [sys.executable, "-m", "ctxload_assets"]


def timed(*command: object) -> tuple[float, float]:
    """A whole process's seconds and peak gigabytes."""
    began = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"failed: {command}")
    return time.perf_counter() - began, usage.ru_maxrss / 2**20


def learn(project: Path, logs: Path | None = None) -> tuple[float, float]:
    if logs:
        timed(*CTXLOAD, "init", project, "--logs", logs)
    return timed(*CTXLOAD, "learn", "--project", project)


def against_peer(label: str, scratch: Path, logs: Path, *, peer_logs: Path | None) -> float:
    seconds, memory = learn(scratch / label, logs)
    print(f"{label}: {seconds:.1f} s, {memory:.2f} GB")
    if peer_logs:
        options = ("--log-format=COMBINED", "--no-progress", "-o", scratch / "report.json")
        peer = timed("goaccess", *sorted(peer_logs.iterdir()), *options)[0]
        print(f"  GoAccess: {peer:.1f} s, {peer / seconds:.1f} times as long")
    return seconds


def write_hard_shapes(logs: Path, scratch: Path) -> None:
    """Two million of the lines in 8,000 files, and with a number of its own in every URL."""
    lines = pl.read_lines(sorted(logs.iterdir()), n_rows=2_000_000)
    parts = pl.col("line").str.splitn(" HTTP/", 2).struct
    distinct = lines.select(pl.format("{}/{} HTTP/{}", parts[0], pl.int_range(pl.len()) + 1000, parts[1]))
    shapes = {"whole": [lines], "split": lines.iter_slices(250), "distinct": [distinct]}
    for shape, files in shapes.items():
        (scratch / shape).mkdir()
        for number, rows in enumerate(files):
            rows.write_csv(scratch / shape / f"{number:04}.log", include_header=False, quote_style="never")


def hard_shapes(logs: Path, scratch: Path, *, with_peer: bool) -> None:
    # A child's peak memory starts at its parent's, so the lines are never in this process.
    with ProcessPoolExecutor(1, get_context("spawn")) as apart:
        apart.submit(write_hard_shapes, logs, scratch).result()
    # GoAccess takes too few files at once, so it gets the same lines in one.
    for label, ours, theirs in (("small files", "split", "whole"), ("distinct URLs", "distinct", "distinct")):
        against_peer(label, scratch, scratch / ours, peer_logs=scratch / theirs if with_peer else None)


def one_more_week(scratch: Path) -> None:
    write_logs(scratch / "weeks", demo_facets())
    files, logs = sorted((scratch / "weeks").iterdir()), scratch / "arriving"
    logs.mkdir()
    for known in (5, 25):
        for file in files[:known]:
            shutil.copy2(file, logs)
        learn(scratch / "weekly", logs if known == 5 else None)
        shutil.copy2(files[known], logs)
        print(f"one more week after {known}: {learn(scratch / 'weekly')[0]:.1f} s")


def grouping(endpoints: int, count: int = 1_000_000) -> None:
    """Random sessions of five requests on average, with Zipf-like popularity around each session's own interest."""
    rng, settings = np.random.default_rng(0), Settings()
    session = np.repeat(np.arange(count, dtype=np.uint32), rng.geometric(0.2, count))
    target = (rng.zipf(1.5, len(session)) + rng.zipf(1.3, count)[session] % endpoints) % endpoints
    times = session.astype(np.int64) * 600 + rng.integers(0, 60_000, len(session)).cumsum() % 60_000
    steps = pl.DataFrame({"session": session, "time": times, "target": target.astype(np.uint32)})
    steps = steps.with_columns(pl.col("time").sort().over("session"), duration=0)
    targets = pl.DataFrame({"url": [f"/page{number}" for number in range(endpoints)]}).with_columns(
        method=pl.lit("GET"), host=pl.lit(None, pl.String), status=200, requests=1, visitors=[1, 2, 3]
    )
    sessions, week = Sessions(steps, targets), np.datetime64("2025-01-06").item()
    began = time.perf_counter()
    model = GroupModel(extend(EMPTY_CATALOG, targets, (), settings.endpoints, 3))
    model = model.with_first_groups(sample_of([sessions], count), week, settings.groups, 0)
    describe_week(sessions, model, (), settings)
    first = time.perf_counter() - began
    describe_week(sessions, model.after_week(sessions, week, settings.groups), (), settings)
    later = time.perf_counter() - began - first
    rates = f"{count / first:,.0f} sessions/s in a first week, {count / later:,.0f} in a later one"
    print(f"groups and behavior, {len(model.catalog) - 1} endpoints: {rates}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("logs", type=Path)
    parser.add_argument(
        "--larger", type=Path, help="logs with many times the lines, to show how the cost grows"
    )
    parser.add_argument("--without-peer", action="store_true")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        with_peer = not arguments.without_peer
        seconds = against_peer(
            "all", scratch, arguments.logs, peer_logs=arguments.logs if with_peer else None
        )
        hard_shapes(arguments.logs, scratch, with_peer=with_peer)
        start_up = timed(sys.executable, "-c", "import dagster")[0]
        print(
            f"nothing new: {learn(scratch / 'all')[0]:.2f} s, where importing Dagster takes {start_up:.2f} s"
        )
        if arguments.larger:
            longer, memory = learn(scratch / "larger", arguments.larger)
            print(f"larger logs: {longer:.1f} s, {longer / seconds:.1f} times as long, {memory:.2f} GB")
        one_more_week(scratch)
    for endpoints in (50, 500):
        grouping(endpoints)


if __name__ == "__main__":
    main()
