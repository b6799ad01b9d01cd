"""Log files as pieces on their way through the parser, in the order of the files."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from pathlib import Path

from ctxload_assets.logs.entering import FILE_KEY_BYTES, Piece, Reading, digest_of
from ctxload_assets.logs.files import LogFile
from ctxload_assets.logs.ledger import Ledger
from ctxload_assets.logs.looking import format_for
from ctxload_assets.logs.parsing import Parsed, parse_block, parse_together
from ctxload_assets.logs.places import is_remote, version_of
from ctxload_assets.logs.reader import Reader

_BUNDLE_FILES, _BUNDLE_BYTES = 512, 8 * 2**20
# Each object in S3 takes a round trip, so small ones are fetched side by side.
_FETCHING_THREADS = 16

# What one task of the parser covers. None in place of a piece marks the end of its file.
Batch = list[tuple[Reading, Piece | None]]


@dataclass(frozen=True)
class Cutter:
    ledger: Ledger
    pool: Executor

    def batches(self, files: Mapping[Path, Reader]) -> Iterator[Batch]:
        """A batch is a block of a large file, or many small files. Its parsing has begun when it is yielded."""
        bundle: list[tuple[Reading, bytes]] = []
        size = 0
        for reading, text in _with_small_texts(files):
            full = size > _BUNDLE_BYTES or len(bundle) == _BUNDLE_FILES
            if bundle and (full or not text or reading.reader is not bundle[0][0].reader):
                yield self._bundled(bundle)
                bundle, size = [], 0
            if text:
                bundle.append((reading, text))
                size += len(text)
            else:
                yield from self._blocks(reading)
        if bundle:
            yield self._bundled(bundle)

    def _is_known(self, digest: str, reader: Reader) -> bool:
        return bool(self.ledger.digests.get(digest, [None])[0] == reader.fingerprint)

    def _blocks(self, reading: Reading) -> Iterator[Batch]:
        reader, offset, before, format = reading.reader, 0, "", None
        for text in reading.file if reading.signature else ():
            if format is None:
                format, reading.key = format_for(reader, text), digest_of(text[:FILE_KEY_BYTES])
            digest, parsed = digest_of(before.encode(), text), None
            if not self._is_known(digest, reader):
                parsed = self.pool.submit(parse_block, reader, text, format, before).result
            yield [(reading, Piece(text, offset, digest, parsed))]
            offset, before = offset + len(text), format.carry(text, before)
        yield [(reading, None)]

    def _bundled(self, bundle: Sequence[tuple[Reading, bytes]]) -> Batch:
        reader = bundle[0][0].reader
        digests = [digest_of(text) for _, text in bundle]
        new = {
            digest: text
            for digest, (_, text) in zip(digests, bundle, strict=True)
            if not self._is_known(digest, reader)
        }
        parsers: dict[str, Callable[[], Parsed]] = {}
        if new:
            together = self.pool.submit(parse_together, reader, list(new.values()))
            for number, (digest, text) in enumerate(new.items()):
                parsers[digest] = partial(_part_of, together, number, reader, text)
        batch: Batch = []
        for digest, (reading, text) in zip(digests, bundle, strict=True):
            reading.key = digest_of(text[:FILE_KEY_BYTES])
            batch += [(reading, Piece(text, 0, digest, parsers.pop(digest, None))), (reading, None)]
        return batch


def _part_of(together: Future[list[Parsed | None]], number: int, reader: Reader, text: bytes) -> Parsed:
    return together.result()[number] or parse_block(reader, text, format_for(reader, text))


def _with_small_texts(files: Mapping[Path, Reader]) -> Iterator[tuple[Reading, bytes | None]]:
    """Each file, with all of its text if that is little."""

    def opened(path: Path) -> tuple[Reading, bytes | None]:
        reading = Reading(LogFile(path), files[path], version_of(path))
        return reading, reading.file.whole_if_small(reading.signature[0]) if reading.signature else None

    for remote, run in groupby(files, is_remote):
        if not remote:
            yield from map(opened, run)
            continue
        paths = list(run)
        with ThreadPoolExecutor(_FETCHING_THREADS) as fetching:
            for first in range(0, len(paths), 4 * _FETCHING_THREADS):
                yield from fetching.map(opened, paths[first : first + 4 * _FETCHING_THREADS])
