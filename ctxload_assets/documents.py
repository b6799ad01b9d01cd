"""YAML that users write, read into strict models with errors that name the line.

Scalars stay text until a model says what they are, so YAML's own guesses (`no`, `10:30`) never apply.
"""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, NamedTuple, TypeVar

import yaml
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    PlainSerializer,
    PlainValidator,
    ValidationError,
    model_validator,
)
from pydantic_core import ErrorDetails

from ctxload_assets.errors import InputError, suggest
from ctxload_assets.times import Duration, parse_moment

MAX_YAML_BYTES = 2**20
MAX_YAML_VALUES = 100_000
MAX_YAML_DEPTH = 60
_NOT_BLANK = re.compile(r"\S")
_CORE_TAG = "tag:yaml.org,2002:"


def read_text(path: Path, max_bytes: int = MAX_YAML_BYTES) -> str:
    try:
        if path.stat().st_size > max_bytes:
            raise InputError(f"the file is larger than the limit of {max_bytes // 2**20} MB", place=path)
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"cannot read the file ({error.strerror})", place=path) from None
    except UnicodeDecodeError:
        raise InputError("the file is not UTF-8 text", place=path, hint="Save it as UTF-8.") from None


def json_values(text: str) -> Iterator[Any]:
    """The JSON values that follow one another in a text, such as one on each line."""
    decoder, at = json.JSONDecoder(), 0
    while found := _NOT_BLANK.search(text, at):
        value, at = decoder.raw_decode(text, found.start())
        yield value


def _key(name: object) -> str:
    return re.sub(r"[-\s]+", "_", str(name).strip().lower())


class Tagged(NamedTuple):
    """A YAML value written as `!name value` or `!<name> value`."""

    tag: str
    value: Any


class Unquoted(str):
    """A scalar written without quotes, which a JSON body may take for a number or a truth value."""


class _UnknownKey(NamedTuple):
    known: list[str]


