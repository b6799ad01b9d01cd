"""If-then rules that tell slow inputs from fast ones, learned with RIPPER (Cohen 1995)."""

import operator
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from random import Random

from ctxload_assets.errors import InputError
from ctxload_assets.search.hunt.inputs import ENDPOINT, Input

_ORDERS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
_OPPOSITES = {"=": "!=", ">=": "<"}
_NUMBER = re.compile(r"-?[0-9]{1,15}(\.[0-9]+)?")
_CANDIDATES, _CUTS, _MOST_ROWS, _COPIES = 60, 12, 800, 4
_PRECISION = 0.8
# Fewer values than this on one side of a cut are more likely a few odd ones than a range.
_RANGE_VALUES = 2


@dataclass(frozen=True, order=True)
class Condition:
    """With `=` and `!=`, `value` may list alternatives: `17|23`."""

    trait: str
    comparison: str
    value: str

    def __str__(self) -> str:
        return f"{self.trait}{self.comparison}{self.value}"

    def holds(self, one: Input) -> bool:
        found = one.traits.get(self.trait)
        if self.comparison not in _ORDERS:
            return (found in self.value.split("|")) == (self.comparison == "=")
        return bool(
            found and _NUMBER.fullmatch(found) and _ORDERS[self.comparison](float(found), float(self.value))
        )


@dataclass(frozen=True)
class Rule:
    conditions: frozenset[Condition]

    def __str__(self) -> str:
        return " and ".join(map(str, sorted(self.conditions, key=lambda it: (it.trait != ENDPOINT, it))))

    def holds(self, one: Input) -> bool:
        return all(condition.holds(one) for condition in self.conditions)


def parse_rule(text: str) -> Rule:
    """
    >>> str(parse_rule("sort = rating and size >= 24"))
    'size>=24 and sort=rating'
    """
    conditions = []
    for part in text.split(" and "):
        found = re.fullmatch(r"\s*([^\s<>=!]+)\s*([<>!]=|[<>=])\s*(.*?)\s*", part)
        if not found or (found[2] in _ORDERS and not _NUMBER.fullmatch(found[3])):
            hint = "Give a URL that starts with /, or a rule like 'sort=rating and size>=24'."
            raise InputError(f"{text!r} is neither a URL nor a rule", hint=hint)
        conditions.append(Condition(*found.groups()))
    return Rule(frozenset(conditions))


def learn_rules(slow: Sequence[Input], suspects: Sequence[Input], fast: Sequence[Input]) -> list[Rule]:
    """Suspects help to shape the rules, but every rule covers an input that is proven slow."""
    if not slow or not fast:
        return []
    cases = _Cases([*slow, *suspects], fast)
    rules = [cases.simplified(rule) for rule in _ripper(cases) if cases.is_precise(rule)]
    rules = [rule for rule in rules if any(map(rule.holds, slow))]
    # RIPPER takes a lone slow input for noise. One that is proven slow gets a rule all the same.
    for one in slow:
        exact = Rule(frozenset(Condition(name, "=", value) for name, value in one.traits.items()))
        if not any(rule.holds(one) for rule in rules) and cases.is_precise(exact):
            rules.append(cases.simplified(exact))
    for rule in sorted(rules, key=lambda rule: (len(cases.covered(rule)), -len(rule.conditions))):
        others = list(rules)
        others.remove(rule)
        if all(any(other.holds(one) for other in others) for one in slow if rule.holds(one)):
            rules = others
    return _merged([cases.spelled_out(rule) for rule in rules])


