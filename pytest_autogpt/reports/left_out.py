"""The tasks that a report's comparisons leave out, since something other than the variants could explain them."""

from collections.abc import Iterable, Iterator

from pytest_autogpt.analysis.matchup import Matchup
from pytest_autogpt.analysis.selection import Selection
from pytest_autogpt.core.likeness import Cause
from pytest_autogpt.core.text import count, first_few
from pytest_autogpt.run.giveaways import describe_giveaways

_BUY_AGAIN = "`autogpt compare` buys the stale trials again."
_CAUSES: dict[Cause, str] = {
    "model": "they ran with different models ({details}), which was not asked for. " + _BUY_AGAIN,
    "own_model": (
        "they ran with different models ({details}) in one run, so their own files or settings choose the model. "
        "Give both the same, or make that the question with --model A --model B."
    ),
    "version": "they ran with different versions of the agent ({details}), which was not asked for. " + _BUY_AGAIN,
    "age": "their trials are over {details} apart, and the model may have changed in between. " + _BUY_AGAIN,
    "settings": "they were given their tasks under different settings ({details}). Run one of them again.",
    "grading": (
        "they were graded under different settings or tests ({details}). Run `autogpt bench regrade {names}`, which "
        "is free. Where a task itself has changed, run the older variant again."
    ),
}


def describe_left_out(selection: Selection, matchups: Iterable[Matchup]) -> Iterator[str]:
    if selection.given_away:
        yield describe_giveaways(selection.given_away, len(selection.compared))
    if selection.reworded:
        yield (
            f"Left out {count(len(selection.reworded), 'task')} on which the variants had different prompts, because "
            "tasks.toml changed between their runs. Run the older ones again."
        )
    yield from _lost_to_errors(selection)
    by_pair = {frozenset([matchup.baseline.name, matchup.variant.name]): matchup for matchup in matchups}
    for cause, reason in _CAUSES.items():
        tasks: set[str] = set()
        details: set[str] = set()
        pairs = []
        for names, matchup in by_pair.items():
            with_cause = {task: unlike for task, unlike in matchup.left_out.items() if unlike.cause == cause}
            tasks.update(with_cause)
            details.update(unlike.detail for unlike in with_cause.values())
            if with_cause:
                pairs.append(" with ".join(sorted(names)))
        if tasks:
            why = reason.format(details="; ".join(sorted(details)[:3]), names=" ".join(selection.histories))
            yield f"Left out {count(len(tasks), 'task')} in comparing {first_few(pairs, 3)}: {why}"


def _lost_to_errors(selection: Selection) -> Iterator[str]:
    scored = {task for outcomes in selection.shown for task in outcomes.scored}
    losses = []
    for outcomes in selection.shown:
        if lost := scored.intersection(outcomes.errored).difference(outcomes.scored):
            losses.append(f"{count(len(lost), 'task')} of {outcomes.name}")
    if losses:
        yield f"Left out for errors: {first_few(losses, 3)}. Run it again to retry them."