class Model(BaseModel):
    """Frozen and strict about keys, but not about their letter case. An empty value means the default."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _tidy_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        known = [info.alias or name for name, info in cls.model_fields.items()]
        tidy = {}
        for name, value in data.items():
            if _key(name) not in known:
                tidy[name] = _UnknownKey(known)
            elif value is not None:
                tidy[_key(name)] = value
        return tidy


def _decimal_comma(value: Any) -> Any:
    # Three digits after the comma could as well be thousands, so that form is left to be refused.
    if isinstance(value, str) and re.fullmatch(r"[+-]?(\d+,(\d{1,2}|\d{4,})|0,\d+)", value):
        return value.replace(",", ".")
    return value


def _moment(value: Any) -> datetime:
    moment = value if isinstance(value, datetime) else parse_moment(str(value))
    if not 1970 <= moment.year < 2200:
        raise InputError(f"{value!r} is outside the years 1970 to 2199")
    return moment


def listed(value: Any) -> Any:
    """Let a single value stand for a list of one."""
    return value if type(value) in (list, tuple) else [value]


Number = Annotated[float, BeforeValidator(_decimal_comma)]
Moment = Annotated[datetime, PlainValidator(_moment)]
Span = Annotated[
    Duration,
    PlainValidator(
        lambda value: value if isinstance(value, Duration) else Duration.parse(str(value)),
        json_schema_input_type=str,
    ),
    PlainSerializer(str),
]
Texts = Annotated[tuple[str, ...], BeforeValidator(listed)]
Lowered = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)
LoweredTexts = Annotated[Texts, AfterValidator(lambda texts: tuple(text.lower() for text in texts))]
M = TypeVar("M", bound=BaseModel)


@dataclass(frozen=True)
class Source:
    """Where a document came from, and the line on which each of its words first stands."""

    name: str
    words: Mapping[str, int] = field(default_factory=dict)

    def place(self, *words: str) -> str:
        """The place of the first of these words that the document has."""
        line = next((self.words[_key(word)] for word in words if _key(word) in self.words), None)
        return f"{self.name}:{line}" if line else self.name


class Document:
    def __init__(self, text: str, name: str, *, max_values: int = MAX_YAML_VALUES) -> None:
        self._lines: dict[tuple[str, ...], int] = {}
        self._words: dict[str, int] = {}
        self._values_left = self._max_values = max_values
        self.source = Source(name, self._words)
        # A tab counts as indentation for many editors, but not for YAML.
        text = re.sub(r"(?m)^[ \t\u00a0]+", lambda indent: " " * len(indent[0].expandtabs(2)), text)
        try:
            root = yaml.compose(re.sub("(?<=[:-])\u00a0", " ", text.lstrip("\ufeff")), yaml.SafeLoader)
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            hint = "Check the indentation, and put quotes around values with special characters."
            raise InputError(f"not valid YAML: {error.problem}", place=f"{name}:{line}", hint=hint) from None
        except yaml.YAMLError:
            raise InputError("the file holds characters that are not text", place=name) from None
        except RecursionError:
            raise InputError(f"nested deeper than the limit of {MAX_YAML_DEPTH}", place=name) from None
        self.data: Any = {} if root is None else self._read(root, ())

    def _read(self, node: yaml.Node, path: tuple[str, ...]) -> Any:
        line = self._lines.setdefault(path, node.start_mark.line + 1)
        self._values_left -= 1
        if self._values_left < 0 or len(path) > MAX_YAML_DEPTH:
            limits = f"{self._max_values:,} values and {MAX_YAML_DEPTH} levels"
            raise InputError(
                f"with aliases expanded, it passes the limits of {limits}", place=self.source.name
            )
        value: Any
        if isinstance(node, yaml.MappingNode):
            value = self._read_mapping(node, path)
        elif isinstance(node, yaml.SequenceNode):
            value = [self._read(item, (*path, str(index))) for index, item in enumerate(node.value)]
        else:
            text = node.value if getattr(node, "style", None) else Unquoted(node.value)
            value = None if node.tag == _CORE_TAG + "null" else text
            self._words.setdefault(_key(value), line)
        if node.tag.startswith(_CORE_TAG) and "python" not in node.tag:
            return value
        self._words.setdefault(_key(node.tag.lstrip("!")), line)
        return Tagged(node.tag.lstrip("!"), value)

    def _read_mapping(self, node: yaml.MappingNode, path: tuple[str, ...]) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key, item in node.value:
            line = key.start_mark.line + 1
            place = f"{self.source.name}:{line}"
            if not isinstance(key, yaml.ScalarNode):
                raise InputError("a key must be plain text", place=place)
            if key.value in own:
                raise InputError(f"key {key.value!r} appears twice", place=place, hint="Merge the two.")
            self._lines.setdefault((*path, _key(key.value)), line)
            self._words.setdefault(_key(key.value), line)
            value = self._read(item, (*path, _key(key.value)))
            if key.tag == _CORE_TAG + "merge" and all(isinstance(part, dict) for part in listed(value)):
                for part in listed(value):
                    merged = part | merged
            else:
                own[key.value] = value
        return merged | own

    def validate(self, model: type[M]) -> M:
        """The document as `model`, or one error that lists every problem."""
        try:
            return model.model_validate(self.data)
        except ValidationError as error:
            problems = error.errors()
        # A list whose items failed is also reported as too short, which says nothing new.
        problems = [problem for problem in problems if problem["type"] != "too_short"] or problems
        raise InputError("\n".join(self._describe(problem) for problem in problems[:20]))

    def _describe(self, problem: ErrorDetails) -> str:
        path: tuple[str, ...] = ()
        for part in problem["loc"]:
            if (*path, _key(part)) in self._lines:
                path = (*path, _key(part))
        return f"{self.source.name}:{self._lines.get(path, 1)}: {describe_problem(problem)}"


def describe_problem(problem: ErrorDetails) -> str:
    key = next((part for part in reversed(problem["loc"]) if isinstance(part, str)), "the top level")
    value, kind = problem["input"], problem["type"]
    if isinstance(value, _UnknownKey):
        return f"unknown key {key!r}. {suggest(key, value.known)}"
    if kind == "missing":
        return f"{key!r} is missing. Add it."
    if kind == "value_error":
        return str(problem["ctx"]["error"])
    if kind in ("model_type", "dict_type"):
        return f"{key} must be written as `key: value` pairs."
    got = f", not {value[:60]!r}" if isinstance(value, str) else ""
    return f"{key}: {problem['msg'].replace('Input', 'the value').replace('tuple', 'list')}{got}."
