"""What is said at the end of a run, and whether it did what was asked."""

import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence

from pytest_autogpt.agents.files.reading import read_agent_files
from pytest_autogpt.agents.pricing import cost_notes
from pytest_autogpt.agents.registry import DRY_RUNS
from pytest_autogpt.analysis.checks import CheckScope
from pytest_autogpt.analysis.measures import Figures
from pytest_autogpt.analysis.outcomes import Outcomes
from pytest_autogpt.analysis.selection import select_revisions
from pytest_autogpt.core.records import Trial
from pytest_autogpt.core.text import count, dollars, percent
from pytest_autogpt.reports import terminal
from pytest_autogpt.reports.checks import describe_checks, describe_judging
from pytest_autogpt.reports.mistakes import describe_mistakes, find_mistakes
from pytest_autogpt.reports.report import build_report
from pytest_autogpt.reports.tasks import describe_lost_tasks
from pytest_autogpt.reports.variants import VariantRow, variant_row
from pytest_autogpt.run.engine import Run
from pytest_autogpt.run.events import NOT_NEEDED
from pytest_autogpt.run.result import RunResult
from pytest_autogpt.runtime.container.offers import offer_image
from pytest_autogpt.runtime.refusals import Refusal, explain

MOST_LOST = 0.1
"""The share of trials that may go unscored before a pass rate says too little."""

_ERRORS = ("agent_unavailable", "harness")
_STOPS = {
    "proven": "the tasks so far proved an answer",
    "futile": "the tasks that are left could prove nothing",
    "unlike": "the variants run different models",
}


def scores_of(result: RunResult) -> list[VariantRow]:
    rows = []
    for arm in result.plan.arms:
        outcomes = Outcomes(arm.revision.variant, result.trials_of(arm.revision.id))
        scope = CheckScope(result.plan.config.checks, [outcomes], outcomes.scored)
        rows.append(variant_row(Figures(outcomes, scope), outcomes.scored, arm.revision))
    return rows


def errors_of(result: RunResult, revision: str | None = None) -> int:
    reasons = result.reasons(revision)
    return sum(reasons[reason] for reason in _ERRORS)


def shortfall_of(result: RunResult, min_pass_rate: float | None) -> str:
    """Return why the run as a whole did not do what was asked, or "" if it did."""
    if result.budget.stopped:
        return f"Stopped. {result.budget.stopped}"
    for arm, score in zip(result.plan.arms, scores_of(result), strict=True):
        shortfall = _shortfall_of_arm(result, arm.revision.id, score.pass_rate, min_pass_rate)
        if shortfall and len(result.plan.arms) > 1:
            return f"{arm.revision.variant}: {shortfall}"
        if shortfall:
            return shortfall
    return ""


def notes_for_answer(result: RunResult, min_pass_rate: float | None) -> list[str]:
    """Return what a reader of a question's answer should know of its run."""
    notes = [shortfall_of(result, min_pass_rate), *_cut_by_budget(result), *_stopped_by_itself(result)]
    notes += result.warnings
    return [note for note in notes if note]


def describe_run(run: Run, *, shows_first_errors: bool) -> Iterator[str]:
    result = run.result()
    trials = [trial_result.trial for trial_result in result.results]
    is_alone = len(result.plan.arms) == 1
    if is_alone:
        yield from terminal.score_table(scores_of(result))
        yield ""
    yield from _spending(result)
    if result.regraded:
        yield terminal.describe_regrading(result.regraded)
    yield from terminal.describe_grading(trials)
    if is_alone:
        yield from describe_checks(trials)
        yield from _mistakes(run)
    if result.judge_costs:
        yield describe_judging(result.judge_costs)
    invalid = {task: verification for task, verification in result.verifications.items() if not verification.valid}
    yield from describe_lost_tasks(invalid, run.store.verifications(result.plan.config.bench).logs)
    yield from offer_image(run.git.path, result.plan.config.bench, invalid.values())
    yield from _refused_hosts(trials)
    yield from _cut_by_budget(result)
    yield from _stopped_by_itself(result)
    if errors := errors_of(result):
        yield f"{count(errors, 'trial')} ended in an error: not scored, and tried again by the next run."
    if not result.budget.stopped:
        if shows_first_errors:
            yield from _first_errors(result)
        if unreached := len(result.selected) - len(result.endings):
            yield f"{count(unreached, 'trial')} not reached. Run again to go on."
        yield from _unpriced(result)

    notes = list(result.warnings)
    notes += [note for verification in result.verifications.values() for note in verification.notes]
    runs = [trial.run for trial in trials if trial.run]
    notes += [note for agent_run in runs for note in agent_run.notes]
    if is_alone:
        notes += [note for agent_run in runs for note in cost_notes(agent_run)]
    yield from dict.fromkeys(notes)


def describe_next(run: Run, *, is_verbose: bool) -> Iterator[str]:
    """Yield the next command after a run of one variant, or the comparison of several."""
    revisions = [arm.revision for arm in run.plan.arms]
    if len(revisions) == 1:
        yield f"Next: {_next_command(run)}"
        return
    selection = select_revisions(run.store, run.aliases, revisions, run.result().asked_tasks)
    if selection.common:
        yield ""
        yield from terminal.render_report(build_report(selection, run.store, run.plan.config), is_verbose=is_verbose)


