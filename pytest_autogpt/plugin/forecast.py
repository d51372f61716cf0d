"""What a run will cost and could show, said before it spends."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Literal

from pytest_autogpt.analysis import stats
from pytest_autogpt.analysis.measures import AMOUNTS
from pytest_autogpt.analysis.selection import variant_histories
from pytest_autogpt.core.records import Trial
from pytest_autogpt.core.text import count, dollars
from pytest_autogpt.reports.terminal import describe_difference
from pytest_autogpt.run.coordinator import RunCoordinator, usual_costs
from pytest_autogpt.run.plan import Plan, Slot
from pytest_autogpt.store import Store
from pytest_autogpt.store.revisions import Arm
from pytest_autogpt.tasks.funnel import more_sources
from pytest_autogpt.tasks.overlaps import Overlaps


class Forecast:
    def __init__(self, coordinator: RunCoordinator, plan: Plan, store: Store, chosen: Sequence[Slot]) -> None:
        self._plan, self._store, self._cap = plan, store, coordinator.budget.cap
        invalid = {task for task, found in store.verifications(plan.config.bench).newest().items() if not found.valid}
        overlaps = Overlaps(plan.tasks, lambda task: task.id not in invalid)
        self._slots = [s for s in chosen if s.task.id not in invalid and not overlaps.run_instead_of(s.task)]
        alike = {arm.revision.id: self._alike(arm) for arm in plan.arms}
        guesses = [
            _likelihood(slot, coordinator.trials.stored.paid_for(slot.key), alike[slot.key.revision])
            for slot in self._slots
        ]
        self._likely = Counter(guesses)
        self.new = [slot for slot, guess in zip(self._slots, guesses, strict=True) if guess != "stored"]
        """The slots that will probably be paid for."""
        self._prices = usual_costs(plan, store)

    def lines(self) -> Iterator[str]:
        plan, paid = self._plan, [slot for slot in self.new if not self._plan.is_free(slot.arm)]
        prices = [self._prices[slot.key.revision] for slot in paid]
        cost = None if None in prices else sum(filter(None, prices))
        yield (
            f"up to {count(len(self.new), 'trial')} to run, {self._likely['stored']} stored; "
            f"estimated cost {dollars(cost)}; {f'cap {dollars(self._cap)}' if self._cap else 'no cap'}"
        )
        if plan.judges:
            yield f"a judge is also paid, inside the cap, for each new patch and real fix ({', '.join(plan.judges)})"
        if self._likely["perhaps"]:
            yield (
                f"{self._likely['perhaps']} of those ran before a change to their commits or your hooks, "
                "and will be replayed if the agent would get just the same"
            )
        if self._likely["reworded"]:
            yield f"{self._likely['reworded']} of those have a changed prompt in tasks.toml, and are paid for again"
        yield from self._about_revisions({slot.key.revision for slot in paid})
        if not paid:
            return
        tasks = bought = len({slot.task.id for slot in self._slots})
        repeats = plan.repeat
        if len(plan.arms) > 1 and self._cap:
            whole = f"{count(tasks, 'task')} for each of the {len(plan.arms)} arms"
            if cost is None:
                yield f"the budget buys all {whole} if a trial costs up to {dollars(self._cap / len(paid))}"
            elif cost <= self._cap:
                yield f"the budget buys all {whole}"
            else:
                rounds = self._rounds_bought()
                bought = len({task for task, _ in rounds})
                repeats = max(1, len(rounds) // max(1, bought))
                times = f", {repeats} of {plan.repeat} times each" if repeats < plan.repeat else ""
                cure = "run it again" if {(s.task.id, s.repeat) for s in paid} & {*rounds} else "raise it"
                yield f"the budget buys about {bought} of the {whole}{times}; {cure} for the rest"
        yield self._sensitivity(bought, repeats)

    def _alike(self, arm: Arm) -> set[str]:
        """Return the revisions whose trials may turn out to have the arm's inputs."""
        same_but_for_hooks = (o.id for o in self._store.revisions() if set(arm.revision.differences(o)) <= {"hooks"})
        return {*same_but_for_hooks, *arm.adoptable}

    def _about_revisions(self, paying: set[str]) -> Iterator[str]:
        histories = variant_histories(self._store)
        for arm in (arm for arm in self._plan.arms if not arm.revision.purpose):
            revision = arm.revision
            for last in histories.get(revision.variant, [])[-1:]:
                if last.id not in revision.ids:
                    why = describe_difference(revision, last)
                    yield f"{revision.variant} has another set-up than last time ({why}); reports will show this one"
            for name, (*_, last) in histories.items() if revision.id in paying else ():
                is_twin = name != revision.variant and last.setup == revision.setup and not last.purpose
                if is_twin and last.id not in (*arm.related, *arm.adoptable):
                    yield f"{name} has the same set-up, but each variant pays for trials of its own"

    def _rounds_bought(self) -> list[tuple[str, int]]:
        """Return the tasks and repeats that every arm will have when the cap is reached."""
        prices = dict.fromkeys(((slot.task.id, slot.repeat) for slot in self._slots), 0.0)
        for slot in self.new:
            prices[slot.task.id, slot.repeat] += self._prices[slot.key.revision] or 0
        left, bought = self._cap, []
        for key, price in prices.items():
            if round(left - price, 6) >= 0:
                left -= price
                bought.append(key)
        return bought

    def _sensitivity(self, tasks: int, repeats: int) -> str:
        objective, half = self._plan.config.bench.objective, self._plan.arms[0].half
        alpha = stats.ALPHA / (len(half.parts) if half else max(1, len(self._plan.arms) - 1))
        what = f"an audit of {count(len(half.parts), 'part')}" if half else "a comparison"
        is_ratio = objective in AMOUNTS
        effect = tasks and (stats.smallest_saving if is_ratio else stats.smallest_effect)(tasks, repeats, alpha)
        if not effect:
            is_all = len(self._plan.tasks) == self._store.task_count()
            cure = more_sources(self._plan.config.bench.sources) if is_all else ""
            return f"{what} on {count(tasks, 'task')} is too small to detect any effect{cure and f'. {cure}'}"
        size = f"{effect:.0%} in {objective}" if is_ratio else f"{effect * 100:.0f} points"
        return f"the smallest effect that {what} on {tasks} tasks could detect is about {size}"


def _likelihood(slot: Slot, paid: Sequence[Trial], alike: set[str]) -> Literal["stored", "perhaps", "reworded", "new"]:
    """Guess, without building its inputs, whether a slot will be replayed. `alike` are revisions that may match."""
    revision, worded_alike = slot.arm.revision, [trial for trial in paid if trial.reworded == slot.task.reworded]
    if not worded_alike:
        return "reworded" if any(trial.last_used(revision) for trial in paid) else "new"
    paid = worded_alike
    shared = [t for t in paid if t.variant != revision.variant and {t.revision, *t.used} & alike]
    if any(trial.task == slot.task.id and (trial.last_used(revision) or trial in shared) for trial in paid):
        return "stored"
    return "perhaps" if any({trial.revision, *trial.used} & alike for trial in paid) else "new"
