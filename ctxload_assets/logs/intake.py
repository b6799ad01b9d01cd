"""Bring new and changed log files into the ledger, each line once."""

import hashlib
import os
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

import polars as pl

from ctxload_assets.errors import InputError, naming
from ctxload_assets.logs.files import LogFile, find_files, lines_of
from ctxload_assets.logs.formats.base import Format
from ctxload_assets.logs.formats.catalog import AUTO, FORMATS, format_of
from ctxload_assets.logs.ledger import Block, Ledger
from ctxload_assets.logs.reader import REJECTED, Reader
from ctxload_assets.logs.repeats import line_keys, repeated
from ctxload_assets.progress import progress
from ctxload_assets.settings import LogSource, Project
from ctxload_assets.store.files import signature
from ctxload_assets.store.store import Store
from ctxload_assets.times import week_of

MAX_FAILED_SHARE, MIN_FAILED_LINES = 0.2, 20
_SAVE_EVERY_S = 5
_FILE_KEY_BYTES = 4096


@dataclass
class _Reading:
    """One file's outcome, which enters the ledger whole or not at all."""

    file: LogFile
    reader: Reader
    signature: list[int] | None
    key: str = ""
    added: list[Block] = field(default_factory=list)
    removed: set[str] = field(default_factory=set)
    digests: dict[str, list[object]] = field(default_factory=dict)
    reread: bool = False
    failed: int = 0
    judged: int = 0
    examples: list[str] = field(default_factory=list)


@dataclass
class _Piece:
    """A block on its way through the parser. One that is known byte for byte is not parsed."""

    text: bytes
    offset: int
    digest: str
    parsed: Future[tuple[pl.DataFrame, bool]] | None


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
        if ledger.files.get(str(path), [])[:2] != [signature(path), reader.fingerprint]
        and ledger.store.root not in path.parents
    }


def take_in(project: Project, ledger: Ledger) -> None:
    """The caller holds the store's write lock."""
    pending = pending_files(project, ledger, ledger.store.key)
    if pending:
        sizes = {path: (signature(path) or [0])[0] for path in pending}
        with progress("Reading logs", sum(sizes.values())) as advance:
            try:
                _read_files(pending, ledger, lambda path: advance(sizes[path]))
            finally:
                ledger.save()
        for path in (ledger.store.root / "blocks").glob("*.parquet"):
            if path.stem not in ledger.blocks:
                path.unlink()
    if not any(block.days for block in ledger.blocks.values()):
        path, reader = next(iter(pending.items()), None) or _any_file(project, ledger)
        raise wrong_format(path, reader, "no line of the logs is a request")


def _any_file(project: Project, ledger: Ledger) -> tuple[Path, Reader]:
    return next(iter(pending_files(project, Ledger(ledger.store)).items()))


def wrong_format(path: Path, reader: Reader, cause: str, examples: list[str] | None = None) -> InputError:
    head = next(iter(LogFile(path, 2**18)), b"")
    fitting = reader.recognise(head)
    if not head.strip():
        hint = "The file is empty or damaged."
    elif fitting and fitting != reader.source.format and reader.source.format != AUTO:
        hint = f"The format {fitting!r} would fit: set `format: {fitting}` in ctxload.yaml."
    elif fitting:
        hint = "Only some lines fit. Give each format its own files, or take this file out of `logs`."
    else:
        hint = (
            f"None of the formats {', '.join(FORMATS)} fits. Give your server's log_format or LogFormat "
            "string as the format, or name the time and url columns under `fields`."
        )
    lines = examples or head.decode(errors="replace").splitlines()[:3]
    return InputError(cause, place=path, hint=hint, private="\n".join(f"  {line[:200]!r}" for line in lines))


def _read_files(pending: dict[Path, Reader], ledger: Ledger, done: Callable[[Path], None]) -> None:
    """Parse a few blocks ahead on all cores, and enter them strictly in order."""
    workers = min(os.cpu_count() or 1, 8)
    saved = time.monotonic()
    queue: deque[tuple[_Reading, _Piece | None]] = deque()

    def enter_next() -> None:
        nonlocal saved
        reading, piece = queue.popleft()
        with naming(reading.file.path):
            if piece:
                _enter(piece, reading, ledger)
                return
            _commit(reading, ledger)
        done(reading.file.path)
        if time.monotonic() - saved > _SAVE_EVERY_S:
            ledger.save()
            saved = time.monotonic()

    with ThreadPoolExecutor(workers) as pool:
        for path, reader in pending.items():
            reading = _Reading(LogFile(path), reader, signature(path))
            for piece in _pieces(reading, ledger, pool) if reading.signature else ():
                queue.append((reading, piece))
                while len(queue) > workers + 1:
                    enter_next()
            queue.append((reading, None))
        while queue:
            enter_next()


def _digest(*parts: bytes) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part)
    return digest.hexdigest()[:32]


def _pieces(reading: _Reading, ledger: Ledger, pool: ThreadPoolExecutor) -> Iterator[_Piece]:
    reader, offset, before, format = reading.reader, 0, "", None

    def parse(text: bytes, format: Format, before: str) -> tuple[pl.DataFrame, bool]:
        rows, proxied = reader.read(text, format, before)
        return rows.with_columns(line_keys(rows["line"])), proxied

    for text in reading.file:
        if format is None:
            format, reading.key = _format(reader, text), _digest(text[:_FILE_KEY_BYTES])
        digest = _digest(before.encode(), text)
        known = ledger.digests.get(digest, [None])[0] == reader.fingerprint
        yield _Piece(text, offset, digest, None if known else pool.submit(parse, text, format, before))
        offset, before = offset + len(text), format.carry(text, before)


