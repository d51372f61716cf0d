"""What a run will cost and could show, said before it spends."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Literal

from pytest_autogpt.agents.registry import DRY_RUNS
from pytest_autogpt.analysis import stats
from pytest_autogpt.analysis.measures import AMOUNTS
from pytest_autogpt.analysis.selection import variant_histories
from pytest_autogpt.core.records import Trial
from pytest_autogpt.core.text import count, dollars
from pytest_autogpt.engine.coordinator import RunCoordinator
from pytest_autogpt.engine.plan import Plan, Slot, slots
from pytest_autogpt.reports.terminal import describe_difference
from pytest_autogpt.store import Store


def forecast(coordinator: RunCoordinator, plan: Plan, store: Store, node_ids: Sequence[str]) -> Iterator[str]:
    revision, budget = plan.arms[0].revision, coordinator.budget
    chosen = {name.rpartition("[")[2].removesuffix("]") for name in node_ids}
    invalid = {task for task, found in store.verifications(plan.config.bench).newest().items() if not found.valid}
    every = [slot for slot in slots(plan) if slot.id in chosen and slot.task.id not in invalid]
    same_but_for_hooks = (each.id for each in store.revisions() if set(revision.differences(each)) <= {"hooks"})
    alike = {*same_but_for_hooks, *plan.arms[0].adoptable}
    likely = Counter(_likelihood(slot, coordinator.trials.stored.paid_for(slot.key), alike) for slot in every)
    new = len(every) - likely["stored"]
    is_free = not new or plan.config.bench.agent in DRY_RUNS
    usual = 0 if is_free else budget.expected
    yield (
        f"up to {count(new, 'trial')} to run, {likely['stored']} stored; "
        f"estimated cost {dollars(None if usual is None else usual * new)}; "
        f"{f'cap {dollars(budget.cap)}' if budget.cap else 'no cap'}"
    )
    if plan.judges:
        yield (f"a judge is also paid, inside the cap, for each new patch and real fix ({', '.join(plan.judges)})")
    if likely["perhaps"]:
        yield (
            f"{likely['perhaps']} of those ran before a change to their commits or your hooks, "
            "and will be replayed if the agent would get just the same"
        )
    histories = variant_histories(store)
    for last in histories.get(revision.variant, [])[-1:]:
        if last.id not in revision.ids:
            why = describe_difference(revision, last)
            yield f"another revision of {revision.variant} than last time ({why}); reports will use it"
    for name, history in histories.items() if new and not is_free else ():
        if name != revision.variant and history[-1].setup == revision.setup and not history[-1].purpose:
            yield f"{name} has the same set-up, but each variant pays for trials of its own"
    if not is_free:
        yield _sensitivity(len({slot.task.id for slot in every}), plan.repeat, plan.config.bench.objective)


def _likelihood(slot: Slot, paid: Sequence[Trial], alike: set[str]) -> Literal["stored", "perhaps", "new"]:
    """Guess, without building its inputs, whether a slot will be replayed. `alike` are revisions that may match."""
    revision = slot.arm.revision
    if any(trial.task == slot.task.id and trial.last_used(revision) for trial in paid):
        return "stored"
    return "perhaps" if any({trial.revision, *trial.used} & alike for trial in paid) else "new"


def _sensitivity(tasks: int, repeats: int, objective: str) -> str:
    is_ratio = objective in AMOUNTS
    effect = stats.smallest_saving(tasks, repeats) if is_ratio else stats.smallest_effect(tasks, repeats)
    if effect is None:
        return f"a comparison on {count(tasks, 'task')} is too small to detect any effect"
    size = f"{effect:.0%} in {objective}" if is_ratio else f"{effect * 100:.0f} points"
    return f"the smallest effect that a comparison on {tasks} tasks could detect is about {size}"
