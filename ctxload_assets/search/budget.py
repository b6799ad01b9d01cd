"""How long a search may take, and how it ends early."""

import time
from dataclasses import dataclass, field

from ctxload_assets.errors import CtxloadError

FINDINGS_FILE = "findings.json"


class Halted(CtxloadError):
    """The search cannot go on. What it has found so far still stands."""


@dataclass(frozen=True)
class Budget:
    seconds: float
    began: float = field(default_factory=time.monotonic)

    @property
    def left_s(self) -> float:
        return self.seconds - (time.monotonic() - self.began)

    def require(self, seconds: float = 0) -> None:
        if self.left_s <= seconds:
            raise Halted(f"the budget of {self.seconds:.0f} s is used up", hint="Raise --budget")
