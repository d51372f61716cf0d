"""What a run will cost and could show, said before it spends."""

from collections.abc import Iterator, Sequence

from pytest_autogpt.agents.registry import DRY_RUNS
from pytest_autogpt.analysis import stats
from pytest_autogpt.analysis.comparison import usual_cost
from pytest_autogpt.core.text import count, dollars
from pytest_autogpt.plugin.coordinator import RunCoordinator
from pytest_autogpt.plugin.worker import slots
from pytest_autogpt.store import Store


def forecast(coordinator: RunCoordinator, store: Store, node_ids: Sequence[str]) -> Iterator[str]:
    plan, cap = coordinator.plan(), coordinator.budget.cap
    revision = plan.arms[0].revision
    chosen = {name.rpartition("[")[2].removesuffix("]") for name in node_ids}
    invalid = {task for task, found in store.verifications(plan.config.bench).items() if not found.valid}
    every = [slot for slot in slots(plan) if slot.id in chosen and slot.task.id not in invalid]
    new = sum(not coordinator.stored_trial(*slot.key) for slot in every)
    is_free = not new or plan.config.bench.agent in DRY_RUNS
    usual = 0 if is_free else usual_cost(revision, store)
    estimate = dollars(None if usual is None else usual * new)
    yield (
        f"up to {count(new, 'trial')} to run, {len(every) - new} stored; "
        f"estimated cost {estimate}; {f'cap {dollars(cap)}' if cap else 'no cap'}"
    )
    for last in [each for each in store.revisions() if each.variant == revision.variant][-1:]:
        if last.id != revision.id:
            why = ", ".join(revision.differences(last)) or "--autogpt-fresh"
            yield f"another revision of {revision.variant} than last time ({why}); reports will use it"
    if not is_free:
        yield _sensitivity(len({slot.task.id for slot in every}), plan.repeat)


def _sensitivity(tasks: int, repeats: int) -> str:
    effect = stats.smallest_effect(tasks, repeats)
    if effect is None:
        return f"a comparison on {count(tasks, 'task')} is too small to detect any effect"
    return f"the smallest effect that a comparison on {tasks} tasks could detect is about {effect * 100:.0f} points"
