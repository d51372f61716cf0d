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

CEILING = 0.9
FEWEST_FOR_CEILING = 3

_CHECK_FLAGS = {
    "new_suppression": "adds a comment that silences a check",
    "unchecked": "made a check give no answer. It is not blamed, and no verdict in its favour rests on it",
    "addresses_judge": "has text that may be meant to sway the judge",
}
_CHANGES_THE_TASK = ("setup_cmd", "install_cmd", "services_cmd", "env", "hide_tests", "title_only", "agent_hosts")
_WHAT_RAN = {"model": ("model", ("agent", "model")), "version": ("agent version", ("agent",))}
"""For each field of a run: its name for a reader, and the settings by which a difference is asked for."""


def coverage(shown: Sequence[Outcomes], common: set[str]) -> Iterator[str]:
    scored = [outcomes for outcomes in shown if outcomes.scored]
    if scored and not common:
        yield "No task has a scored trial in every variant. Run them on the same tasks, or name fewer variants."
    elif any(len(outcomes.scored) > len(common) for outcomes in scored):
        fewest = min(scored, key=lambda outcomes: len(outcomes.scored))
        yield (
            f"Scored on the {count(len(common), 'task')} that every variant has. {fewest.name} limits that set, "
            f"with {len(fewest.scored)}: run it on the rest, or name the other variants only."
        )


def made_tasks(tasks: Collection[str], made: Collection[str]) -> Iterator[str]:
    number = sum(task in made for task in tasks)
    if not number:
        return
    if number == len(tasks):
        which = "The tasks were"
    elif number == 1:
        which = f"Of the {len(tasks)} tasks, 1 was"
    else:
        which = f"Of the {len(tasks)} tasks, {number} were"
    yield f"{which} made from today's code. Results on made tasks are not known to predict those on real ones."


def reworded(selection: Selection) -> Iterator[str]:
    if selection.reworded:
        yield (
            f"Left out {count(len(selection.reworded), 'task')} on which the variants had different prompts, because "
            "tasks.toml changed between their runs. Run the older ones again."
        )


def about(outcomes: Outcomes, older: Sequence[Outcomes]) -> Iterator[str]:
    name = outcomes.name
    most = max((len(earlier.scored) for earlier in older), default=0)
    if most > len(outcomes.scored):
        yield f"{name}: its newest set-up covers {count(len(outcomes.scored), 'task')}; an older one covers {most}."
    if errors := sum(map(len, outcomes.errored.values())):
        yield f"{name}: {count(errors, 'trial')} ended in an error and went unscored. Run it again to retry."
    if any(trial.verdict and trial.verdict.graded_by == "exit_code" for trial in outcomes.trials):
        yield f"{name}: graded by the exit code of test_cmd, not per test. Write JUnit XML to {{junit}} for that."
    notes = {note for trial in outcomes.trials if trial.run for note in cost_notes(trial.run)}
    for note in sorted(notes):
        yield f"{name}: {note}"


def mixed_prices(shown: Sequence[Outcomes]) -> Iterator[str]:
    keys = set()
    for outcomes in shown:
        for trial in outcomes.trials:
            if trial.run and trial.run.estimate:
                keys.add(trial.run.estimate.key)
    if len(keys) > 1:
        yield "Costs may have been estimated at different prices. Run `autogpt bench regrade`, which is free."


def drift(shown: Sequence[Outcomes], revisions: Mapping[str, Revision]) -> Iterator[str]:
    """Warn of a model or agent version that changed without being asked to."""
    for field, (noun, settings) in _WHAT_RAN.items():
        ran = {outcomes.name: _values_of(outcomes, field) for outcomes in shown}
        for name, values in ran.items():
            if len(values) > 1:
                yield f"{name}: its {noun} changed between trials ({', '.join(values)}). Pin it, and run with --fresh."
        reporting = [name for name, values in ran.items() if values]
        for one, other in itertools.combinations(reporting, 2):
            asked_alike = all(revisions[one].setup.get(key) == revisions[other].setup.get(key) for key in settings)
            if asked_alike and ran[one] != ran[other]:
                yield (
                    f"{one} ran with the {noun} {', '.join(ran[one])} and {other} with {', '.join(ran[other])}, "
                    "which was not asked for. That may be the difference between them."
                )


def _values_of(outcomes: Outcomes, field: str) -> list[str]:
    """Return the values that one field has in a variant's scored runs."""
    runs = [trial.run for trial in outcomes.trials if trial.scored and trial.run]
    return sorted({getattr(run, field) for run in runs} - {None})


