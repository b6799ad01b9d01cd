"""Looks at log files outside the ledger: which format fits, and what a file holds."""

from contextlib import suppress
from pathlib import Path

import polars as pl

from ctxload_assets.errors import InputError
from ctxload_assets.logs.files import LogFile
from ctxload_assets.logs.formats.base import Format
from ctxload_assets.logs.formats.catalog import AUTO, FORMATS, format_of
from ctxload_assets.logs.reader import Reader
from ctxload_assets.settings import LogSource, Project


def format_for(reader: Reader, head: bytes) -> Format:
    name = reader.source.format
    return format_of(reader.source, (reader.recognise(head) or "combined") if name.lower() == AUTO else name)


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


def read_file(path: Path, project: Project) -> pl.DataFrame:
    """One file's rows, outside the ledger, in whichever of the project's or the known formats reads the most."""
    if not (blocks := list(LogFile(path))):
        raise InputError("the file is empty", place=path)
    readers = [
        Reader(source, project.zone) for source in (*project.settings.logs, LogSource(path=(str(path),)))
    ]

    def lines_read(reader: Reader) -> int:
        with suppress(InputError):
            return reader.read(blocks[0][: 2**18], format_for(reader, blocks[0]))[0]["time"].count()
        return 0

    reader = max(readers, key=lines_read)
    format, before, parts = format_for(reader, blocks[0]), "", []
    for block in blocks:
        parts.append(reader.read(block, format, before)[0])
        before = format.carry(block, before)
    return pl.concat(parts)
