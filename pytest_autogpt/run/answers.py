"""Putting a question to an agent, as a judge or a writer of statements. Each answer is paid for once."""

import threading
from dataclasses import replace
from functools import partial

from filelock import FileLock

from pytest_autogpt.agents.base import Agent
from pytest_autogpt.agents.questions import UnaskedError
from pytest_autogpt.core.config import Config
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.records import AgentRun, RawOutput
from pytest_autogpt.core.trees import Tree
from pytest_autogpt.run.budget import Budget
from pytest_autogpt.run.reading import read_stored_output
from pytest_autogpt.run.side_runs import run_aside
from pytest_autogpt.runtime.protocol import Runtime
from pytest_autogpt.store.store import Store


class StoredAnswers:
    """Stores an agent's raw output by a key for the question, and pays for it from the run's budget."""

    def __init__(self, store: Store, budget: Budget, *, counts_as_trials: bool = False) -> None:
        """With `counts_as_trials` the answers are all that the budget pays for, so it plans and stops by them."""
        self._store = store
        self._budget = budget
        self._counts_as_trials = counts_as_trials
        self._held: dict[int, FileLock] = {}
        self.costs: list[float | None] = []
        """What each answer that this run asked for cost."""

    def claim(self, key: str) -> RawOutput | None:
        """Return the stored answer. Other workers and runs that have this question wait until `release`."""
        lock = FileLock(self._store.folder / "locks" / f"judge-{key}.lock", thread_local=False)
        lock.acquire()
        self._held[threading.get_ident()] = lock
        files = self._store.judge_files(key)
        return files.read_output() if files.has_unread_output() else None

    def begin(self, key: str) -> float | None:
        """Return the dollars that the agent may spend, with 0 for no limit; or None if it may not start."""
        if not self._budget.admit():
            return None
        files = self._store.judge_files(key)
        # Recovery knows its own repository's runs by their folders.
        files.folder.mkdir(parents=True, exist_ok=True)
        files.mark_read()
        return self._budget.left

    def save(self, key: str, output: RawOutput) -> None:
        try:
            self._store.judge_files(key).write_output(output)
        except OSError as error:
            self._budget.stop(f"An answer could not be stored: {error}.")
            raise AutogptError(self._budget.stopped) from None

    def charge(self, run: AgentRun | None) -> None:
        if run is None:
            self.costs.append(None)
        elif run.cost_usd or not run.unavailable:
            self.costs.append(run.cost_usd)
        if self._counts_as_trials:
            self._budget.report(run)
        else:
            self._budget.charge_other(run)
        self._budget.settle()

    def release(self) -> None:
        if lock := self._held.pop(threading.get_ident(), None):
            lock.release()


def ask_once(
    agent: Agent,
    prompt: str,
    key: str,
    *,
    config: Config,
    runtime: Runtime,
    answers: StoredAnswers,
    given: Tree | None = None,
) -> tuple[RawOutput, AgentRun]:
    """Return the answer that is stored under `key`, or pay for one. The agent's folder has the files `given`."""
    try:
        if output := answers.claim(key):
            stored = read_stored_output(agent, output, {}, config)
            if not (stored.unavailable or stored.timed_out):
                return output, stored
        left = answers.begin(key)
        if left is None:
            raise UnaskedError("the budget is spent")
        config = replace(config, bench=replace(config.bench, trial_budget=left))
        run = None
        try:
            save = partial(answers.save, key)
            output, run = run_aside(
                agent, prompt, given or {}, config=config, runtime=runtime, role="judge", name=key, save=save
            )
        finally:
            answers.charge(run)
        return output, run
    finally:
        answers.release()
