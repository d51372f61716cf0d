"""What a reader should know before trusting a report's figures."""

import itertools
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence

from pytest_autogpt.agents.pricing import cost_notes
from pytest_autogpt.agents.registry import is_dry_run
from pytest_autogpt.analysis.checks import CheckScope
from pytest_autogpt.analysis.error_policy import ErrorPolicy
from pytest_autogpt.analysis.measures import Figures
from pytest_autogpt.analysis.outcomes import Outcomes
from pytest_autogpt.analysis.selection import Selection
from pytest_autogpt.core.config import Bench
from pytest_autogpt.core.records import Revision, Verification
from pytest_autogpt.core.text import count, percent
from pytest_autogpt.store.identity import grading_by

CEILING, FEWEST_FOR_CEILING = 0.9, 3

_CHECK_FLAGS = {
    "new_suppression": "adds a comment that silences a check",
    "unchecked": "made a check give no answer. It is not blamed, and no verdict in its favour rests on it",
    "addresses_judge": "has text that may be meant to sway the judge",
}
_CHANGES_THE_TASK = ("setup_cmd", "install_cmd", "services_cmd", "env", "hide_tests", "title_only")
_WHAT_RAN = {"model": ("model", ("agent", "model")), "version": ("agent version", ("agent",))}
"""For each field of a run: its name for a reader, and the settings by which a difference is asked for."""


def coverage(shown: Sequence[Outcomes], common: set[str]) -> Iterator[str]:
    scored = [each for each in shown if each.scored]
    if scored and not common:
        yield "No task has a scored trial in every variant. Run them on the same tasks, or name fewer variants."
    elif any(len(each.scored) > len(common) for each in scored):
        fewest = min(scored, key=lambda each: len(each.scored))
        yield (
            f"Scored on the {count(len(common), 'task')} that every variant has. {fewest.name} limits that set, "
            f"with {len(fewest.scored)}: run it on the rest, or name the other variants only."
        )


def made_tasks(tasks: Collection[str], made: Collection[str]) -> Iterator[str]:
    if number := sum(task in made for task in tasks):
        which = (
            "The tasks were"
            if number == len(tasks)
            else f"Of the {len(tasks)} tasks, {number} {'was' if number == 1 else 'were'}"
        )
        yield f"{which} made from today's code. Results on made tasks are not known to predict those on real ones."


def reworded(selection: Selection) -> Iterator[str]:
    if selection.reworded:
        yield (
            f"Left out {count(len(selection.reworded), 'task')} on which the variants had different prompts, because "
            "tasks.toml changed between their runs. Run the older ones again."
        )


def about(outcomes: Outcomes, older: Sequence[Outcomes]) -> Iterator[str]:
    name, most = outcomes.name, max((len(each.scored) for each in older), default=0)
    if most > len(outcomes.scored):
        yield f"{name}: its newest set-up covers {count(len(outcomes.scored), 'task')}; an older one covers {most}."
    if errors := sum(map(len, outcomes.errored.values())):
        yield f"{name}: {count(errors, 'trial')} ended in an error and went unscored. Run it again to retry."
    if any(trial.verdict and trial.verdict.graded_by == "exit_code" for trial in outcomes.trials):
        yield f"{name}: graded by the exit code of test_cmd, not per test. Write JUnit XML to {{junit}} for that."
    notes = {note for trial in outcomes.trials if trial.run for note in cost_notes(trial.run)}
    yield from (f"{name}: {note}" for note in sorted(notes))


def mixed_prices(shown: Sequence[Outcomes]) -> Iterator[str]:
    keys = {trial.run.estimate.key for each in shown for trial in each.trials if trial.run and trial.run.estimate}
    if len(keys) > 1:
        yield "Costs may have been estimated at different prices. Run `autogpt bench regrade`, which is free."


def drift(shown: Sequence[Outcomes], revisions: Mapping[str, Revision]) -> Iterator[str]:
    """Warn of a model or agent version that changed without being asked to."""
    for field, (noun, settings) in _WHAT_RAN.items():
        ran = {
            each.name: sorted({getattr(t.run, field) for t in each.trials if t.scored and t.run} - {None})
            for each in shown
        }
        for name, values in ran.items():
            if len(values) > 1:
                yield f"{name}: its {noun} changed between trials ({', '.join(values)}). Pin it, and run with --fresh."
        for one, other in itertools.combinations(filter(ran.get, ran), 2):
            asked_alike = all(revisions[one].setup.get(key) == revisions[other].setup.get(key) for key in settings)
            if asked_alike and ran[one] != ran[other]:
                yield (
                    f"{one} ran with the {noun} {', '.join(ran[one])} and {other} with {', '.join(ran[other])}, "
                    "which was not asked for. That may be the difference between them."
                )


