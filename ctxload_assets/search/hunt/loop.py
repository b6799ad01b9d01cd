"""The loop of ASSIST: play scripts, label them, learn rules, and let the rules steer the next scripts."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import cycle, islice
from random import Random
from statistics import fmean, median

from ctxload_assets.errors import InputError, suggest
from ctxload_assets.search.budget import Halted
from ctxload_assets.search.hunt.findings import HuntFindings, Round, RuleFacts, Timed
from ctxload_assets.search.hunt.inputs import Crossings, Input, exploring_order, interleaved
from ctxload_assets.search.hunt.rules import Rule, learn_rules, parse_rule
from ctxload_assets.search.hunt.scripts import Answer, Player
from ctxload_assets.search.hunt.timings import label

_ROUNDS, _SMALLEST_ROUND, _LARGEST_ROUND, _STABLE_ROUNDS = 10, 24, 500, 3
# The most of a round that goes to repeating what looked slow, and to new inputs near it. The rest explores.
_REPEATING, _STEERING = 0.45, 0.2
# A suspect's proof is spread over rounds, so that one bad moment of the target cannot supply it.
_REPEATS_PER_ROUND = 3
_LEADERS, _LEADER_TRIES, _STEERED_SCRIPT = 6, 7, 20
# Inputs this near to the slowest are in the steered script, and get rules of their own.
_IN_SCRIPT, _IN_TOP_TIER = 0.95, 0.75
_LISTED, _REFUSED = 50, 0.1


def overruling(
    slow: Sequence[str], fast: Sequence[str], inputs: Sequence[Input]
) -> Callable[[Input], bool | None]:
    """The user's word on an input, from URLs and rules. A URL goes before a rule, and fast before slow."""
    said = [(text, False) for text in fast] + [(text, True) for text in slow]
    urls = {text: is_slow for text, is_slow in reversed(said) if text.startswith("/")}
    rules = [(parse_rule(text), is_slow) for text, is_slow in said if text not in urls]
    traits = {name for one in inputs for name in one.traits} if rules else set()
    for condition in (condition for rule, _ in rules for condition in rule.conditions):
        if condition.trait not in traits:
            raise InputError(f"no input has a {condition.trait!r}", hint=suggest(condition.trait, traits))
    return lambda one: urls.get(one.url, next((is_slow for rule, is_slow in rules if rule.holds(one)), None))


