"""Configurations to explore: parameters that are fixed or varied, less the combinations that are left out."""

import itertools
import math
import re
from decimal import Decimal
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from ctxload_assets.documents import Model, Texts, listed
from ctxload_assets.errors import InputError, suggest
from ctxload_assets.scenario.gates import COMPARISONS, UNITS
from ctxload_assets.tabular import column_key

USERS = "users"
MAX_EXPERIMENTS = 10_000
_QUANTITY = re.compile(r"\s*(-?\d{1,15}(?:\.\d{1,15})?)\s*([^\d\s]*)\s*")


def parameter_key(name: str) -> str:
    return USERS if column_key(name) == "number_of_users" else column_key(name)


def steps_between(low: str, high: str, step: str = "1") -> list[str]:
    """
    >>> steps_between("0.5GB", "2GB", "0.5GB")
    ['0.5GB', '1GB', '1.5GB', '2GB']
    """
    parts = [found for text in (low, high, step) if (found := _QUANTITY.fullmatch(text))]
    units = {part[2].lower(): part[2] for part in parts if part[2]}
    if len(parts) < 3 or len(units) > 1:
        raise InputError(
            f"cannot count from {low} to {high} in steps of {step}", hint="Use numbers with one unit."
        )
    first, last, size = (Decimal(part[1]) for part in parts)
    if size <= 0 or not 0 <= (last - first) / size < MAX_EXPERIMENTS:
        hint = f"It must go upwards, in at most {MAX_EXPERIMENTS:,} steps."
        raise InputError(f"cannot count from {low} to {high} in steps of {step}", hint=hint)
    values = (first + number * size for number in range(int((last - first) / size) + 1))
    return [f"{value.normalize():f}{''.join(units.values())}" for value in values]


def _number(text: str) -> float | None:
    found = _QUANTITY.fullmatch(text)
    return float(found[1]) * UNITS.get(found[2].lower(), 1) if found else None


def _matches(value: str, test: str) -> bool:
    """`test` is a value, or a comparison such as `> 2GB`."""
    comparison, wanted = re.fullmatch(r"\s*([<>]=?)?\s*(.*)", test, re.DOTALL).groups()  # type: ignore[union-attr]
    left, right = _number(value), _number(wanted)
    if left is None or right is None:
        return not comparison and value.lower() == wanted.lower()
    return bool(COMPARISONS[comparison](left, right)) if comparison else left == right


def _keyed(values: dict[str, Any]) -> dict[str, Any]:
    return {parameter_key(name): value for name, value in values.items()}


_Values = Annotated[dict[str, str], AfterValidator(_keyed)]


class Exploration(Model):
    set: _Values = Field(default_factory=dict)
    vary: Annotated[dict[str, Annotated[Texts, Field(min_length=1)]], AfterValidator(_keyed)] = Field(
        default_factory=dict
    )
    without: Annotated[tuple[_Values, ...], BeforeValidator(listed)] = ()

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if math.prod(map(len, self.vary.values())) > MAX_EXPERIMENTS:
            raise InputError(f"there are more combinations than the limit of {MAX_EXPERIMENTS:,}")
        for name in (name for combination in self.without for name in combination if name not in self.vary):
            raise InputError(f"{name!r} is left out but not varied", hint=suggest(name, self.vary))
        for count in self.vary.get(USERS, ()):
            if not re.fullmatch(r"\d+(\.\d+)?", count) or not float(count):
                raise InputError(f"{count!r} is not a number of users")
        if self.vary and not self.experiments():
            raise InputError("every combination is left out")
        return self

    def experiments(self) -> list[dict[str, str]]:
        """Each configuration, or none if no parameter is named."""
        combinations = (
            dict(zip(self.vary, values, strict=True)) for values in itertools.product(*self.vary.values())
        )
        return [
            self.set | one
            for one in combinations
            if (one or self.set)
            and not any(
                all(_matches(one[name], test) for name, test in rule.items()) for rule in self.without
            )
        ]

    def describe(self) -> list[str]:
        said = [f"{name} is {value}" for name, value in self.set.items()]
        said += [
            f"{name} among ({', '.join(values[:12])}{', ...' * (len(values) > 12)})"
            for name, values in self.vary.items()
        ]
        said += [
            "not " + " with ".join(f"{name} {test}" for name, test in rule.items()) for rule in self.without
        ]
        return [*said, f"{len(self.experiments()):,} experiments"] if self.vary else said
