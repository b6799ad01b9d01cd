"""Adjustments: what the user knows and no forecast can, applied to the aggregated workload."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import Field, model_validator

from ctxload_assets.arrays import Floats
from ctxload_assets.documents import Model, Number, Texts
from ctxload_assets.errors import InputError
from ctxload_assets.groups.names import find_group
from ctxload_assets.scenario.registry import Registry

_SHORTEST_SESSION_S = 1.0


@dataclass(frozen=True)
class Workload:
    """One row per step of the test and one column per group. Arrivals and requests are per second.

    `time` is each step's start on the timeframe's clock, and `seconds` its length.
    `usual` holds each group's mean users, arrivals and requests over the learned past.
    """

    time: pl.Series
    seconds: Floats
    names: Mapping[int, str]
    users: Floats
    arrivals: Floats
    requests: Floats
    usual: tuple[Floats, Floats, Floats]

    def times(self, factor: Floats | float) -> Self:
        users, arrivals, requests = (values * factor for values in (self.users, self.arrivals, self.requests))
        return replace(self, users=users, arrivals=arrivals, requests=requests)


class Adjustment(Model):
    def apply(self, workload: Workload) -> Workload:
        raise NotImplementedError

    def describe(self) -> str:
        return repr(self)


ADJUSTMENTS: Registry[Adjustment] = Registry("adjustment")


class GroupAdjustment(Adjustment):
    group: Texts = ()
    groups: Texts = ()

    @property
    def named(self) -> tuple[str, ...]:
        return self.group + self.groups

    def chosen(self, workload: Workload) -> NDArray[np.bool_]:
        """One mark per column: the named groups, or all."""
        columns = [list(workload.names).index(find_group(group, workload.names)) for group in self.named]
        return np.isin(np.arange(len(workload.names)), columns) | (not columns)

    @property
    def whom(self) -> str:
        return f" in group {', '.join(self.named)}" if self.named else ""


@ADJUSTMENTS.register("users-multiplied")
class UsersMultiplied(GroupAdjustment):
    factor: Number = Field(ge=0, le=1e6)

    def apply(self, workload: Workload) -> Workload:
        return workload.times(np.where(self.chosen(workload), self.factor, 1.0))

    def describe(self) -> str:
        return f"times {self.factor:g}{self.whom}"


@ADJUSTMENTS.register("users-added")
class UsersAdded(GroupAdjustment):
    amount: Number | None = Field(None, ge=-1e9, le=1e9)
    total: Number | None = Field(None, ge=-1e9, le=1e9)

    @model_validator(mode="after")
    def _one_number(self) -> Self:
        if (self.amount is None) == (self.total is None):
            raise InputError("users-added needs either `amount` (for each group) or `total`")
        return self

    def apply(self, workload: Workload) -> Workload:
        usual_users, usual_arrivals, _ = workload.usual
        concurrent = usual_users > _SHORTEST_SESSION_S * usual_arrivals
        chosen = self.chosen(workload)
        if (chosen & ~concurrent).any() if self.named else not concurrent.any():
            number, name = list(workload.names.items())[(chosen & ~concurrent).argmax()]
            raise InputError(
                f"group '{number} {name}' has no concurrent users to add to, since its sessions end at once",
                hint="Use `users-multiplied`.",
            )
        added = np.broadcast_to((chosen & concurrent) * (self.amount or 0.0), workload.users.shape)
        if self.total is not None:
            mix = workload.users * (chosen & concurrent)
            mix = np.where(mix.sum(axis=1, keepdims=True) > 0, mix, usual_users * (chosen & concurrent))
            added = self.total * mix / mix.sum(axis=1, keepdims=True)
        added = np.maximum(added, -workload.users)

        # The pace of less than one user is mostly chance, so the group's usual pace stands in there.
        def scaled(values: Floats, usual: Floats) -> Floats:
            own = (workload.users >= 1) | (added < 0)
            per_user = np.where(own, values, usual) / np.maximum(
                np.where(own, workload.users, usual_users), 1e-12
            )
            return np.maximum(values + added * per_user, 0)

        arrivals, requests = map(scaled, (workload.arrivals, workload.requests), workload.usual[1:])
        return replace(workload, users=workload.users + added, arrivals=arrivals, requests=requests)

    def describe(self) -> str:
        each = f"{self.amount:+g} users per group" if self.total is None else f"{self.total:+g} users in all"
        return each + self.whom


@ADJUSTMENTS.register("users-set")
class UsersSet(Adjustment):
    """A constant number of users, in the workload's mean mix and pace."""

    total: Number = Field(gt=0, le=1e9)

    def apply(self, workload: Workload) -> Workload:
        if not workload.users.any():
            raise InputError("this workload has no concurrent users to scale", hint="Use `users-multiplied`.")
        users, arrivals, requests = (
            np.tile(workload.seconds @ values, (len(values), 1))
            for values in (workload.users, workload.arrivals, workload.requests)
        )
        return replace(workload, users=users, arrivals=arrivals, requests=requests).times(
            self.total / users[0].sum()
        )

    def describe(self) -> str:
        return f"scaled to {self.total:g} users"
