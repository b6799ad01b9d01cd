"""Clauses by name. Built-in ones and users' plug-ins register in the same way."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

from ctxload_assets.documents import Model, Tagged
from ctxload_assets.errors import InputError, suggest

C = TypeVar("C", bound=Model)
D = TypeVar("D", bound=type[Model])


class Registry(Generic[C]):
    def __init__(self, what: str) -> None:
        self.what = what
        self.classes: dict[str, Any] = {}

    def register(self, *names: str) -> Callable[[D], D]:
        def add(clause: D) -> D:
            self.classes.update(dict.fromkeys(names, clause))
            return clause

        return add

    def parse(self, value: Any) -> C:
        """Accept `!name {...}`, a bare `name`, or `name: {...}`."""
        if isinstance(value, str):
            value = Tagged(value, None)
        elif isinstance(value, dict) and len(value) == 1:
            value = Tagged(*next(iter(value.items())))
        if isinstance(value, Model):
            return value  # type: ignore[return-value]
        if not isinstance(value, Tagged):
            raise InputError(
                f"this {self.what} has no tag", hint=f"Start it with one of !{', !'.join(self.classes)}."
            )
        name = value.tag.strip().lower().replace("_", "-").replace(" ", "-")
        if name not in self.classes:
            raise InputError(f"unknown {self.what} {value.tag!r}", hint=suggest(name, self.classes))
        clause: C = self.classes[name].model_validate(value.value or {})
        return clause
