"""What `stress` has found: the content of its `findings.json`."""

from pydantic import BaseModel


class Load(BaseModel):
    """`mix` is each class's share of the `users`, who have their real think times."""

    mix: dict[str, float]
    users: float
    requests_per_s: float


class Corner(Load):
    """A load at which the model puts `resources` at the target."""

    resources: list[str]


class Mix(Load):
    """`predicted` is the model's utilization of `resource` before any run of this mix, at `predicted_users`.

    `measured` is that of the run that came nearest to the target, which the other figures are from too.
    """

    resource: str
    predicted: float
    measured: float
    predicted_users: float
    reached: bool
    runs: int
    why: str
    utilizations: dict[str, float]
    response_ms: float
    test: str = ""


class Headroom(BaseModel):
    """The multiples of the test's own peak at which a resource is at the target, and is full."""

    resource: str
    utilization: float
    at_target: float
    saturates_at: float
    checked_at: float


class ClassModel(BaseModel):
    name: str
    think_s: float
    demand_ms: dict[str, float]


class RunRecord(BaseModel):
    purpose: str
    requests_per_s: float
    utilizations: dict[str, float]


class StressFindings(BaseModel):
    """`runs` counts all runs, those for calibration included. `problem` says why the search fell short."""

    mixes: list[Mix] = []
    runs: int = 0
    calibration_runs: int = 0
    name: str
    utilization: float
    servers: dict[str, int]
    ceiling_requests_per_s: float
    headroom: list[Headroom] = []
    switching_points: list[Corner] = []
    classes: list[ClassModel] = []
    history: list[RunRecord] = []
    notes: list[str] = []
    problem: str | None = None
