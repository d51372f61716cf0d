"""What a run will cost and could show, said before it spends."""

from collections import Counter
from collections.abc import Iterator, Sequence

from pytest_autogpt.core.records import TREND
from pytest_autogpt.core.text import count, dollars, first_few
from pytest_autogpt.reports.plan import describe_reach
from pytest_autogpt.reports.terminal import describe_difference
from pytest_autogpt.run.engine import Run
from pytest_autogpt.run.expectation import Expectation
from pytest_autogpt.run.plan import Slot
from pytest_autogpt.store.counted import variant_histories

MOST_TASKS_NAMED = 10


def describe_forecast(run: Run, expectation: Expectation) -> Iterator[str]:
    cap = run.coordinator.budget.cap
    paid = [slot for slot in expectation.new if not slot.arm.is_free]
    prices = [run.usual_costs[slot.key.revision] for slot in paid]
    cost = None
    if None not in prices:
        cost = sum(price or 0 for price in prices)
    stored = len(expectation.with_outlook("stored"))
    limit = f"cap {dollars(cap)}" if cap else "no cap"
    new = count(len(expectation.new), "trial")
    yield f"up to {new} to run, {stored} stored; estimated cost {dollars(cost)}; {limit}"
    if run.plan.judges:
        yield f"a judge is also paid, inside the cap, for each new patch and real fix ({', '.join(run.plan.judges)})"
    yield from _about_stored_trials(expectation)
    yield from _about_revisions(run, {slot.key.revision for slot in paid})
    if not paid or run.plan.arms[0].revision.purpose == TREND:
        return

    tasks = len({slot.task.id for slot in expectation.slots})
    repeats = run.plan.repeat
    task_price = None
    if len(run.plan.arms) > 1 and cap:
        whole = f"{count(tasks, 'task')} for each of the {len(run.plan.arms)} arms"
        if cost is None:
            yield f"the budget buys all {whole} if a trial costs up to {dollars(cap / len(paid))}"
        elif cost <= cap:
            yield f"the budget buys all {whole}"
        else:
            task_price = run.plan.repeat * sum(price or 0 for price in run.usual_costs.values())
            groups = _groups_bought(run, expectation)
            tasks = len({task for task, _ in groups})
            repeats = max(1, len(groups) // max(1, tasks))
            if repeats < run.plan.repeat:
                whole += f", {repeats} of {run.plan.repeat} times each"
            buys_any = any((slot.task.id, slot.repeat) in groups for slot in paid)
            remedy = "run it again" if buys_any else "raise it"
            yield f"the budget buys about {tasks} of the {whole}; {remedy} for the rest"
    yield describe_reach(run.plan, tasks, repeats, run.store, task_price)
    if run.plan.stops_early:
        yield "it stops as soon as it has an answer; --all-tasks runs every task"


def _about_stored_trials(expectation: Expectation) -> Iterator[str]:
    for why, number in Counter(expectation.stale.values()).items():
        yield f"{number} of those take the place of stored trials, because {why}"
    if slots := expectation.with_outlook("perhaps"):
        yield (
            f"{len(slots)} of those ran before a change to their commits or your hooks, "
            "and will be replayed if the agent would get just the same"
        )
    if slots := expectation.with_outlook("reworded"):
        yield f"{len(slots)} of those have a changed prompt in tasks.toml, and are paid for again"
    if slots := expectation.with_outlook("full_prompt"):
        yield (
            f"{_no_longer_replayed(slots)}, because the full prompt tells the agent more than the commit's "
            'message did. To keep them, put prompts = "message" under [bench] in .autogpt/config.toml'
        )
    if slots := expectation.with_outlook("other_prompt"):
        yield (
            f"{_no_longer_replayed(slots)}, because the task's prompt has changed. To keep one, give its task the "
            "earlier prompt in .autogpt/tasks.toml; task.json in the trial's folder has it"
        )
    if slots := expectation.with_outlook("todays_files"):
        yield (
            f"{_no_longer_replayed(slots)}, because a comparison gives today's agent files, and they had those of "
            "their day. To keep them, add --agent-files history"
        )


def _no_longer_replayed(slots: Sequence[Slot]) -> str:
    tasks = list(dict.fromkeys(slot.task.id for slot in slots))
    return f"{count(len(slots), 'stored trial')} will no longer replay ({first_few(tasks, MOST_TASKS_NAMED)})"


def _about_revisions(run: Run, paying: set[str]) -> Iterator[str]:
    latest = {name: history[-1] for name, history in variant_histories(run.store).items()}
    for arm in run.plan.arms:
        revision = arm.revision
        if revision.purpose:
            continue
        last = latest.get(revision.variant)
        if last and last.id != revision.id:
            why = describe_difference(revision, last)
            yield f"{revision.variant} has another set-up than last time ({why}); reports will show this one"
        if revision.id in paying and not arm.shares:
            for name, other in latest.items():
                if name != revision.variant and other.setup == revision.setup and not other.purpose:
                    yield f"{name} has the same set-up, but each variant pays for trials of its own"


def _groups_bought(run: Run, expectation: Expectation) -> list[tuple[str, int]]:
    """Return the tasks and repeats that every arm will have when the cap is reached."""
    prices = dict.fromkeys(((slot.task.id, slot.repeat) for slot in expectation.slots), 0.0)
    for slot in expectation.new:
        prices[slot.task.id, slot.repeat] += run.usual_costs[slot.key.revision] or 0
    left = run.coordinator.budget.cap
    bought = []
    for group, price in prices.items():
        if round(left - price, 6) >= 0:
            left -= price
            bought.append(group)
    return bought
