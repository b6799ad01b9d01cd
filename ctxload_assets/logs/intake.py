"""Bring new and changed log files into the ledger, each line once."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from datetime import date
from pathlib import Path

from ctxload_assets.errors import InputError, naming
from ctxload_assets.logs.entering import commit, enter
from ctxload_assets.logs.files import LogFile
from ctxload_assets.logs.formats.catalog import AUTO, format_of
from ctxload_assets.logs.ledger import Ledger
from ctxload_assets.logs.looking import format_for, wrong_format
from ctxload_assets.logs.packed_lines import PackedLines
from ctxload_assets.logs.pieces import Batch, Cutter
from ctxload_assets.logs.places import find_files, version_of
from ctxload_assets.logs.reader import Reader
from ctxload_assets.progress import progress
from ctxload_assets.settings import Project
from ctxload_assets.store.store import Store
from ctxload_assets.times import week_of
from ctxload_assets.workers import workers

_SAVE_EVERY_S = 5


def pending_files(project: Project, ledger: Ledger, key: int = 0) -> dict[Path, Reader]:
    """The files that are new, changed, or last read under other settings."""
    readers: dict[Path, Reader] = {}
    for source in project.settings.logs:
        if source.format.lower() != AUTO:
            with naming(project.source.place(source.format)):
                format_of(source, source.format)
        reader = Reader(source, project.zone, key, project.settings.exclude.agents)
        for path in find_files(source.path, project.folder):
            readers.setdefault(path, reader)
    if not readers and not ledger.blocks:
        patterns = [pattern for source in project.settings.logs for pattern in source.path]
        cause = f"no file matches {', '.join(patterns)}" if patterns else "no logs are named"
        hint = "Check the paths under `logs`. A relative one starts at the project's folder."
        raise InputError(cause, place=project.source.place("logs"), hint=hint)
    return {
        path: reader
        for path, reader in readers.items()
        if ledger.files.get(ledger.name_of(path), [])[:2] != [version_of(path), reader.fingerprint]
        and not str(path).startswith(str(ledger.store.root))
    }


def take_in(project: Project, ledger: Ledger) -> None:
    """The caller holds the store's write lock."""
    pending = pending_files(project, ledger, ledger.store.key)
    if pending:
        sizes = {path: (version_of(path) or [0])[0] for path in pending}
        with progress("Reading logs", sum(sizes.values())) as advance:
            try:
                _read_files(pending, ledger, project.settings.cluster, lambda path: advance(sizes[path]))
            finally:
                ledger.save()
        ledger.packs.keep_only({block.file for block in ledger.blocks.values()})
    if not any(block.days for block in ledger.blocks.values()):
        path, reader = next(iter(pending.items()), None) or _any_file(project, ledger)
        raise wrong_format(path, reader, "no line of the logs is a request")


def _any_file(project: Project, ledger: Ledger) -> tuple[Path, Reader]:
    return next(iter(pending_files(project, Ledger(ledger.store)).items()))


def _read_files(
    pending: dict[Path, Reader], ledger: Ledger, cluster: str | None, done: Callable[[Path], None]
) -> None:
    """Parse a few batches ahead on all cores, and enter them strictly in order."""
    saved, packed = time.monotonic(), PackedLines(ledger)
    with workers(cluster, 8) as (pool, busy):
        for batch in _ahead(Cutter(ledger, pool).batches(pending), busy + 1):
            for reading, piece in batch:
                with naming(reading.file.path):
                    if piece:
                        enter(piece, reading, ledger, packed)
                    else:
                        commit(reading, ledger)
                        packed.add(reading.added)
                        done(reading.file.path)
            if time.monotonic() - saved > _SAVE_EVERY_S:
                ledger.save()
                saved = time.monotonic()


def _ahead(batches: Iterator[Batch], count: int) -> Iterator[Batch]:
    queue: deque[Batch] = deque()
    for batch in batches:
        queue.append(batch)
        if len(queue) > count:
            yield queue.popleft()
    yield from queue


def first_week_in_logs(project: Project) -> date | None:
    """A quick guess from the start of the oldest files, for use before any has been read."""
    files = pending_files(project, Ledger(Store(project.folder)))
    by_name, by_age = list(files), sorted(files, key=lambda path: path.stat().st_mtime)
    times = []
    for path in dict.fromkeys([*by_name[:3], *by_name[-3:], *by_age[:3]]):
        head = next(iter(LogFile(path, 2**18)), b"")
        times.append(
            files[path].read(head, format_for(files[path], head))[0]["time"].quantile(0.02) if head else None
        )
    return min((week_of(int(time), project.zone) for time in times if time), default=None)
