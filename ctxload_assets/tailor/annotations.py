"""The annotations file: what logs cannot know, such as bodies, accounts and tokens. The user owns it."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, PrivateAttr, model_validator

from ctxload_assets.documents import Document, Lowered, Model, Source, Texts, listed, read_text
from ctxload_assets.errors import InputError
from ctxload_assets.settings import Project, Url

ANNOTATIONS_FILE = "annotations.yaml"


def _exactly_one(model: Model, keys: tuple[str, ...]) -> None:
    if sum(getattr(model, key) not in (None, False) for key in keys) != 1:
        names = (type(model).model_fields[key].alias or key for key in keys)
        raise InputError(f"give exactly one of {', '.join(names)}")


class ValueSource(Model):
    choices: Annotated[Texts, Field(min_length=1)] | None = Field(default=None, alias="list")
    csv: str | None = None
    counter: str | None = Field(default=None, pattern=r"^-?\d{1,15}$")
    random: tuple[int, int] | None = None
    uuid: bool = False
    date: str | None = None
    env: str | None = None
    format: str = Field(default="%Y-%m-%d", pattern=r"^([^%]|%[YmdHMSs])*$")
    per: Annotated[Literal["request", "session"], Lowered] = "request"

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        _exactly_one(self, ("choices", "csv", "counter", "random", "uuid", "date", "env"))
        return self


def _regex(text: str) -> str:
    try:
        re.compile(text)
    except re.error as error:
        raise InputError(f"{text!r} is not a regular expression: {error}") from None
    return text


class Extract(Model):
    regex: Annotated[str, AfterValidator(_regex)] | None = None
    json_path: str | None = Field(default=None, alias="json")
    header: str | None = None
    cookie: str | None = None

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        _exactly_one(self, ("regex", "json_path", "header", "cookie"))
        return self


class Common(Model):
    headers: dict[Annotated[str, Field(pattern=r"^[\w!#$%&'*+.^`|~-]+$")], str] = Field(default_factory=dict)
    query: dict[str, str] = Field(default_factory=dict)
    extract: dict[str, Extract] = Field(default_factory=dict)


class Described(Common):
    form: dict[str, str] | None = None
    json_body: Any = Field(default=None, alias="json")
    body: str | None = None
    expect: Annotated[tuple[Annotated[int, Field(ge=100, le=599)], ...], BeforeValidator(listed)] = ()

    @model_validator(mode="after")
    def _one_body(self) -> Self:
        if sum(body is not None for body in (self.form, self.json_body, self.body)) > 1:
            raise InputError("give at most one of form, json and body")
        return self


class EndpointNote(Described):
    path: dict[str, str] = Field(default_factory=dict)
    skip: bool = False


class StartStep(Described):
    request: str = Field(pattern=r"^[A-Za-z]+ +/[^/].*$|^[A-Za-z]+ +/$")


class Start(Model):
    steps: Annotated[tuple[StartStep, ...], BeforeValidator(listed)] = ()
    groups: Texts = ()
    before: Texts = ()


def _steps(value: Any) -> Any:
    return {"steps": value} if isinstance(value, list) else value


def _sources(value: Any) -> Any:
    return value if isinstance(value, dict) else {"list": value}


class Annotations(Model):
    values: dict[
        str, Annotated[ValueSource, BeforeValidator(_sources, json_schema_input_type=ValueSource | list[str])]
    ] = Field(default_factory=dict)
    all: Common = Field(default_factory=Common)
    start: Annotated[Start, BeforeValidator(_steps, json_schema_input_type=Start | list[StartStep])] = Field(
        default_factory=Start
    )
    endpoints: dict[str, Annotated[EndpointNote, BeforeValidator(lambda note: note or {})]] = Field(
        default_factory=dict
    )
    hosts: dict[str, Url] = Field(default_factory=dict)
    _source: Source = PrivateAttr(Source(ANNOTATIONS_FILE))

    @property
    def source(self) -> Source:
        return self._source


def annotations_path(project: Project) -> Path:
    return project.folder / (project.settings.annotations or ANNOTATIONS_FILE)


def load_annotations(project: Project) -> Annotations:
    path = annotations_path(project)
    if not (path.exists() or project.settings.annotations):
        return Annotations()
    document = Document(read_text(path), str(path))
    annotations = document.validate(Annotations)
    annotations._source = document.source
    return annotations
