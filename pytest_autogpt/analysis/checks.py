"""Which checks count on which tasks. A check counts for all the variants of a report, or for none."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from pytest_autogpt.analysis.outcomes import Outcomes
from pytest_autogpt.core.checks import Check, CheckResult, Kind
from pytest_autogpt.core.records import Trial


@dataclass(kw_only=True)
class CheckUse:
    """On how many tasks a check counts, and why it does not on the rest."""

    name: str
    kind: Kind
    counts: int = 0
    excused: int = 0
    broken: int = 0
    outdated: int = 0
    problem: str = ""
    """Why it was broken, on one of those tasks."""


class CheckScope:
    """The checks of the config, and those that hooks applied to these trials."""

    def __init__(self, configured: Mapping[str, Check], shown: Sequence[Outcomes], tasks: Collection[str]) -> None:
        trials = {task: [trial for each in shown for trial in each.scored.get(task, ())] for task in tasks}
        results = (item for each in trials.values() for trial in each for item in trial.checks.items())
        by_hooks = sorted({name for name, result in results if result.kind == "hook"} - configured.keys())
        checks = {**configured, **dict.fromkeys(by_hooks, Check())}
        self.uses = {name: CheckUse(name=name, kind=check.kind) for name, check in checks.items()}
        self.counting: dict[str, set[str]] = {name: set() for name in checks}
        """The tasks on which each check counts."""
        self.unsettled: set[str] = set()
        """The tasks on which a check has still to be applied, so that it is not known which trials are accepted."""
        for name, check in checks.items():
            rule = check.rule
            for task in tasks:
                self._place(self.uses[name], rule, task, trials[task])

    def accepted(self, outcomes: Outcomes) -> Outcomes:
        """Return the same trials, with rates of those that are solved and pass every check that counts."""

        def is_accepted(trial: Trial) -> bool:
            return trial.passed and not any(trial.task in self.counting.get(name, ()) for name in trial.checks_failed)

        return Outcomes(outcomes.name, outcomes.trials, is_accepted)

    def passing(self, outcomes: Outcomes, name: str) -> Outcomes:
        """Return the trials that a check has judged, with rates of those that pass it.

        An empty patch is left out, so that giving up wins no check. Errors stay, for the error policy.
        """
        tasks = self.counting[name]
        kept = (
            each for each in outcomes.trials if not each.scored or (each.task in tasks and each.checks[name].counts)
        )
        return Outcomes(outcomes.name, kept, lambda trial: trial.scored and trial.checks[name].state == "passed")

    def _place(self, use: CheckUse, rule: str, task: str, trials: Sequence[Trial]) -> None:
        results = [found for trial in trials if (found := trial.checks.get(use.name)) and found.rule == rule]
        applied = [each for each in results if each.state != "no_patch"]
        is_waiting = any(each.state == "waiting" for each in applied)
        if len(results) < len(trials) or is_waiting or len({each.version for each in applied if each.counts}) > 1:
            use.outdated += 1
            self.unsettled.add(task)
        elif any(each.state == "excused" for each in applied):
            use.excused += 1
        elif broken := _broken(use.name, trials):
            use.broken, use.problem = use.broken + 1, use.problem or broken.detail
        elif applied:
            use.counts += 1
            self.counting[use.name].add(task)


def _broken(name: str, trials: Sequence[Trial]) -> CheckResult | None:
    """Return the result that keeps a check from counting. Code that fails its tests may well crash a tool by itself."""
    has_answer = any(trial.checks[name].counts for trial in trials)
    broken = (trial for trial in trials if trial.checks[name].state == "broken" and (trial.passed or not has_answer))
    return next((trial.checks[name] for trial in broken), None)
