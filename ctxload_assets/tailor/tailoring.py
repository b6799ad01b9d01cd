"""The whole way from a scenario to a plan."""

from dataclasses import dataclass

from ctxload_assets.context.facets import Facets
from ctxload_assets.learning.history import History
from ctxload_assets.scenario.model import Scenario
from ctxload_assets.scenario.timeframe import Scope, select
from ctxload_assets.tailor.annotating import annotate
from ctxload_assets.tailor.annotations import load_annotations
from ctxload_assets.tailor.behavior import behavior_for
from ctxload_assets.tailor.outlook import Outlook, look_at
from ctxload_assets.tailor.plan import Plan
from ctxload_assets.tailor.planning import make_plan
from ctxload_assets.tailor.workload import Aggregated, aggregate


@dataclass(frozen=True)
class Tailored:
    scenario: Scenario
    history: History
    facets: Facets
    outlook: Outlook
    aggregated: Aggregated
    plan: Plan
    annotation_notes: list[str]

    @property
    def notes(self) -> list[str]:
        provisional = ["The groups are provisional until the initial weeks are complete."]
        unapplied = self.scenario.exploration.set and not self.history.project.settings.configure
        return [
            *["No `configure` command is set, so bring the target into the named configuration yourself."]
            * bool(unapplied),
            *self.outlook.notes,
            *self.aggregated.notes,
            *self.annotation_notes,
            *provisional * self.history.snapshot.provisional,
        ]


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
        tests[key] = Tailored(
            one, history, facets, outlook, aggregated, *annotate(plan, annotations, history.names)
        )
    return tests
