"""Annotations' texts as templates in parts, so that drivers only join strings and never evaluate any."""

import json
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal
from urllib.parse import quote, unquote_plus

from ctxload_assets.documents import Source, Unquoted
from ctxload_assets.errors import InputError, suggest
from ctxload_assets.tailor.plan import Template

_PLACEHOLDER = re.compile(r"\{\{\s*([^{}|]*?)\s*\}\}")
_NUMBER_PLACEHOLDER = re.compile(r"\{\{\s*([^{}|]*?)\s*\|\s*number\s*\}\}")
_JSON_LITERAL = re.compile(r"true|false|-?(?:0|[1-9]\d*)(?:\.\d+)?")


ENCODE: dict[str, Callable[[str], str]] = {
    "raw": str,
    "url": lambda text: quote(text, safe=""),
    "json": lambda text: json.dumps(text)[1:-1],
}


def _joined(separator: str, templates: Iterable[Template]) -> Template:
    return [
        part for number, template in enumerate(templates) for part in [separator * bool(number), *template]
    ]


def compact(template: Template) -> Template:
    parts: Template = []
    for part in filter(None, template):
        if parts and isinstance(part, str) and isinstance(parts[-1], str):
            parts[-1] += part
        else:
            parts.append(part)
    return parts


@dataclass(frozen=True)
class Templates:
    known: Collection[str]
    source: Source

    def _value(self, name: str, text: str) -> str:
        if name not in self.known:
            raise InputError(
                f"unknown value {name!r}", place=self.source.place(text), hint=suggest(name, self.known)
            )
        return name

    def text(self, text: str, encoding: Literal["raw", "url", "json"] = "raw", *, safe: str = "") -> Template:
        encode = partial(quote, safe=safe) if safe else ENCODE[encoding]
        return [
            (self._value(part, text), encoding) if number % 2 else encode(part)
            for number, part in enumerate(_PLACEHOLDER.split(text))
        ]

    def pairs(self, pairs: Mapping[str, str]) -> list[Template]:
        return [[quote(name, safe="[]") + "=", *self.text(value, "url")] for name, value in pairs.items()]

    def form(self, pairs: Mapping[str, str]) -> Template:
        return _joined("&", self.pairs(pairs))

    def json(self, value: Any) -> Template:
        if isinstance(value, dict):
            return [
                "{",
                *_joined(",", ([json.dumps(key), ":", *self.json(item)] for key, item in value.items())),
                "}",
            ]
        if isinstance(value, list):
            return ["[", *_joined(",", map(self.json, value)), "]"]
        if not isinstance(value, str):
            return [json.dumps(value)]
        if isinstance(value, Unquoted) and _JSON_LITERAL.fullmatch(value):
            return [str(value)]
        if number := _NUMBER_PLACEHOLDER.fullmatch(value):
            return [(self._value(number[1], value), "raw")]
        return ['"', *self.text(value, "json"), '"']

    def url(self, url: str, route: str, path: Mapping[str, str], query: Mapping[str, str]) -> Template:
        """A logged URL with some values replaced. Its own text stays text, whatever it holds."""
        logged_path, _, logged_query = url.partition("?")
        segments: list[Template] = [[segment] for segment in logged_path.split("/")]
        for at, name in variables(route).items():
            if name in path and at < len(segments):
                before, after = re.split(r"\{.*\}", route.split("/")[at])
                segments[at] = [before, *self.text(path[name], "url"), after]
        kept: list[Template] = [
            [pair]
            for pair in logged_query.split("&")
            if pair and unquote_plus(pair.partition("=")[0]) not in query
        ]
        pairs = kept + self.pairs(query)
        return compact([*_joined("/", segments), "?" * bool(pairs), *_joined("&", pairs)])


def variables(route: str) -> dict[int, str]:
    """Each variable segment's name. A name's second use is `id2`.

    >>> variables("/a/{id}/b/{id}.json")
    {2: 'id', 4: 'id2'}
    """
    names: dict[int, str] = {}
    seen: list[str] = []
    for at, segment in enumerate(route.split("/")):
        if found := re.search(r"\{([^{}]*)\}", segment):
            seen.append(found[1])
            names[at] = found[1] + (str(seen.count(found[1])) if seen.count(found[1]) > 1 else "")
    return names
