"""What a reader should know before trusting a report's figures."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from pytest_autogpt.agents.add_ons.on_disk import STRIPPED
from pytest_autogpt.agents.add_ons.settings import list_of
from pytest_autogpt.agents.pricing import cost_notes
from pytest_autogpt.agents.registry import is_dry_run
from pytest_autogpt.analysis.checks import CheckScope
from pytest_autogpt.analysis.contest import Contest
from pytest_autogpt.analysis.error_policy import ErrorPolicy
from pytest_autogpt.analysis.matchup import CEILING, FEWEST_FOR_CEILING
from pytest_autogpt.analysis.measures import AMOUNTS
from pytest_autogpt.analysis.outcomes import Outcomes
from pytest_autogpt.analysis.selection import Selection
from pytest_autogpt.core.config import Bench
from pytest_autogpt.core.text import count, first_few, percent
from pytest_autogpt.store.identity import grading_by

_CHECK_FLAGS = {
    "new_suppression": "adds a comment that silences a check",
    "unchecked": "made a check give no answer",
    "addresses_judge": "has text that may be meant to sway the judge",
}
_WHAT_RAN = {"model": "model", "version": "agent version"}


def coverage(selection: Selection) -> Iterator[str]:
    scored = [outcomes for outcomes in selection.fair() if outcomes.scored]
    common = selection.common
    if not any(len(outcomes.scored) > len(common) for outcomes in scored):
        return
    fewest = min(scored, key=lambda outcomes: len(outcomes.scored))
    yield (
        f"Each two variants are compared on the tasks that both have. A variant's own pass rate is for the "
        f"{count(len(common), 'task')} that all have. {fewest.name} has the fewest, {len(fewest.scored)}: run it on "
        "the rest, or name only the other variants."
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


def stripped_settings(shown: Sequence[Outcomes]) -> list[str]:
    runs = [trial.run for outcomes in shown for trial in outcomes.trials if trial.run]
    return sorted({note for run in runs for note in run.notes if note.startswith(STRIPPED)})


def drift(shown: Sequence[Outcomes]) -> Iterator[str]:
    """Warn of a model or agent version that changed within a variant, whose own figures are then a mixture."""
    for field, noun in _WHAT_RAN.items():
        for outcomes in shown:
            values = _values_of(outcomes, field)
            if len(values) > 1:
                yield f"{outcomes.name}: its {noun} changed between trials ({', '.join(values)})."


def _values_of(outcomes: Outcomes, field: str) -> list[str]:
    """Return the values that one field has in a variant's scored runs."""
    return sorted({getattr(run, field) for run in outcomes.scored_runs} - {None})


def unequal_reach(selection: Selection) -> Iterator[str]:
    """Warn of variants whose agents could reach more than the others'."""
    sealed = []
    unsealed = []
    for outcomes in selection.shown:
        seals = {run.seal for run in outcomes.scored_runs}
        if "" in seals:
            unsealed.append(outcomes.name)
        elif seals:
            sealed.append(outcomes.name)
    if sealed and unsealed:
        yield (
            f"The agents of {', '.join(sealed)} ran in the seal, and some of {', '.join(unsealed)} did not. "
            "No verdict rests on such a trial if it named a path outside its snapshot."
        )


def further_reach(selection: Selection) -> Iterator[str]:
    """Name the hosts and variables that only some variants' agents had."""
    reach = {}
    for outcomes in selection.shown:
        revision = selection.histories[outcomes.name][-1]
        variables = [f"${name}" for name in list_of(revision.setup.get("pass_env"))]
        reach[outcomes.name] = {*list_of(revision.setup.get("agent_hosts")), *variables}
    for name, own in reach.items():
        if further := own - set.intersection(*reach.values()):
            yield (
                f"{name} could reach more than the others: {first_few(sorted(further))}. "
                "If an answer can be had that way, its results are too good."
            )


def stale_grading(selection: Selection, bench: Bench) -> Iterator[str]:
    """Warn of verdicts that other settings gave than the config's."""
    regrade = f"`autogpt bench regrade {' '.join(selection.histories)}`"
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
            yield (
                f"{outcomes.name}: in {count(number, 'trial')} the patch {_CHECK_FLAGS[flag]} ({flag}). "
                "No verdict in its favour rests on those."
            )


def seldom_counted(scope: CheckScope, tasks: Collection[str]) -> Iterator[str]:
    """Name the checks that could blame nobody on half of the tasks or more, where a tie says nothing about them."""
    half = len(tasks) / 2
    names = [name for name, use in scope.uses.items() if use.counts <= half <= use.excused + use.broken]
    if tasks and names:
        yield (
            f"On half of the tasks or more, a patch is accepted without {count(len(names), 'check')} "
            f"({first_few(names, 3)}): the project had no such check yet, the real fix fails it, or it is broken. "
            "More tasks of that kind will not tell variants apart on these, and tasks made from today's code may."
        )


def missing_objective(objective: str, scope: CheckScope) -> str:
    if objective == "accepted":
        remedy = "Run `autogpt bench regrade`." if scope.uses else "`autogpt init` suggests some."
        return f"The objective is accepted, but no check has been applied, so this goes by tests. {remedy}"
    text = f"The objective, {objective}, is not known for every variant, so this goes by tests."
    if objective == "cost":
        text += " Give [prices] in the config, or have the agent report it."
    return text


def ceiling(contest: Contest) -> Iterator[str]:
    """Warn that a variant on its own leaves no room for a gain. Among several, the answer says so."""
    baseline = contest.figures[0]
    objective = contest.objective
    tasks = baseline.outcomes.scored
    if contest.entrants != [baseline] or objective in AMOUNTS or is_dry_run(baseline.name):
        return
    rate = baseline.value(objective, tasks)
    if rate is None or rate < CEILING or len(tasks) < FEWEST_FOR_CEILING:
        return
    if objective == "tests":
        verb = "already solves"
        remedy = "another objective: accepted, cost or time"
    else:
        verb = "is already accepted on"
        remedy = "another objective: cost or time"
    if not contest.revisions[baseline.name].hides_tests:
        remedy = f"hide_tests = true for harder tasks, or {remedy}"
    yield f"{baseline.name} {verb} {percent(rate)} of the tasks, so little is left to gain. In [bench], set {remedy}."
