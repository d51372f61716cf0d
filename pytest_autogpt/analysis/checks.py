"""Which checks count on which tasks. A check counts for all the variants of a report, or for none."""

from collections.abc import Collection, Iterable, Mapping, Sequence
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
        for outcomes in shown:
            for task, scored in outcomes.scored.items():
                trials.setdefault(task, []).extend(scored)
        by_hooks = sorted(_names_of_hook_checks(trials.values()) - configured.keys())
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
            for task, task_trials in trials.items():
                use = self.uses[name]
                if task not in compared:
                    # It is tallied on a copy, so the report's counts leave it out.
                    use = replace(use)
                self._place(use, rule, task, task_trials)
        self.unsettled &= compared

    def accepted(self, outcomes: Outcomes) -> Outcomes:
        """Return the same trials, with rates of those that are solved and pass every check that counts."""

        def is_accepted(trial: Trial) -> bool:
            if not trial.passed:
                return False
            return not any(trial.task in self.counting.get(name, ()) for name in trial.checks_failed)

        def is_in_doubt(trial: Trial) -> bool:
            return is_suspect(trial) or any(map(_is_suspect, trial.checks.values()))

        return Outcomes(outcomes.name, outcomes.trials, is_accepted, is_in_doubt)

    def passing(self, outcomes: Outcomes, name: str) -> Outcomes:
        """Return the trials that a check has judged, with rates of those that pass it.

        A patch with nothing for it to look at is left out, so that giving up wins no check.
        One that the check broke on stands as an error.
        """

        def judged(trial: Trial) -> Trial | None:
            if not trial.scored:
                return trial
            if trial.task not in self.counting[name]:
                return None
            result = trial.checks[name]
            if result.counts:
                return trial
            if result.state == "broken":
                return replace(trial, verdict=Verdict(reason="harness"))
            return None

        def passes(trial: Trial) -> bool:
            return trial.scored and trial.checks[name].state == "passed"

        def is_in_doubt(trial: Trial) -> bool:
            return _is_suspect(trial.checks[name])

        trials = filter(None, map(judged, outcomes.trials))
        return Outcomes(outcomes.name, trials, passes, is_in_doubt)

    def _place(self, use: CheckUse, rule: str, task: str, trials: Sequence[Trial]) -> None:
        """Tally a task in `use` as outdated, excused, broken or counting."""
        results = []
        for trial in trials:
            result = trial.checks.get(use.name)
            if result and result.rule == rule:
                results.append(result)
        applied = [result for result in results if result.state not in ("no_patch", "idle")]
        states = {result.state for result in applied}
        versions = {result.version for result in applied if result.counts}
        if len(results) < len(trials) or "waiting" in states or len(versions) > 1:
            use.outdated += 1
            self.unsettled.add(task)
            return
        if "excused" in states:
            use.excused += 1
            return
        broken = [result for result in applied if result.state == "broken"]
        if broken:
            use.broken += 1
            use.problem = use.problem or broken[0].detail
        # A patch that breaks a check by itself must not take its rivals' results with it.
        if len(broken) < len(applied) and all(UNCHECKED in result.flags for result in broken):
            use.counts += 1
            self.counting[use.name].add(task)


def _names_of_hook_checks(trials_by_task: Iterable[Sequence[Trial]]) -> set[str]:
    names = set()
    for trials in trials_by_task:
        for trial in trials:
            for name, result in trial.checks.items():
                if result.kind == "hook":
                    names.add(name)
    return names


def _is_suspect(result: CheckResult) -> bool:
    return any(flag in SUSPECT_OF_CHECKS for flag in result.flags)
