"""Forecasters by name. Each imports its libraries only when it is used."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec

from ctxload_assets.arrays import Floats
from ctxload_assets.errors import InputError, suggest
from ctxload_assets.forecast.last_week import repeat_last_week
from ctxload_assets.forecast.problem import Forecaster, Problem
from ctxload_assets.times import HOUR_MS, MINUTE_MS

FINE_STEP = 15 * MINUTE_MS


@dataclass(frozen=True)
class Method:
    """A forecaster and how to use it."""

    predict: Forecaster
    step: int = HOUR_MS
    """Load that was counted more finely is averaged over steps of this length."""
    least_steps: int = 48
    """With fewer known steps, `last-week` stands in."""
    uses_facets: bool = True


def _default(problem: Problem) -> Floats:
    from ctxload_assets.forecast.adapter import predict_together
    from ctxload_assets.forecast.model.forecaster import ContextForecaster

    return predict_together(ContextForecaster(), problem)


def _prophet(problem: Problem, cluster: str | None) -> Floats:
    from sktime.forecasting.fbprophet import Prophet

    from ctxload_assets.forecast.adapter import predict_each

    return predict_each("prophet", lambda _: Prophet(uncertainty_samples=0), problem, cluster)


def _telescope(problem: Problem, cluster: str | None) -> Floats:
    from ctxload_assets.forecast.adapter import predict_each
    from ctxload_assets.forecast.telescope import telescope

    return predict_each("telescope", telescope, problem, cluster)


def _custom(name: str, spec: str, cluster: str | None) -> Method:
    from sktime.forecasting.base import BaseForecaster
    from sktime.registry import craft

    from ctxload_assets.forecast.adapter import predict_each

    hint = "Write an sktime forecaster like ThetaForecaster(sp=24), and install what it needs."
    try:
        model = craft(spec, safe=True)
    except Exception as error:
        reason = str(error.__cause__ or "it is not a call of a known class").rstrip(".")
        raise InputError(f"cannot build forecaster {name!r} from {spec!r}: {reason}", hint=hint) from error
    if not isinstance(model, BaseForecaster):
        raise InputError(f"forecaster {name!r} is {spec!r}, which does not forecast", hint=hint)
    return Method(partial(predict_each, name, lambda _: model.clone(), cluster=cluster))


LAST_WEEK = Method(repeat_last_week, FINE_STEP, least_steps=1, uses_facets=False)
DEFAULT = Method(_default, FINE_STEP, least_steps=4)
BUILT_IN: dict[str, Callable[[str | None], Method]] = {
    "default": lambda _: DEFAULT,
    "last-week": lambda _: LAST_WEEK,
    "prophet": lambda cluster: Method(partial(_prophet, cluster=cluster)),
    "telescope": lambda cluster: Method(partial(_telescope, cluster=cluster)),
}


def choose(name: str, custom: Mapping[str, str], cluster: str | None = None) -> Method:
    """The forecaster of that name. `custom` maps further names to sktime specifications.

    Those that fit a model for each group spread the groups over the `cluster`.
    """
    if name == "perfect":
        raise InputError(
            "the forecaster 'perfect' replays a project's stored traffic, so it cannot be used here",
            hint="Use it with `ctxload tailor --as-of`.",
        )
    if name == "prophet" and find_spec("prophet") is None:
        raise InputError("Prophet is not installed", hint="Run: pip install prophet")
    if name in BUILT_IN:
        return BUILT_IN[name](cluster)
    if name in custom:
        return _custom(name, custom[name], cluster)
    raise InputError(f"unknown forecaster {name!r}", hint=suggest(name, [*BUILT_IN, "perfect", *custom]))
