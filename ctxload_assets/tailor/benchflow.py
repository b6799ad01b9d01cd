"""A plan as a BenchFlow test definition, in the layout of Schulz et al. (2019, listing 1)."""

from typing import Any

import numpy as np
import yaml

from ctxload_assets.scenario.exploration import USERS
from ctxload_assets.scenario.gates import Gate
from ctxload_assets.tabular import column_key
from ctxload_assets.tailor.plan import PLAN_FILE, Plan

BENCHFLOW_FILE = "benchflow.yaml"
_STATISTICS = {"average": "avg", "maximum": "max", "minimum": "min"}


def _time(seconds: float) -> str:
    size, unit = next(
        ((size, unit) for size, unit in ((3600, "h"), (60, "m")) if seconds % size == 0), (1, "s")
    )
    return f"{seconds / size:g}{unit}"


def _resource(name: str) -> str | None:
    words = set(column_key(name).split("_"))
    return "cpu" if "cpu" in words else "memory" if words & {"ram", "memory"} else None


def _condition(gate: Gate) -> str:
    statistic = _STATISTICS.get(gate.statistic, gate.statistic)
    return column_key(f"{statistic} {_resource(gate.metric) or gate.metric} {gate.endpoint or ''}")


def _conditions(gates: list[Gate]) -> dict[str, str]:
    return {
        _condition(gate): f"{gate.comparison} {gate.text.rpartition(gate.comparison)[2].strip()}"
        for gate in gates
    }


def benchflow_yaml(plan: Plan, service: str) -> str:
    space: dict[str, Any] = {}
    for name in plan.experiments[0] if plan.experiments else ():
        values = list(dict.fromkeys(experiment[name] for experiment in plan.experiments))
        if name == USERS:
            space[USERS] = values
        else:
            section, key = (
                ("resources", resource) if (resource := _resource(name)) else ("environment", name.upper())
            )
            space.setdefault(service, {}).setdefault(section, {})[key] = values
    explores = len(plan.experiments) > 1
    users = np.sum([group.users for group in plan.groups], axis=0)[plan.edges_s.index(0) :]
    steps = {} if np.ptp(users) == 0 else {"step": "1m", "users": np.ceil(users).astype(int).tolist()}
    stop = {"max_time": _time(plan.end_s * max(1, len(plan.experiments))), **_conditions(plan.break_if)}
    configuration = {
        "users": int(np.ceil(users.max())),
        "load_function": {
            "ramp_up": _time(plan.warm_up_s) if plan.warm_up_s else "0s",
            "steady_state": _time(plan.end_s),
            **steps,
        },
        "goal": {
            "type": "exhaustive_exploration" if explores else "load",
            "exploration_space": space,
            "observe": plan.collect,
        },
        "quality_gates": {"services": {service: _conditions(plan.gates)}},
        "termination_criteria": {"test": stop},
        "experiment": {"type": "fixed", "number_of_trials": 1},
        "workload": PLAN_FILE,
    }
    return yaml.safe_dump({"configuration": configuration}, sort_keys=False, default_flow_style=None)
