"""Log files as blocks of whole lines, whatever their compression."""

import bz2
import gzip
import io
import lzma
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import polars as pl
import polars.selectors as cs
import zstandard

from ctxload_assets.errors import InputError

BLOCK_BYTES, SMALL_BYTES = 16 * 2**20, 2**20
MAX_LINE_BYTES = 2**18
_PARQUET_ROWS = 100_000
_DECOMPRESSORS: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"\x28\xb5\x2f\xfd": lambda file: zstandard.ZstdDecompressor().stream_reader(
        file, read_across_frames=True
    ),
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
_DAMAGE = (
    EOFError,
    gzip.BadGzipFile,
    zlib.error,
    lzma.LZMAError,
    zstandard.ZstdError,
    pl.exceptions.PolarsError,
)


class LogFile:
    """Iterates over blocks that end where a line does. The same bytes are always cut at the same places.

    A damaged file ends at its last whole line, and `damaged` is then set.
    """

    def __init__(self, path: Any, block_bytes: int | None = None) -> None:
        self.path = path
        self.damaged = False
        self._block_bytes = block_bytes or BLOCK_BYTES

    def __iter__(self) -> Iterator[bytes]:
        pieces: list[bytes] = []
        size = 0
        try:
            for piece in self._text():
                while (end := piece.find(b"\n", max(0, self._block_bytes - size - 1)) + 1) > 0:
                    yield b"".join([*pieces, memoryview(piece)[:end]])
                    pieces, size, piece = [], 0, piece[end:]
                # The rest of a line past the limit is dropped, so that it cannot fill the memory.
                if size <= self._block_bytes + MAX_LINE_BYTES:
                    pieces.append(piece)
                    size += len(piece)
        except _DAMAGE:
            self.damaged = True
        except OSError as error:
            # bz2 reports damage as a bare OSError.
            if error.errno is not None or type(error) is not OSError:
                raise InputError(
                    f"cannot read the file ({error.strerror or error})", place=self.path
                ) from None
            self.damaged = True
        rest = b"".join(pieces)
        if rest := rest[: rest.rfind(b"\n") + 1] if self.damaged else rest:
            yield rest

    def whole_if_small(self, stored_bytes: int) -> bytes | None:
        """All of the text, unless it is long, or is damaged or unreadable and so needs the usual way."""
        limit = min(SMALL_BYTES, self._block_bytes)
        if stored_bytes < limit:
            trial = LogFile(self.path, limit)
            with suppress(InputError):
                text = next(iter(trial), b"")
                if len(text) < limit and not trial.damaged:
                    return text
        return None

    def _text(self) -> Iterator[bytes]:
        with ExitStack() as stack:
            file: Any = stack.enter_context(self.path.open("rb"))
            if not isinstance(self.path, Path):
                file = io.BufferedReader(file)
            magic = file.peek(8)
            if magic.startswith(b"PAR1"):
                yield from _parquet_as_csv(self.path if isinstance(self.path, Path) else file.read())
                return
            for start, opener in _DECOMPRESSORS.items():
                if magic.startswith(start):
                    file = stack.enter_context(opener(file))
            piece = file.read1(2**20).removeprefix(b"\xef\xbb\xbf")
            if piece.startswith((b"\xff\xfe", b"\xfe\xff")):
                raise InputError("the file is UTF-16 text", place=self.path, hint="Save it as UTF-8.")
            only_returns = b"\n" not in piece and piece.count(b"\r") > 1
            yield piece.replace(b"\r", b"\n") if only_returns else piece
            while piece := file.read1(2**20):
                yield piece.replace(b"\r", b"\n") if only_returns else piece


def _parquet_as_csv(source: Path | bytes) -> Iterator[bytes]:
    """Parquet rows take the path of CSV lines, so accounting and recognition of repeats exist once."""
    table = pl.scan_parquet(source, glob=False).select(~(cs.nested() | cs.binary()))
    table = table.with_columns(
        cs.string().str.replace_all("[\r\n]", " "), cs.duration().dt.total_milliseconds().name.suffix("_ms")
    ).select(~cs.duration())
    for start in range(0, table.select(pl.len()).collect().item(), _PARQUET_ROWS):
        text = io.BytesIO()
        table.slice(start, _PARQUET_ROWS).collect().write_csv(text, include_header=start == 0)
        yield text.getvalue()


def lines_of(block: bytes) -> pl.DataFrame:
    text = block if block.isascii() else block.decode(errors="replace").encode()
    # Polars would unpack a block whose first letters happen to look like a compression header.
    if text[:1] in b"x(\x1f":
        return pl.read_lines(b"\n" + text).slice(1)
    return pl.read_lines(text)