@dataclass
class Hunt:
    """Without `combining`, only the given inputs are sent."""

    name: str
    inputs: Sequence[Input]
    player: Player
    requests: int
    rng: Random
    overrule: Callable[[Input], bool | None] = lambda _: None
    combining: bool = True
    tell: Callable[[str], None] = lambda _: None
    answers: list[Answer] = field(default_factory=list)
    rules: list[Rule] = field(default_factory=list)
    script: list[Input] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.found = HuntFindings(name=self.name, inputs=len(self.inputs))
        self.times: dict[Input, list[float]] = defaultdict(list)
        self.labels = label({}, {})
        self._order = exploring_order(self.inputs, self.rng)
        self._crossings = Crossings(self.inputs if self.combining else (), self.rng)
        self._asked: set[Input] = set()

    def run(self) -> HuntFindings:
        try:
            self._search()
            self._play_steered()
        except Halted as halt:
            self.found.problem = f"The search ended early: {halt}."
            self._learn()
            self.script = self._steered_script(_STEERED_SCRIPT)
        self._describe()
        return self.found

    def _play(self, inputs: Sequence[Input], most_requests: int) -> list[float]:
        before = len(self.answers)
        for answer in self.player.play(inputs, most_requests):
            self.answers.append(answer)
            self.times[answer.input].append(answer.ms)
        self._asked.update(inputs)
        return [answer.ms for answer in self.answers[before:]]

    def _search(self) -> None:
        full = min(max(self.requests // _ROUNDS, _SMALLEST_ROUND), _LARGEST_ROUND)
        reserve, unchanged = min(_STEERED_SCRIPT + 5, self.requests // 8), 0
        while (left := self.requests - reserve - self.player.sent) > 0 and not self.found.stable:
            # The last rounds shrink, so that what one of them finds can still be proven.
            chosen = self._choose(min(full, left, max(left // 2, _SMALLEST_ROUND)))
            sent, before = self.player.sent, (self._covered(), self.labels.slow[:1])
            times = self._play(self.rng.sample(chosen, len(chosen)), left)
            if self.player.sent == sent:
                return
            self._learn()
            self._record(times)
            tried, (covered, slowest) = self._asked.issuperset(self.inputs), before
            proven = [self.labels.ms[one] for one in self.labels.slow[:1]]
            worse = proven and (not slowest or proven[0] * _IN_SCRIPT > self.labels.ms[slowest[0]])
            unchanged = unchanged + 1 if tried and covered == self._covered() and not worse else 0
            unexplained = [one for one in self.labels.suspects if not self._ruled_slow(one)]
            self.found.stable = unchanged >= _STABLE_ROUNDS and not unexplained

    def _ruled_slow(self, one: Input) -> bool:
        return any(rule.holds(one) for rule in self.rules)

    def _covered(self) -> set[Input]:
        """Rules count as unchanged while they pick the same inputs, whatever their wording."""
        return set(filter(self._ruled_slow, self.inputs))

    def _choose(self, size: int) -> list[Input]:
        labels, rng = self.labels, self.rng
        leaders = sorted([*labels.slow, *labels.suspects], key=lambda one: -labels.ms[one])[:_LEADERS]
        # After the slowest, a suspect that no rule explains has the most to teach.
        doubtful = [*leaders, *sorted(labels.suspects, key=self._ruled_slow)]
        repeats = [
            one
            for one in dict.fromkeys(doubtful)
            if one in labels.suspects or len(self.times[one]) < _LEADER_TRIES
            for _ in range(_REPEATS_PER_ROUND)
        ]
        unseen = self._new(self._order)
        ending = self.requests - self.player.sent < 4 * size
        chosen = repeats[: size if ending else int(size * _REPEATING)]
        examples = [next(filter(rule.holds, labels.slow)) for rule in self.rules]
        near = interleaved(self._crossings.near(one, 8) for one in dict.fromkeys([*leaders, *examples]))
        steered = self._new(interleaved([self._new(near), filter(self._ruled_slow, unseen)]))
        chosen += steered[: min(int(size * _STEERING), size - len(chosen))]
        chosen += self._new(unseen, chosen)[: size - len(chosen)]
        if len(chosen) < size:
            parents = self._order[:] if len(self._order) < size else rng.sample(self._order, size)
            parents += rng.sample(list(labels.ms), min(size, len(labels.ms)))
            crossed = self._new(interleaved(self._crossings.near(one, 2) for one in parents), chosen)
            chosen += exploring_order(crossed, rng)[: size - len(chosen)]
        # With nothing new left, more tries make the usual times surer.
        least_tried = sorted(
            self.times or chosen, key=lambda one: (len(self.times.get(one, ())), rng.random())
        )
        spare = (one for one in least_tried if one not in leaders)
        return chosen + list(
            islice(cycle(spare), min(size - len(chosen), _REPEATS_PER_ROUND * len(least_tried)))
        )

    def _new(self, inputs: Iterable[Input], chosen: Iterable[Input] = ()) -> list[Input]:
        taken = self._asked.union(chosen)
        return [one for one in dict.fromkeys(inputs) if one not in taken]

    def _learn(self) -> None:
        overruled = {one: said for one in self.times if (said := self.overrule(one)) is not None}
        self.labels = labels = label(self.times, overruled, set(self.labels.slow))
        self.rules = learn_rules(labels.slow, labels.suspects, labels.fast)
        # A second split inside the slow inputs tells what makes them slowest.
        limit = _IN_TOP_TIER * labels.ms[labels.slow[0]] if labels.slow else 0
        top, likely = (
            [one for one in some if labels.ms[one] >= limit] for some in (labels.slow, labels.suspects)
        )
        if lesser := [one for one in labels.slow if labels.ms[one] < _IN_TOP_TIER * limit]:
            sharper = learn_rules(top, likely, [*lesser, *labels.fast])
            self.rules = list(dict.fromkeys([*sharper, *self.rules]))

    def _record(self, times: list[float]) -> None:
        slowest = self.labels.ms[self.labels.slow[0]] if self.labels.slow else 0
        mean = round(fmean(times or [0]), 2)
        self.found.rounds.append(
            Round(
                requests=self.player.sent, mean_ms=mean, slowest_ms=round(slowest, 2), rules=len(self.rules)
            )
        )
        self.tell(
            f"After {self.player.sent:,} requests: {len(self.labels.slow)} slow inputs, {len(self.rules)} rules"
        )

    def _steered_script(self, length: int) -> list[Input]:
        slow, ms = self.labels.slow, self.labels.ms
        return list(islice(cycle(one for one in slow if ms[one] >= _IN_SCRIPT * ms[slow[0]]), length))

    def _play_steered(self) -> None:
        """Fresh times for the chosen script, since those that it was chosen by flatter it."""
        self.script, before = self._steered_script(_STEERED_SCRIPT), len(self.answers)
        if self.script:
            self._play(self.script, self.requests - self.player.sent)
            fresh = [answer.ms for answer in self.answers[before:] if answer.input in self.script]
            self.found.steered_ms = round(fmean(fresh or [0]), 2)
            self._learn()

    def _describe(self) -> None:
        found, labels = self.found, self.labels
        found.requests, found.usual_ms = self.player.sent, round(labels.usual_ms, 2)
        found.untried = sum(one not in self.times for one in self.inputs)
        # A rule vouches for the suspects that it covers, but only a proven input may lead the list.
        vouched = sorted(
            [*labels.slow[1:], *filter(self._ruled_slow, labels.suspects)], key=lambda one: -labels.ms[one]
        )
        vouched = [one for one in vouched if labels.ms[one] <= labels.ms[labels.slow[0]]]
        found.slow_inputs = list(dict.fromkeys(one.url for one in [*labels.slow[:1], *vouched]))
        found.slowest = [
            Timed(request=one.label, ms=round(labels.ms[one], 2), tries=len(self.times[one]))
            for one in (labels.slow or sorted(labels.ms, key=lambda one: -labels.ms[one])[:10])[:_LISTED]
        ]
        looks_slow = {*labels.slow, *labels.suspects}
        for rule in self.rules:
            covered = list(filter(rule.holds, labels.ms))
            slow = [labels.ms[one] for one in covered if one in looks_slow]
            facts = RuleFacts(rule=str(rule), inputs=len(covered), slow=len(slow), ms=round(median(slow), 2))
            found.rule_facts.append(facts)
        found.rule_facts.sort(key=lambda facts: -facts.ms)
        found.rules = [facts.rule for facts in found.rule_facts]
        found.random_ms = round(self._random_ms(), 2)
        if labels.slow and self.script:
            found.script = [one.label for one in self.script]
            found.steered_ms = found.steered_ms or round(fmean(labels.ms[one] for one in self.script), 2)
            found.slowdown = round(found.steered_ms / max(found.random_ms, 0.01), 2)
        if found.untried:
            found.notes.append(
                f"{found.untried:,} of {found.inputs:,} inputs were not timed. Raise --requests."
            )
        if unproven := [one for one in labels.suspects if not self._ruled_slow(one)]:
            found.notes.append(
                f"{len(unproven)} more looked slow, but too seldom to be sure, such as {unproven[0].label}."
            )
        if (refused := fmean([not answer.ok for answer in self.answers] or [0])) > _REFUSED:
            found.notes.append(
                f"{refused:.0%} of the answers were errors. Check the test with `run --dry-run`."
            )

    def _random_ms(self) -> float:
        """The mean time of an input drawn at random. An untried one counts as its endpoint's median."""
        tried = defaultdict(list)
        for one in self.inputs:
            if one in self.times:
                tried[one.endpoint].append(fmean(self.times[one]))
        typical = {endpoint: median(times) for endpoint, times in tried.items()}
        untried = [
            typical[one.endpoint] for one in self.inputs if one not in self.times and one.endpoint in typical
        ]
        return fmean([time for times in tried.values() for time in times] + untried or [0])