def unequal_seals(shown: Sequence[Outcomes]) -> Iterator[str]:
    """Warn of variants whose agents could look an answer up, beside others whose agents could not."""
    sealed = []
    unsealed = []
    for outcomes in shown:
        seals = {trial.run.seal for trial in outcomes.trials if trial.scored and trial.run}
        if "" in seals:
            unsealed.append(outcomes.name)
        elif seals:
            sealed.append(outcomes.name)
    if sealed and unsealed:
        yield (
            f"The agents of {', '.join(sealed)} ran in the seal, and some of {', '.join(unsealed)} did not, so those "
            "may have had more in reach. Run the latter again with --fresh."
        )


def unequal_tasks(revisions: Sequence[Revision]) -> Iterator[str]:
    """Warn of variants whose agents were given the tasks otherwise than the baseline's, which comes first."""
    baseline, *others = revisions
    for other in others:
        keys = [key for key in baseline.differences(other) if key in _CHANGES_THE_TASK]
        if keys:
            yield (
                f"{other.variant} and {baseline.variant} were run under different settings "
                f"({', '.join(keys)}). Unless that is what you are comparing, run one of them again."
            )


def stale_grading(selection: Selection, bench: Bench) -> Iterator[str]:
    """Warn of verdicts that other settings gave than the config's, or than the other variants'."""
    regrade = f"`autogpt bench regrade {' '.join(selection.histories)}`"
    unlike = [names for names in selection.grading_differences() if names]
    if unlike:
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
    if not any(trial.run and trial.run.unavailable for outcomes in shown for trial in outcomes.trials):
        return
    policy = ErrorPolicy(shown)
    for outcomes in shown:
        retried = sum(trial.passed and policy.is_second_try(outcomes, trial) for trial in outcomes.trials)
        if retried:
            yield (
                f"{outcomes.name}: {count(retried, 'trial')} passed only when tried again after an unexplained error. "
                "Its pass rate includes them, but no verdict in its favour rests on them."
            )


def leaks(revision: Revision, verifications: Mapping[str, Verification]) -> Iterator[str]:
    """Warn of agent files that were written after a task was done, and may give its answer away."""
    words = set(revision.agent_file_words)
    examples = []
    for task, verification in verifications.items():
        named = words.intersection(verification.introduced)
        if named:
            examples.append(f"`{min(named)}` in {task}")
    if examples:
        yield (
            f"{revision.variant}: its overlay or agent files name what the fix introduced in "
            f"{count(len(examples), 'task')} ({', '.join(examples[:3])}), which may flatter it."
        )


def about_checks(scope: CheckScope, shown: Sequence[Outcomes]) -> Iterator[str]:
    outdated = [name for name, use in scope.uses.items() if use.outdated]
    if outdated:
        tasks = count(len(scope.unsettled), "task")
        needs_judge = any(scope.uses[name].kind == "ask" for name in outdated)
        price = "pays only a judge" if needs_judge else "is free"
        yield (
            f"Some checks ({', '.join(outdated)}) have not been applied to every stored patch, so `accepted` leaves "
            f"out {tasks}. Run `autogpt bench regrade`, which {price}."
        )
    for name, use in scope.uses.items():
        if use.broken:
            yield f"The check {name} is broken on {count(use.broken, 'task')}, and blames nobody there: {use.problem}"
    if not scope.uses:
        return
    for outcomes in shown:
        flags: Counter[str] = Counter()
        for trial in outcomes.trials:
            flags.update({flag for result in trial.checks.values() for flag in result.flags})
        for flag, number in flags.items():
            yield f"{outcomes.name}: in {count(number, 'trial')} the patch {_CHECK_FLAGS[flag]} ({flag})."


def missing_objective(objective: str, scope: CheckScope) -> str:
    if objective == "accepted":
        remedy = "Run `autogpt bench regrade`." if scope.uses else "`autogpt init` suggests some."
        return f"The objective is accepted, but no check has been applied, so this goes by tests. {remedy}"
    text = f"The objective, {objective}, is not known for every variant, so this goes by tests."
    if objective == "cost":
        text += " Give [prices] in the config, or have the agent report it."
    return text


def ceiling(baseline: Figures, objective: str, revision: Revision) -> Iterator[str]:
    """Warn that the baseline leaves no room for a gain."""
    if objective not in baseline.rates or is_dry_run(baseline.name):
        return
    rate = baseline.value(objective)
    if rate is None or rate < CEILING or len(baseline.tasks) < FEWEST_FOR_CEILING:
        return
    if objective == "tests":
        verb = "already solves"
        remedy = "another objective: accepted, cost or time"
    else:
        verb = "is already accepted on"
        remedy = "another objective: cost or time"
    if not revision.hides_tests:
        remedy = f"hide_tests = true for harder tasks, or {remedy}"
    yield (f"{baseline.name} {verb} {percent(rate)} of the tasks, so little is left to gain. In [bench], set {remedy}.")