def _shortfall_of_arm(result: RunResult, revision: str, rate: float | None, wanted: float | None) -> str:
    selected = sum(slot.key.revision == revision for slot in result.selected)
    if not selected:
        return ""
    if rate is None:
        return "Nothing was scored."
    if wanted is None:
        return ""
    unreached = selected - sum(ending.slot.revision == revision for ending in result.endings)
    lost = errors_of(result, revision) + result.reasons(revision)["budget"] + unreached
    trials = lost + sum(trial.scored for trial in result.trials_of(revision))
    if lost > MOST_LOST * trials:
        return f"{lost} of {trials} trials ended in an error or were not started: too many to trust the rate."
    if round(rate, 6) < wanted:
        return f"The pass rate, {percent(rate)}, is below {percent(wanted)}."
    return ""


def _mistakes(run: Run) -> Iterator[str]:
    [arm] = run.plan.arms
    if arm.is_free or arm.revision.purpose:
        return
    checks = run.plan.config.checks
    outcomes = Outcomes(arm.revision.variant, run.result().trials_of(arm.revision.id))
    scope = CheckScope(checks, [outcomes], outcomes.scored)
    yield from describe_mistakes(outcomes.name, find_mistakes(outcomes, scope, checks, arm.seen))


def _spending(result: RunResult) -> Iterator[str]:
    budget = result.budget
    sentences = []
    replayed = sum(trial_result.replayed for trial_result in result.results)
    if replayed:
        sentences.append(f"Replayed {count(replayed, 'stored trial')} at no cost.")
        sentences.append("--fresh runs new ones, or for pytest --autogpt-fresh.")
    if (replayed or len(result.plan.arms) > 1) and not budget.unknown:
        sentences.append(f"This run spent {dollars(budget.spent)}.")
    if sentences:
        yield " ".join(sentences)
    for why, number in result.bought_again.items():
        yield f"Paid again for {count(number, 'trial')} like a stored one, because {why}."


def _refused_hosts(trials: Sequence[Trial]) -> Iterator[str]:
    hosts = Counter(host for trial in trials if trial.run for host in trial.run.refused_hosts)
    if hosts:
        number = sum(bool(trial.run and trial.run.refused_hosts) for trial in trials)
        refusal = explain(Refusal("agent_hosts", host) for host, _ in hosts.most_common())
        yield f"In {count(number, 'trial')} the agent tried to reach more than its provider. {refusal}"
    if looked_up := sum("looked_up" in trial.flags for trial in trials):
        yield (
            f"In {count(looked_up, 'trial')} it tried the project's forge or a package index (looked_up). "
            "Those may serve a task's answer."
        )


def _cut_by_budget(result: RunResult) -> Iterator[str]:
    budget = result.budget
    cut = result.reasons()["budget"]
    if not cut or budget.stopped:
        return
    why = f"{dollars(budget.charged)} of the {dollars(budget.cap)} budget is spent"
    if budget.charged < budget.cap:
        why += ", and the rest would not pay for every variant on one more task"
    remedy = "Run again" if budget.charged else "Raise it"
    yield f"{count(cut, 'trial')} not started: {why}. {remedy} to go on."


def _stopped_by_itself(result: RunResult) -> Iterator[str]:
    if not result.stop:
        return
    unneeded = count(result.reasons()[NOT_NEEDED], "trial")
    yield f"Stopped early, since {_STOPS[result.stop]}. That saved {unneeded}, which --all-tasks would run."


def _first_errors(result: RunResult) -> Iterator[str]:
    for arm in result.plan.arms:
        for ending in result.endings:
            if ending.slot.revision == arm.revision.id and ending.reason in _ERRORS:
                yield f"The first of {arm.revision.variant}:\n{textwrap.indent(ending.problem, '  ')}"
                break


def _unpriced(result: RunResult) -> Iterator[str]:
    budget = result.budget
    if not (budget.unknown and budget.cap):
        return
    subject = f"The agent reported no cost for {count(budget.unknown, 'trial')}"
    if None in result.judge_costs:
        subject = f"The agent or the judge reported no cost for {count(budget.unknown, 'run')}"
    if guess := budget.charged - budget.spent:
        yield f"{subject}, counted as {dollars(guess)} against the cap."
    else:
        yield f"{subject}, which the cap cannot bind."


def _next_command(run: Run) -> str:
    result = run.result()
    arm = run.plan.arms[0]
    variant = arm.revision.variant
    if scores_of(result)[0].pass_rate is None or result.budget.stopped:
        return "autogpt doctor"
    if arm.is_free and variant in DRY_RUNS:
        if not read_agent_files(run.git, "current").given({}):
            return (
                "autogpt compare --plan --model A --model B, which says what it would cost to choose between two models"
            )
        return "autogpt compare --plan, which says what it would cost to learn whether your agent files help"
    if {revision.variant for revision in run.store.revisions()} - {*DRY_RUNS, variant}:
        return "autogpt bench report"
    return "autogpt bench report, or run again with an overlay (a folder of skills or a CLAUDE.md) to compare"
