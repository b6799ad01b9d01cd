"""The work that runs on any core or machine: a block, or many small files at once, into keyed rows."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from ctxload_assets.errors import InputError
from ctxload_assets.logs.formats.base import Format
from ctxload_assets.logs.lines import Lines
from ctxload_assets.logs.looking import format_for
from ctxload_assets.logs.reader import Reader
from ctxload_assets.logs.repeats import line_keys

MAX_FAILED_SHARE = 0.2


@dataclass(frozen=True)
class Parsed:
    lines: Lines
    proxied: bool


def parse_block(reader: Reader, text: bytes, format: Format, before: str = "") -> Parsed:
    rows, proxied = reader.read(text, format, before)
    return Parsed(Lines.of(rows.with_columns(line=line_keys(rows["line"].to_numpy()))), proxied)


def parse_together(reader: Reader, texts: Sequence[bytes]) -> list[Parsed | None]:
    """Whole small files, parsed as one text, because setting a parse up costs as much as 4,000 lines.

    None stands for a file that must be parsed alone, since it is unlike the others.
    """
    format, alike = format_for(reader, texts[0]), defaultdict(list)
    for number, text in enumerate(texts):
        alike[format.carry(text, ""), _json_keys(text)].append(number)
    parsed: dict[int, Parsed | None] = {}
    for numbers in alike.values():
        # Alone, the file at fault raises the error again, under its own name.
        with suppress(InputError):
            parsed.update(zip(numbers, _joined(reader, [texts[number] for number in numbers]), strict=True))
    return [parsed.get(number) for number in range(len(texts))]


def _json_keys(text: bytes) -> frozenset[bytes]:
    first_line = text.partition(b"\n")[0].lstrip()
    return frozenset(re.findall(rb'"([^"]+)"\s*:', first_line) if first_line.startswith(b"{") else ())


def _joined(reader: Reader, texts: list[bytes]) -> list[Parsed | None]:
    texts = [text if text.endswith(b"\n") else text + b"\n" for text in texts]
    rows, proxied = reader.read(b"".join(texts), format_for(reader, texts[0]))
    ends = np.cumsum([text.count(b"\n") for text in texts]).tolist()
    files = list(map(slice, [0, *ends], ends))
    hashes = rows["line"].to_numpy()
    keys = np.concatenate([line_keys(hashes[file]) for file in files])
    joined = Lines.of(rows.with_columns(line=keys).rechunk())
    return [Parsed(lines, proxied) if _fits(lines := joined[file]) else None for file in files]


def _fits(lines: Lines) -> bool:
    # A rejected line before the first request may be this file's own title or header.
    starts_well = lines.is_request.any() and not lines.is_rejected[: lines.is_request.argmax()].any()
    return bool(starts_well) and lines.failed <= MAX_FAILED_SHARE * lines.judged
