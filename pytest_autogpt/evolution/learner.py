"""Running the learner: it is given files, and the candidates that it writes are kept."""

import contextlib
import secrets
import time
from collections.abc import Collection
from dataclasses import dataclass, replace

from pytest_autogpt.core.diffs import apply_patch
from pytest_autogpt.core.files import write_whole
from pytest_autogpt.core.records import AgentRun, RawOutput
from pytest_autogpt.core.trees import Tree
from pytest_autogpt.evolution.engine import SetUp
from pytest_autogpt.run.budget import Budget
from pytest_autogpt.run.reading import read_stored_output
from pytest_autogpt.run.side_runs import run_aside
from pytest_autogpt.runtime.registry import open_runtime
from pytest_autogpt.store.folders import TrialFiles
from pytest_autogpt.store.store import Store

_PENDING = "pending"
"""The file that marks a learner's folder until its candidates are in the history. It holds the request's key."""


@dataclass(frozen=True, kw_only=True)
class LearnerRun:
    run: AgentRun
    written: Tree
    files: TrialFiles

    def finish(self) -> None:
        """Mark the run as dealt with, so that the same request would ask the learner again."""
        (self.files.folder / _PENDING).unlink(missing_ok=True)
        self.files.mark_read()


def stored_run(store: Store, requests: Collection[str], learner: SetUp) -> LearnerRun | None:
    """Return the run that an earlier command paid for with one of these keys, and did not finish with."""
    for marker in store.learner_files("").folder.glob(f"*/{_PENDING}"):
        files = TrialFiles(marker.parent)
        if marker.read_text() in requests and files.has_unread_output():
            raw = files.read_output()
            run = read_stored_output(learner.agent, raw, {}, learner.config)
            return _keep_candidates(run, raw, files)
    return None


def run_learner(store: Store, request: str, learner: SetUp, prompt: str, given: Tree, *, budget: Budget) -> LearnerRun:
    """Run the learner on the files `given`. `request` is the key by which `stored_run` would find this run."""
    bench = replace(learner.config.bench, trial_budget=budget.left)
    config = replace(learner.config, bench=bench)
    name = f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}"
    files = store.learner_files(name)
    write_whole(files.folder / _PENDING, request.encode())
    with contextlib.closing(open_runtime(learner.repository, config)) as runtime:
        raw, run = run_aside(
            learner.agent,
            prompt,
            given,
            config=config,
            runtime=runtime,
            role="learner",
            name=name,
            save=files.write_output,
        )
    budget.charge_other(run)
    return _keep_candidates(run, raw, files)


def _keep_candidates(run: AgentRun, raw: RawOutput, files: TrialFiles) -> LearnerRun:
    """Write the candidates beside the transcript, since a refused one can be fixed by hand and added."""
    written = apply_patch({}, raw.patch)
    for path, file in written.items():
        write_whole(files.folder / path, file.data[:1_000_000])
    return LearnerRun(run=run, written=written, files=files)
