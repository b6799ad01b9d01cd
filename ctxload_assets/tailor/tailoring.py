"""The whole way from a scenario to a plan."""

from collections.abc import Iterator
from dataclasses import dataclass

from ctxload_assets.context.facets import Facets
from ctxload_assets.groups.behavior import Behavior
from ctxload_assets.learning.history import History
from ctxload_assets.scenario.model import Scenario
from ctxload_assets.scenario.timeframe import Next, Scope, select
from ctxload_assets.tabular import column_key
from ctxload_assets.tailor.annotating import annotate
from ctxload_assets.tailor.annotations import load_annotations
from ctxload_assets.tailor.behavior import behavior_for
from ctxload_assets.tailor.outlook import Outlook, look_at
from ctxload_assets.tailor.plan import Plan
from ctxload_assets.tailor.planning import make_plan
from ctxload_assets.tailor.workload import Aggregated, aggregate

_NOTABLE = 0.01


@dataclass(frozen=True)
class Tailored:
    scenario: Scenario
    history: History
    facets: Facets
    outlook: Outlook
    aggregated: Aggregated
    plan: Plan
    notes: tuple[str, ...]


def tailor(
    name: str,
    scenario: Scenario,
    history: History,
    facets: Facets,
    *,
    forecaster: str | None = None,
    seed: int = 0,
) -> dict[str, Tailored]:
    """One test for each of the scenario's alternatives, or a single one under the empty name."""
    annotations = load_annotations(history.project)
    scope = Scope(history.start, history.now, history.zone, facets, scenario.source)
    forecaster = forecaster or scenario.forecaster or history.project.settings.forecast.forecaster
    outlook = look_at(history, scenario, select(scenario.timeframe, scope), scope, forecaster)
    tests = {}
    for key, aggregation in (scenario.alternatives or {"": scenario.aggregation}).items():
        one = scenario.model_copy(update={"aggregation": aggregation, "alternatives": {}})
        aggregated = aggregate(history, one, outlook)
        behavior = behavior_for(
            history, aggregated.workload, facets, outlook.what_if.at(aggregated.workload.time)
        )
        plan = make_plan(
            f"{name} {key}".strip(), aggregated.workload, behavior, history.endpoints, one.test, seed
        )
        plan = plan.model_copy(update={"experiments": one.exploration.experiments()})
        plan, stale = annotate(plan, annotations, history.names)
        notes = (
            *_readings(one, scope),
            *outlook.notes,
            *aggregated.notes,
            *stale,
            *_cautions(one, history, behavior),
        )
        tests[key] = Tailored(one, history, facets, outlook, aggregated, plan, notes)
    return tests


def _readings(scenario: Scenario, scope: Scope) -> Iterator[str]:
    """What was made of words that are not exactly a facet or a value."""
    events = [clause.event for clause in scenario.timeframe if isinstance(clause, Next)]
    for words in (*events, *scenario.assume):
        facet, value = scope.event(words)
        if column_key(words) not in (facet, column_key(str(value))):
            yield f"{words!r} is read as `{facet}: {str(value).lower()}`."


def _cautions(scenario: Scenario, history: History, behavior: Behavior) -> Iterator[str]:
    urls = behavior["urls"]
    if (made_up := float(urls.filter("made_up")["count"].sum()) / float(urls["count"].sum())) >= _NOTABLE:
        yield (
            f"In {made_up:.0%} of the learned requests, a value that could identify a visitor has a stand-in. "
            "Annotations can give test data for it."
        )
    if scenario.exploration.set and not history.project.settings.configure:
        yield "No `configure` command is set, so bring the target into the named configuration yourself."
    if history.snapshot.provisional:
        yield "Group ids may change until the logs cover `groups.initial_weeks`."
