"""The published state of a store: one file that names a consistent set of weekly results.

Readers go through it alone, so they need no lock and never see a half-learned store.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

from ctxload_assets.errors import InputError
from ctxload_assets.settings import Project
from ctxload_assets.store.store import Result, Store


@dataclass(frozen=True)
class Snapshot:
    weeks: Mapping[date, Mapping[str, Result]]
    # The settings that it was learned under, the accounting of lines, and what the database holds.
    facts: Mapping[str, Any]

    @classmethod
    def load(cls, store: Store) -> "Snapshot":
        saved = store.read("published") or {"weeks": {}, "facts": {}}
        weeks = {date.fromisoformat(week): stages for week, stages in saved["weeks"].items()}
        results = {
            week: {stage: store.result_at(stage, week, **pointer) for stage, pointer in stages.items()}
            for week, stages in weeks.items()
        }
        return cls(results, saved["facts"])

    def save(self, store: Store) -> None:
        weeks = {
            str(week): {
                stage: {"fingerprint": result.fingerprint, "facts": result.facts}
                for stage, result in stages.items()
            }
            for week, stages in self.weeks.items()
        }
        store.write("published", {"weeks": weeks, "facts": self.facts})

    def stage(self, name: str) -> list[Result]:
        return [stages[name] for stages in self.weeks.values()]

    @property
    def sessions(self) -> int:
        return sum(result.facts["sessions"] for result in self.stage("sessions"))

    @property
    def model(self) -> Result:
        return self.stage("model")[-1]

    @property
    def provisional(self) -> bool:
        return not self.stage("model")[0].facts["settled"]

    @property
    def span(self) -> tuple[int, int]:
        """The times of the first and the last kept request."""
        kept = [result.facts for result in self.stage("requests") if result.facts["kept"]]
        return kept[0]["first"], kept[-1]["last"]

    def folders(self) -> set[Path]:
        return {result.folder for stages in self.weeks.values() for result in stages.values()}


def learned(project: Project) -> Snapshot:
    """The snapshot of a project that has sessions."""
    snapshot = Snapshot.load(Store(project.folder))
    if not snapshot.weeks:
        raise InputError("nothing is learned yet", place=project.folder, hint="Run `ctxload learn`.")
    if not snapshot.sessions:
        hint = "`ctxload status` shows why; `exclude` and `hosts` in ctxload.yaml decide."
        raise InputError("every request was excluded", place=project.folder, hint=hint)
    return snapshot
