"""What `hunt` has found: the content of its `findings.json`."""

from pydantic import BaseModel


class Timed(BaseModel):
    request: str
    ms: float
    tries: int


class RuleFacts(BaseModel):
    """Of the `inputs` tried that the rule covers, `slow` looked slow, and `ms` is their median time."""

    rule: str
    inputs: int
    slow: int
    ms: float


class Method(BaseModel):
    """`slow_ms` and `fast_ms` are the method's own time in a mean slow and a mean fast request."""

    name: str
    score: float
    slow_ms: float
    fast_ms: float


class Round(BaseModel):
    """`requests` counts from the start of the search."""

    requests: int
    mean_ms: float
    slowest_ms: float
    rules: int


class HuntFindings(BaseModel):
    """`slowdown` is `steered_ms` over `random_ms`, each a script's mean time per request."""

    slow_inputs: list[str] = []
    rules: list[str] = []
    slowdown: float = 1.0
    methods: list[str] = []
    name: str
    requests: int = 0
    inputs: int
    untried: int = 0
    stable: bool = False
    usual_ms: float = 0
    random_ms: float = 0
    steered_ms: float = 0
    script: list[str] = []
    slowest: list[Timed] = []
    rule_facts: list[RuleFacts] = []
    method_facts: list[Method] = []
    rounds: list[Round] = []
    test: str = ""
    notes: list[str] = []
    problem: str | None = None
