"""Enter a file's parsed blocks in the ledger, without the lines that it has already."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from ctxload_assets.logs.files import LogFile, lines_of
from ctxload_assets.logs.ledger import Block, Ledger
from ctxload_assets.logs.lines import Lines
from ctxload_assets.logs.looking import wrong_format
from ctxload_assets.logs.packed_lines import PackedLines
from ctxload_assets.logs.parsing import MAX_FAILED_SHARE, Parsed
from ctxload_assets.logs.reader import Reader
from ctxload_assets.logs.repeats import repeated

MIN_FAILED_LINES = 20
# A file is refused without reading on once this many lines have failed and none has not.
_HOPELESS_LINES = 10_000
FILE_KEY_BYTES = 4096


@dataclass
class Reading:
    """One file's outcome, which enters the ledger whole or not at all."""

    file: LogFile
    reader: Reader
    signature: list[Any] | None
    key: str = ""
    added: list[Block] = field(default_factory=list)
    removed: set[str] = field(default_factory=set)
    digests: dict[str, list[object]] = field(default_factory=dict)
    reread: bool = False
    failed: int = 0
    judged: int = 0
    examples: list[str] = field(default_factory=list)


@dataclass
class Piece:
    """A block on its way through the parser. One that is known byte for byte is not parsed."""

    text: bytes
    offset: int
    digest: str
    parsed: Callable[[], Parsed] | None


def digest_of(*parts: bytes) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part)
    return digest.hexdigest()[:32]


def enter(piece: Piece, reading: Reading, ledger: Ledger, packed: PackedLines) -> None:
    if piece.parsed is None:
        _, failed, judged = ledger.digests[piece.digest]
    else:
        parsed = piece.parsed()
        failed, judged = parsed.lines.failed, parsed.lines.judged
        if failed and not reading.examples:
            reading.examples = lines_of(piece.text)["line"].filter(parsed.lines.is_rejected).head(3).to_list()
        reading.digests[piece.digest] = [reading.reader.fingerprint, failed, judged]
        _add_new_lines(parsed, piece, reading, ledger, packed)
    reading.failed += failed
    reading.judged += judged
    if reading.failed == reading.judged > _HOPELESS_LINES:
        commit(reading, ledger)


def _add_new_lines(
    parsed: Parsed, piece: Piece, reading: Reading, ledger: Ledger, packed: PackedLines
) -> None:
    lines = parsed.lines
    open_end = None if piece.text.endswith(b"\n") else _open_end(piece, reading.key)
    if known := _known_lines(lines, piece, reading, ledger, small_too=packed.may_hold(lines)):
        repeats = repeated(lines.rows["line"], known, lines.is_request, open_end=open_end is not None)
        if repeats.any():
            lines, open_end = lines[~repeats], None if repeats[-1] else open_end
    if len(lines):
        reader = reading.reader.fingerprint
        reading.added.append(
            ledger.write(lines, reader, piece.offset, proxied=parsed.proxied, open_end=open_end)
        )


def _open_end(piece: Piece, file_key: str) -> list[object]:
    start = piece.text.rfind(b"\n") + 1
    key = file_key if piece.offset + start >= FILE_KEY_BYTES else ""
    return [key, piece.offset + start, len(piece.text) - start, digest_of(piece.text[start:])]


def _completes(piece: Piece, file_key: str, block: Block) -> bool:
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
        and digest_of(piece.text[start : start + length]) == digest
    )


def _known_lines(
    new: Lines, piece: Piece, reading: Reading, ledger: Ledger, *, small_too: bool
) -> list[pl.Series]:
    """The line keys of stored blocks that may share lines with this one. Retires those that it replaces."""
    start, end = (new.days[0][0], new.days[-1][1] + 1) if new.days else (0, 0)
    by_time = {block.id: block for block in ledger.between(start, end, small_too=small_too)}
    near = by_time | {block.id: block for block in ledger.beyond_times(new.keys, reading.reader.fingerprint)}
    known = []
    for block in near.values():
        cut_short = _completes(piece, reading.key, block)
        other_reader = block.reader != reading.reader.fingerprint
        # Every CSV file starts with the same line, so among requests the times decide.
        related = cut_short or block.id in by_time or other_reader or not block.days
        if block.id in reading.removed or not related:
            continue
        lines = ledger.line_keys(block).head(block.lines - cut_short)
        if other_reader and lines.is_in(new.rows["line"].implode()).all():
            reading.removed.add(block.id)
            reading.reread = reading.reread or bool(block.days)
            continue
        if cut_short:
            reading.removed.add(block.id)
            if len(lines):
                whole = Lines.of(ledger.rows(block).head(len(lines)))
                reading.added.append(ledger.write(whole, block.reader, block.offset, proxied=block.proxied))
        if len(lines):
            known.append(lines)
    return known


def commit(reading: Reading, ledger: Ledger) -> None:
    path = reading.file.path
    if reading.failed >= MIN_FAILED_LINES and reading.failed > MAX_FAILED_SHARE * reading.judged:
        cause = f"{reading.failed:,} of {reading.judged:,} lines cannot be read"
        raise wrong_format(path, reading.reader, cause, reading.examples)
    for block_id in reading.removed:
        ledger.remove(block_id)
    for block in reading.added:
        ledger.add(block)
    ledger.digests.update(reading.digests)
    ledger.rereads += reading.reread
    ledger.files[ledger.name_of(path)] = [reading.signature, reading.reader.fingerprint, reading.file.damaged]