class _Cases:
    def __init__(self, slow: Sequence[Input], fast: Sequence[Input]) -> None:
        self.slow, self.inputs = slow, [*slow, *fast]
        self._where: dict[Condition, frozenset[int]] = {}

    def where(self, condition: Condition) -> frozenset[int]:
        if condition not in self._where:
            self._where[condition] = frozenset(
                at for at, one in enumerate(self.inputs) if condition.holds(one)
            )
        return self._where[condition]

    def covered(self, rule: Rule) -> frozenset[int]:
        return frozenset.intersection(*map(self.where, rule.conditions))

    def counts(self, rule: Rule) -> tuple[int, int]:
        slow = sum(at < len(self.slow) for at in self.covered(rule))
        return slow, len(self.covered(rule)) - slow

    def is_precise(self, rule: Rule) -> bool:
        slow, fast = self.counts(rule)
        return slow > 0 and slow >= _PRECISION * (slow + fast)

    def simplified(self, rule: Rule) -> Rule:
        """Without the exceptions that it stays precise without, and conditions that mostly keep out slow inputs."""
        for condition in sorted(rule.conditions, key=lambda it: (-len(self.where(it)), it)):
            if (wider := Rule(rule.conditions - {condition})).conditions and self.is_precise(wider):
                (slow, fast), (more_slow, more_fast) = self.counts(rule), self.counts(wider)
                if condition.comparison == "!=" or 4 * (more_fast - fast) <= more_slow - slow:
                    rule = wider
        return rule

    def spelled_out(self, rule: Rule) -> Rule:
        """Naming the endpoint if there is only one, and the values if a range or an exception leaves few."""
        inputs, conditions = [self.inputs[at] for at in self.covered(rule)], set(rule.conditions)
        for trait in {ENDPOINT, *(it.trait for it in rule.conditions if it.comparison != "=")}:
            values = {one.traits.get(trait) for one in inputs}
            if None not in values and len(values) <= (1 if trait == ENDPOINT else _RANGE_VALUES):
                conditions = {it for it in conditions if it.trait != trait}
                conditions.add(Condition(trait, "=", _alternatives(filter(None, values))))
        return Rule(frozenset(conditions))

    def candidates(self) -> Iterator[Condition]:
        common = Counter(trait for one in self.slow for trait in one.traits.items())
        yield from (Condition(name, "=", value) for (name, value), _ in common.most_common(_CANDIDATES))
        for name in dict.fromkeys(name for name, _ in common):
            seen = {one.traits.get(name, "") for one in self.inputs}
            numbers = sorted(filter(_NUMBER.fullmatch, seen), key=lambda text: (float(text), text))
            # The best cuts are at the ends of the longest stretches of slow values.
            stretches = re.finditer("1+", "".join(str(int((name, value) in common)) for value in numbers))
            longest = sorted((found.span() for found in stretches), key=lambda span: span[0] - span[1])
            ends = [at for span in longest[: _CUTS // 2] if span[1] - span[0] > 1 for at in span]
            yield from (Condition(name, ">=", numbers[at]) for at in ends if 0 < at < len(numbers))


def _ripper(cases: _Cases) -> list[Rule]:
    import pandas as pd
    from wittgenstein import RIPPER

    conditions, rng, count = list(cases.candidates()), Random(0), len(cases.slow)
    # Copies let a rare input be in both the part that grows a rule and the part that prunes it.
    rows = rng.sample(range(count), min(count, _MOST_ROWS // _COPIES)) * _COPIES
    # Fast inputs that resemble slow ones are those that a rule has to be told about.
    likeness = Counter(at for it in conditions if it.comparison == "=" for at in cases.where(it))
    fast = rng.sample(range(count, len(cases.inputs)), len(cases.inputs) - count)
    rows += sorted(fast, key=lambda at: -likeness[at])[:_MOST_ROWS] * 2
    table = pd.DataFrame({f"c{n}": [at in cases.where(it) for at in rows] for n, it in enumerate(conditions)})
    model = RIPPER(random_state=0, k=1, max_rules=12, n_discretize_bins=None)
    with warnings.catch_warnings(action="ignore"):
        model.fit(table, [at < count for at in rows], pos_class=True)
    rules = []
    for learned in model.ruleset_.rules:
        tests = [(conditions[int(test.feature[1:])], test.val) for test in learned.conds]
        found = (it if met else Condition(it.trait, _OPPOSITES[it.comparison], it.value) for it, met in tests)
        if tests:
            rules.append(Rule(frozenset(found)))
    return rules


def _alternatives(values: Iterable[str]) -> str:
    return "|".join(
        sorted({part for value in values for part in value.split("|")}, key=lambda it: (len(it), it))
    )


def _merged(rules: list[Rule]) -> list[Rule]:
    """Rules that differ in one value become one that lists the values."""
    rules = list(dict.fromkeys(rules))
    for first, second in combinations(rules, 2):
        differing = first.conditions ^ second.conditions
        kinds = {(it.trait, it.comparison) for it in differing}
        if len(differing) == 2 and len(kinds) == 1 and (kind := kinds.pop())[1] == "=":
            shared = first.conditions & second.conditions
            alike = [
                rule
                for rule in rules
                if shared < rule.conditions
                and [(it.trait, it.comparison) for it in rule.conditions - shared] == [kind]
            ]
            values = _alternatives(it.value for rule in alike for it in rule.conditions - shared)
            rest = [rule for rule in rules if rule not in alike]
            return _merged([Rule(shared | {Condition(*kind, values)}), *rest])
    return rules
