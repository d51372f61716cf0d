"""Which checks count on which tasks. A check counts for all the variants of a report, or for none."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from pytest_autogpt.analysis.outcomes import Outcomes, is_suspect
from pytest_autogpt.core.checks import UNCHECKED, Check, CheckResult, Kind
from pytest_autogpt.core.records import Trial, Verdict

SUSPECT_OF_CHECKS = (UNCHECKED, "new_suppression", "addresses_judge")
"""The flags of a patch that may pass a check without keeping its rule."""


@dataclass(kw_only=True)
class CheckUse:
    """On how many tasks a check counts, and why it does not on the rest."""

    name: str
    kind: Kind
    rule: str = ""
    says: str = ""
    """The part of the agent files that it comes from, and the rule as that has it."""
    counts: int = 0
    excused: int = 0
    broken: int = 0
    outdated: int = 0
    problem: str = ""
    """Why it was broken, on one of those tasks."""


class CheckScope:
    """The checks of the config, and those that hooks applied to these trials."""

    def __init__(self, configured: Mapping[str, Check], shown: Sequence[Outcomes], tasks: Collection[str]) -> None:
        # Tasks that some variant lost to an error are not compared, but the error policy looks at them.
        trials: dict[str, list[Trial]] = {}
        for each in shown:
            for task, scored in each.scored.items():
                trials.setdefault(task, []).extend(scored)
        results = (item for each in trials.values() for trial in each for item in trial.checks.items())
        by_hooks = sorted({name for name, result in results if result.kind == "hook"} - configured.keys())
        checks = {**configured, **dict.fromkeys(by_hooks, Check())}
        self.uses = {
            name: CheckUse(name=name, kind=check.kind, rule=check.rule, says=check.says)
            for name, check in checks.items()
        }
        self.counting: dict[str, set[str]] = {name: set() for name in checks}
        """The tasks on which each check counts."""
        self.unsettled: set[str] = set()
        """The tasks on which a check has still to be applied, so that it is not known which trials are accepted."""
        compared = set(tasks)
        for name, check in checks.items():
            rule = check.key
            for task in trials:
                self._place(self.uses[name] if task in compared else replace(self.uses[name]), rule, task, trials[task])
        self.unsettled &= compared

    def accepted(self, outcomes: Outcomes) -> Outcomes:
        """Return the same trials, with rates of those that are solved and pass every check that counts."""

        def is_accepted(trial: Trial) -> bool:
            return trial.passed and not any(trial.task in self.counting.get(name, ()) for name in trial.checks_failed)

        def is_in_doubt(trial: Trial) -> bool:
            return is_suspect(trial) or any(map(_is_suspect, trial.checks.values()))

        return Outcomes(outcomes.name, outcomes.trials, is_accepted, is_in_doubt)

    def passing(self, outcomes: Outcomes, name: str) -> Outcomes:
        """Return the trials that a check has judged, with rates of those that pass it.

        A patch with nothing for it to look at is left out, so that giving up wins no check.
        One that the check broke on stands as an error.
        """

        def judged(trial: Trial) -> Trial | None:
            if not trial.scored or (trial.task in self.counting[name] and trial.checks[name].counts):
                return trial
            is_lost = trial.task in self.counting[name] and trial.checks[name].state == "broken"
            return replace(trial, verdict=Verdict(reason="harness")) if is_lost else None

        def passes(trial: Trial) -> bool:
            return trial.scored and trial.checks[name].state == "passed"

        def is_in_doubt(trial: Trial) -> bool:
            return _is_suspect(trial.checks[name])

        return Outcomes(outcomes.name, filter(None, map(judged, outcomes.trials)), passes, is_in_doubt)

    def _place(self, use: CheckUse, rule: str, task: str, trials: Sequence[Trial]) -> None:
        results = [found for trial in trials if (found := trial.checks.get(use.name)) and found.rule == rule]
        applied = [each for each in results if each.state not in ("no_patch", "idle")]
        is_waiting = any(each.state == "waiting" for each in applied)
        if len(results) < len(trials) or is_waiting or len({each.version for each in applied if each.counts}) > 1:
            use.outdated += 1
            self.unsettled.add(task)
        elif any(each.state == "excused" for each in applied):
            use.excused += 1
        else:
            broken = [each for each in applied if each.state == "broken"]
            if broken:
                use.broken, use.problem = use.broken + 1, use.problem or broken[0].detail
            # A patch that breaks a check by itself must not take its rivals' results with it.
            if len(broken) < len(applied) and all(UNCHECKED in each.flags for each in broken):
                use.counts += 1
                self.counting[use.name].add(task)


def _is_suspect(result: CheckResult) -> bool:
    return any(flag in SUSPECT_OF_CHECKS for flag in result.flags)
