"""Where a test is to run and with what, and the checks that come before any load."""

import os
import socket
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from ctxload_assets.drivers.catalog import DRIVERS
from ctxload_assets.errors import InputError, suggest
from ctxload_assets.execute.metrics import watches_for
from ctxload_assets.settings import Project, http_url
from ctxload_assets.tailor.plan import Plan


@dataclass(frozen=True)
class Setup:
    test: Path
    target: str
    driver: str = "locust"
    workers: int = 1
    project: Project | None = None


def check_ready(plan: Plan, setup: Setup) -> None:
    """Refuse all that can be known to be wrong before any load is sent."""
    if setup.driver not in DRIVERS:
        raise InputError(f"unknown driver {setup.driver!r}", hint=suggest(setup.driver, DRIVERS))
    for gate in (*plan.gates, *plan.break_if):
        if gate.endpoint and gate.endpoint not in plan.endpoints:
            raise InputError(
                f"unknown endpoint in the gate {gate.text!r}", hint=suggest(gate.endpoint, plan.endpoints)
            )
    watches_for(metric_names(plan), setup.project)
    for value in plan.values.values():
        if value.kind == "env" and value.text not in os.environ:
            raise InputError(
                f"the variable {value.text} is not set", hint="The annotations take a value from it."
            )
    parts = urlsplit(http_url(setup.target))
    if parts.username or parts.query or parts.fragment:
        raise InputError(
            "a target is only a scheme, host, port and base path", hint="Put credentials in annotations."
        )


def require_listening(target: str) -> None:
    parts = urlsplit(target)
    try:
        socket.create_connection(
            (parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)), 10
        ).close()
    except OSError as error:
        raise InputError(
            f"cannot connect ({error.strerror or error})", place=target, hint="Is the target running?"
        ) from None


def metric_names(plan: Plan) -> list[str]:
    return [*(gate.metric for gate in (*plan.gates, *plan.break_if)), *plan.collect]