def _enter(piece: _Piece, reading: _Reading, ledger: Ledger) -> None:
    reader = reading.reader.fingerprint
    if piece.parsed is None:
        _, failed, judged = ledger.digests[piece.digest]
    else:
        rows, proxied = piece.parsed.result()
        rejected = rows["reason"].is_in(REJECTED).fill_null(False)
        failed, judged = (
            rejected.sum(),
            len(rows) - rows["reason"].is_in(["blank line", "header or comment"]).sum(),
        )
        if failed and not reading.examples:
            reading.examples = lines_of(piece.text)["line"].filter(rejected).head(3).to_list()
        reading.digests[piece.digest] = [reader, failed, judged]
        open_end = None if piece.text.endswith(b"\n") else _open_end(piece, reading.key)
        known = _known_lines(rows, piece, reading, ledger)
        repeats = repeated(rows["line"], known, open_end=open_end is not None) if known else None
        if repeats is not None and repeats.any():
            rows, open_end = rows.filter(~repeats), None if repeats[-1] else open_end
        if len(rows):
            reading.added.append(ledger.write(rows, reader, piece.offset, proxied=proxied, open_end=open_end))
    reading.failed += failed
    reading.judged += judged
    if reading.failed == reading.judged > 10_000:
        _commit(reading, ledger)


def _open_end(piece: _Piece, file_key: str) -> list[object]:
    start = piece.text.rfind(b"\n") + 1
    key = file_key if piece.offset + start >= _FILE_KEY_BYTES else ""
    return [key, piece.offset + start, len(piece.text) - start, _digest(piece.text[start:])]


def _completes(piece: _Piece, file_key: str, block: Block) -> bool:
    """Whether the piece has more of the line at which `block` was cut off."""
    if not block.open_end:
        return False
    key, offset, length, digest = block.open_end
    start = offset - piece.offset
    goes_on = piece.text[start + length : start + length + 1] not in (b"", b"\r", b"\n")
    return (
        key in ("", file_key)
        and start >= 0
        and goes_on
        and _digest(piece.text[start : start + length]) == digest
    )


def _known_lines(rows: pl.DataFrame, piece: _Piece, reading: _Reading, ledger: Ledger) -> list[pl.Series]:
    """The line keys of stored blocks that may share lines with this one. Retires those that it replaces."""
    keys, times = rows["line"], rows["time"].drop_nulls().to_numpy()
    start, end = (times.min(), times.max() + 1) if len(times) else (0, 0)
    stored = [block for block in ledger.blocks.values() if block.id not in reading.removed]
    starts_here = pl.Series([block.first_line for block in stored], dtype=pl.UInt64).is_in(keys.implode())
    known = []
    for block, starts in zip(stored, starts_here, strict=True):
        cut_short = _completes(piece, reading.key, block)
        other_reader = block.reader != reading.reader.fingerprint
        # Every CSV file starts with the same line, so among requests the times decide.
        if not (cut_short or block.overlaps(start, end) or (starts and (other_reader or not block.days))):
            continue
        lines = ledger.rows(block, ["line"])["line"].head(block.lines - cut_short)
        if other_reader and lines.is_in(keys.implode()).all():
            reading.removed.add(block.id)
            reading.reread = reading.reread or bool(block.days)
            continue
        if cut_short:
            reading.removed.add(block.id)
            if len(lines):
                whole = ledger.rows(block).head(len(lines))
                reading.added.append(ledger.write(whole, block.reader, block.offset, proxied=block.proxied))
        if len(lines):
            known.append(lines)
    return known


def _commit(reading: _Reading, ledger: Ledger) -> None:
    path = reading.file.path
    if reading.failed >= MIN_FAILED_LINES and reading.failed > MAX_FAILED_SHARE * reading.judged:
        cause = f"{reading.failed:,} of {reading.judged:,} lines cannot be read"
        raise wrong_format(path, reading.reader, cause, reading.examples)
    for block_id in reading.removed:
        del ledger.blocks[block_id]
    ledger.blocks.update((block.id, block) for block in reading.added)
    ledger.digests.update(reading.digests)
    ledger.rereads += reading.reread
    ledger.files[str(path)] = [reading.signature, reading.reader.fingerprint, reading.file.damaged]


def first_week_in_logs(project: Project) -> date | None:
    """A quick guess from the start of the oldest files, for use before any has been read."""
    files = pending_files(project, Ledger(Store(project.folder)))
    by_name, by_age = list(files), sorted(files, key=lambda path: path.stat().st_mtime)
    times = []
    for path in dict.fromkeys([*by_name[:3], *by_name[-3:], *by_age[:3]]):
        head = next(iter(LogFile(path, 2**18)), b"")
        times.append(
            files[path].read(head, _format(files[path], head))[0]["time"].quantile(0.02) if head else None
        )
    return min((week_of(int(time), project.zone) for time in times if time), default=None)


def _format(reader: Reader, head: bytes) -> Format:
    name = reader.source.format
    return format_of(reader.source, (reader.recognise(head) or "combined") if name.lower() == AUTO else name)


def read_file(path: Path, project: Project) -> pl.DataFrame:
    """One file's rows, outside the ledger, in whichever of the project's or the known formats reads the most."""
    if not (blocks := list(LogFile(path))):
        raise InputError("the file is empty", place=path)
    readers = [
        Reader(source, project.zone) for source in (*project.settings.logs, LogSource(path=(str(path),)))
    ]

    def lines_read(reader: Reader) -> int:
        with suppress(InputError):
            return reader.read(blocks[0][: 2**18], _format(reader, blocks[0]))[0]["time"].count()
        return 0

    reader = max(readers, key=lines_read)
    format, before, parts = _format(reader, blocks[0]), "", []
    for block in blocks:
        parts.append(reader.read(block, format, before)[0])
        before = format.carry(block, before)
    return pl.concat(parts)
