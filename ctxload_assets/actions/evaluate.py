"""How far forecasts and tests can be trusted, measured on the project's own past."""

from datetime import date, datetime
from pathlib import Path

from ctxload_assets.actions.context import current_facets
from ctxload_assets.evaluate.fidelity import Fidelity, compare
from ctxload_assets.evaluate.traffic import log_traffic, plan_traffic, real_traffic, run_traffic
from ctxload_assets.execute.verdict import load_outcome
from ctxload_assets.forecast.backtest import ForecastEvaluation, evaluate_forecasts
from ctxload_assets.learning.history import History
from ctxload_assets.learning.stages import load_model
from ctxload_assets.scenario.model import Scenario
from ctxload_assets.tailor.outlook import PERFECT
from ctxload_assets.tailor.plan import load_plan
from ctxload_assets.tailor.tailoring import tailor
from ctxload_assets.times import from_ms, in_zone, to_ms, week_bounds


def backtest(history: History, *, weeks: int = 4, contributions: bool = True) -> ForecastEvaluation:
    options, facets = history.project.settings.forecast, current_facets(history.project)
    return evaluate_forecasts(
        history.intensity,
        facets.at,
        forecaster=options.forecaster,
        custom=options.custom,
        weeks=weeks,
        contributions=contributions,
    )


def last_week_fidelity(history: History) -> tuple[date, Fidelity] | None:
    """The last whole week, tailored from its true intensity and the behavior of the weeks before it."""
    initial_until = date.fromisoformat(history.model.facts["initial_until"])
    models = {
        week: stages["model"]
        for week, stages in history.snapshot.weeks.items()
        if stages["sessions"].facts["sessions"]
    }
    if not (
        whole := [week for week, model in models.items() if week > initial_until and model.facts["settled"]]
    ):
        return None
    start, end = (from_ms(time, history.zone) for time in week_bounds(whole[-1], history.zone))
    scenario = Scenario.model_validate(
        {"timeframe": {"timerange": {"from": start, "to": end}}, "aggregation": "as-is"}
    )
    before = History.load(history.project, start)
    plan = tailor("week", scenario, before, current_facets(history.project), forecaster=PERFECT)[""].plan
    real = real_traffic(history, load_model(before.model).catalog, plan.clock[0][1], plan.end_s)
    return whole[-1], compare(plan_traffic(plan), real, plan.end_s)


def test_fidelity(
    history: History,
    test: Path,
    *,
    run: Path | None = None,
    log: Path | None = None,
    start: datetime | None = None,
) -> Fidelity:
    """A test's plan, one of its runs or a server's log of it, against the real period that it plays."""
    plan, catalog = load_plan(test), load_model(history.model).catalog
    seconds = load_outcome(run).seconds if run else plan.end_s
    tested = (
        run_traffic(run)
        if run
        else log_traffic(log, history.project, catalog, plan.warm_up_s)
        if log
        else plan_traffic(plan)
    )
    zero = to_ms(in_zone(start, history.zone)) if start else plan.clock[0][1]
    return compare(tested, real_traffic(history, catalog, zero, seconds), seconds)