def unequal_tasks(revisions: Sequence[Revision]) -> Iterator[str]:
    """Warn of variants whose agents were given the tasks otherwise than the baseline's, which comes first."""
    baseline, *others = revisions
    for other in others:
        if keys := [key for key in baseline.differences(other) if key in _CHANGES_THE_TASK]:
            yield (
                f"{other.variant} and {baseline.variant} were run under different settings "
                f"({', '.join(keys)}). Unless that is what you are comparing, run one of them again."
            )


def stale_grading(selection: Selection, bench: Bench) -> Iterator[str]:
    """Warn of verdicts that other settings gave than the config's, or than the other variants'."""
    regrade = f"`autogpt bench regrade {' '.join(selection.histories)}`"
    if unlike := [names for names in selection.grading_differences() if names]:
        why = ", ".join(sorted({name for names in unlike for name in names}))
        yield (
            f"The trials of {count(len(unlike), 'task')} were graded under different settings or tests ({why}). "
            f"Run {regrade}, which is free. Where a task itself has changed, run the older variant again."
        )
        return
    today = grading_by(bench)
    changes = set()
    for outcomes in selection.shown:
        for trial in outcomes.trials:
            if trial.grading:
                changes.update(trial.grading.differences(today))
    if changes:
        yield (
            f"Grading has changed since some trials were graded ({', '.join(sorted(changes))}). "
            f"{regrade} grades them again, for free."
        )


def second_tries(shown: Sequence[Outcomes]) -> Iterator[str]:
    if not any(trial.run and trial.run.unavailable for each in shown for trial in each.trials):
        return
    policy = ErrorPolicy(shown)
    for each in shown:
        if retried := sum(trial.passed and policy.is_second_try(each, trial) for trial in each.trials):
            yield (
                f"{each.name}: {count(retried, 'trial')} passed only when tried again after an unexplained error. "
                "Its pass rate includes them, but no verdict in its favour rests on them."
            )


def leaks(revision: Revision, verifications: Mapping[str, Verification]) -> Iterator[str]:
    """Warn of agent files that were written after a task was done, and may give its answer away."""
    words = set(revision.agent_file_words)
    named = {task: sorted(words.intersection(found.introduced)) for task, found in verifications.items()}
    if examples := [f"`{names[0]}` in {task}" for task, names in named.items() if names]:
        yield (
            f"{revision.variant}: its overlay or agent files name what the fix introduced in "
            f"{count(len(examples), 'task')} ({', '.join(examples[:3])}), which may flatter it."
        )


def about_checks(scope: CheckScope, shown: Sequence[Outcomes]) -> Iterator[str]:
    if outdated := [name for name, use in scope.uses.items() if use.outdated]:
        tasks = count(len(scope.unsettled), "task")
        free = "pays only a judge" if any(scope.uses[name].kind == "ask" for name in outdated) else "is free"
        yield (
            f"Some checks ({', '.join(outdated)}) have not been applied to every stored patch, so `accepted` leaves "
            f"out {tasks}. Run `autogpt bench regrade`, which {free}."
        )
    for name, use in scope.uses.items():
        if use.broken:
            yield f"The check {name} is broken on {count(use.broken, 'task')}, and blames nobody there: {use.problem}"
    for each in shown if scope.uses else ():
        flags = Counter(
            flag for trial in each.trials for flag in {f for result in trial.checks.values() for f in result.flags}
        )
        for flag, number in flags.items():
            yield f"{each.name}: in {count(number, 'trial')} the patch {_CHECK_FLAGS[flag]} ({flag})."


def missing_objective(objective: str, scope: CheckScope) -> str:
    if objective != "accepted":
        cure = " Give [prices] in the config, or have the agent report it." if objective == "cost" else ""
        return f"The objective, {objective}, is not known for every variant, so this goes by tests.{cure}"
    cure = "Run `autogpt bench regrade`." if scope.uses else "`autogpt init` suggests some."
    return f"The objective is accepted, but no check has been applied, so this goes by tests. {cure}"


def ceiling(baseline: Figures, objective: str, revision: Revision) -> Iterator[str]:
    """Warn that the baseline leaves no room for a gain."""
    rate = baseline.value(objective) if objective in baseline.rates and not is_dry_run(baseline.name) else None
    if rate is None or rate < CEILING or len(baseline.tasks) < FEWEST_FOR_CEILING:
        return
    others = "accepted, cost or time" if objective == "tests" else "cost or time"
    harder = "" if revision.hides_tests else "hide_tests = true for harder tasks, or "
    yield (
        f"{baseline.name} {'already solves' if objective == 'tests' else 'is already accepted on'} {percent(rate)} "
        f"of the tasks, so little is left to gain. In [bench], set {harder}another objective: {others}."
    )
