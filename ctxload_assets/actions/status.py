"""What a project has learned, in counts."""

from typing import Any

from ctxload_assets.learning.snapshot import Snapshot
from ctxload_assets.settings import Project
from ctxload_assets.store.store import Store
from ctxload_assets.times import from_ms


def status(project: Project) -> dict[str, Any]:
    """`groups` leaves out the noise group, and `endpoints` counts the rest endpoint too."""
    snapshot = Snapshot.load(Store(project.folder))
    model = snapshot.model.facts if snapshot.weeks else {}
    span = (
        [from_ms(time, project.zone).isoformat() for time in snapshot.span]
        if snapshot.sessions
        else [None, None]
    )
    return {
        "lines": snapshot.facts.get("lines", dict.fromkeys(("read", "kept", "excluded", "rejected"), 0)),
        "sessions": snapshot.sessions,
        "groups": model.get("groups", 0),
        "weeks": len(snapshot.weeks),
        "endpoints": model.get("endpoints", 0),
        "noise_sessions": sum(result.facts["noise"] for result in snapshot.stage("intensity")),
        "excluded": snapshot.facts.get("excluded", {}),
        "rejected": snapshot.facts.get("rejected", {}),
        "provisional": not snapshot.weeks or snapshot.provisional,
        "from": span[0],
        "to": span[1],
        "notes": snapshot.facts.get("notes", []),
    }
