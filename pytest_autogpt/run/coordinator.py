"""The controller's side of a run: all that workers can ask for, and the only writer of results."""

from collections import Counter
from dataclasses import dataclass, replace

from pytest_autogpt.analysis.selection import outcomes_of, usual_cost
from pytest_autogpt.checks.shared import Calibrations
from pytest_autogpt.core.git import Git, blob_ids
from pytest_autogpt.core.records import Task
from pytest_autogpt.run.budget import Budget
from pytest_autogpt.run.even_budget import EvenBudget
from pytest_autogpt.run.plan import Plan
from pytest_autogpt.run.progress import Progress
from pytest_autogpt.run.recovery import RecoveryStore
from pytest_autogpt.run.register import TrialRegister
from pytest_autogpt.run.stored_answers import StoredAnswers
from pytest_autogpt.run.verifications import SharedVerifications
from pytest_autogpt.store import Store
from pytest_autogpt.store.aliases import Aliases
from pytest_autogpt.tasks.history.files import last_release
from pytest_autogpt.tasks.listing import LARGEST_FILE, Listing, to_spool
from pytest_autogpt.tasks.registry import list_sources


class RepositoryReader:
    """Reads the repository for workers, which may have no clone."""

    def __init__(self, git: Git) -> None:
        self._git = git
        self._sizes: dict[str, int] = {}

    def listing(self, task: Task) -> Listing:
        """Return a task's files. If one is over the limit, return just its name, before any is read."""
        listing = list_sources(self._git, task)
        entries = [(path, entry) for path, entry in (*listing.before.items(), *listing.changes.items()) if entry]
        self._sizes |= {name: len(data) for name, data in listing.contents.items()}
        self._sizes |= self._git.sizes(name for name in blob_ids(e for _, e in entries) if name not in self._sizes)
        too_large = next((path for path, (_, name) in entries if self._sizes.get(name, 0) > LARGEST_FILE), "")
        if too_large:
            return Listing(before={}, changes={}, too_large=too_large)
        stored = {name: self._sizes.get(name, 0) for _, (_, name) in entries if name not in listing.contents}
        return replace(listing, sizes=to_spool(stored))

    def blobs(self, ids: list[str]) -> dict[str, bytes]:
        return self._git.blobs(ids)

    def last_release(self, task: Task) -> str:
        return last_release(self._git, task)


@dataclass(frozen=True, kw_only=True)
class RunCoordinator:
    """The services of one run.

    Their public methods may be called over a channel, from a thread for each worker, so they take and return records.
    """

    repository: RepositoryReader
    verifications: SharedVerifications
    trials: TrialRegister
    calibrations: Calibrations
    answers: StoredAnswers
    budget: Budget
    recovery: RecoveryStore
    progress: Progress

    def release(self) -> None:
        """Give up whatever the calling worker holds, because its item is over or it has died."""
        self.budget.settle()
        self.verifications.release()
        self.answers.release()
        self.progress.note("", "")


def usual_costs(plan: Plan, store: Store) -> dict[str, float | None]:
    """Return what a trial of each arm has lately cost, by its revision."""
    return {arm.revision.id: 0 if plan.is_free(arm) else usual_cost(arm.revision, store) for arm in plan.arms}


def budget_for(plan: Plan, store: Store) -> Budget:
    cap, names = plan.config.bench.budget, {arm.revision.id: arm.revision.variant for arm in plan.arms}
    return EvenBudget(cap, names, usual_costs(plan, store)) if len(names) > 1 else Budget(cap)


def open_run(git: Git, store: Store, plan: Plan, budget: Budget, aliases: Aliases) -> tuple[RunCoordinator, Plan]:
    """Return the run's coordinator, and its plan with what the store knows of earlier errors."""
    arms = [outcomes_of(store, arm.revision, aliases) for arm in plan.arms]
    errors = Counter(t.task for arm in arms for t in arm.trials if t.task in arm.errored and not t.scored)
    if plan.mode == "run" and not plan.is_free(plan.arms[0]):
        budget.expected = usual_cost(plan.arms[0].revision, store)
    coordinator = RunCoordinator(
        repository=RepositoryReader(git),
        verifications=SharedVerifications(store, plan),
        trials=TrialRegister(git, store, plan, budget, aliases),
        calibrations=Calibrations(),
        answers=StoredAnswers(store, budget),
        budget=budget,
        recovery=RecoveryStore(git, store),
        progress=Progress(len(plan.tasks) * len(plan.arms) * plan.repeat),
    )
    return coordinator, replace(plan, errors=dict(errors))
