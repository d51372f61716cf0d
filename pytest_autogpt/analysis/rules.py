"""How often agents follow each rule of the agent files, when they are told it and when they are not."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from pytest_autogpt.analysis.checks import CheckScope
from pytest_autogpt.checks.rules.records import Rule
from pytest_autogpt.core.checks import Check, has_rule
from pytest_autogpt.core.records import Trial

Standing = Literal["broken though told", "followed when told", "followed without being told", "broken", "untested"]

MOSTLY = 0.9
"""The share of patches from which a rule counts as followed."""


@dataclass(frozen=True)
class Share:
    passed: int = 0
    trials: int = 0

    @property
    def rate(self) -> float | None:
        return self.passed / self.trials if self.trials else None


@dataclass(frozen=True, kw_only=True)
class RuleUse:
    """What was seen. The verdict on a difference is that of the check's measure."""

    part: str
    says: str
    check: str
    told: Share
    """Of the patches whose agent had the rule in its files."""
    untold: Share
    standing: Standing


def measured_rules(checks: Mapping[str, Check], surveyed: Sequence[Rule]) -> tuple[list[Rule], list[Rule]]:
    """Return the rules that these checks measure, and those of the last survey that none does."""
    measured = {}
    for name, check in checks.items():
        if check.says:
            measured[check.says] = Rule(part=check.rule, says=check.says, check=name)
    names = {check.key: name for name, check in checks.items()}
    for rule in surveyed:
        if rule.key in names:
            measured.setdefault(rule.says, Rule(part=rule.part, says=rule.says, check=names[rule.key]))
    unmeasured = {rule.says: rule for rule in surveyed if rule.says not in measured}
    return list(measured.values()), list(unmeasured.values())


def is_told(rule: Rule, agent_files: Mapping[str, str]) -> bool:
    return any(has_rule(text, rule.says) for text in agent_files.values())


def use_of(rule: Rule, scope: CheckScope, told: Collection[Trial], untold: Collection[Trial]) -> RuleUse:
    assert rule.check
    with_it = _share(rule.check, scope, told)
    without_it = _share(rule.check, scope, untold)
    standing: Standing = "untested"
    if with_it.rate is not None and with_it.rate < MOSTLY:
        standing = "broken though told"
    elif without_it.rate is not None and without_it.rate >= MOSTLY:
        standing = "followed without being told"
    elif with_it.trials:
        standing = "followed when told"
    elif without_it.trials:
        standing = "broken"
    return RuleUse(part=rule.part, says=rule.says, check=rule.check, told=with_it, untold=without_it, standing=standing)


def _share(name: str, scope: CheckScope, trials: Collection[Trial]) -> Share:
    """A patch that may have silenced the check has not followed the rule."""
    results = [trial.checks[name] for trial in trials if trial.scored and trial.task in scope.counting[name]]
    judged = [result for result in results if result.counts]
    return Share(sum(result.state == "passed" and not result.flags for result in judged), len(judged))
