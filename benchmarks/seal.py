"""Measure what the seal adds to a trial on a real repository.

    python benchmarks/seal.py PATH [--tasks 5] [--rounds 4]

The agent is scripted: it makes the real fix in other words. The tasks are verified first, and each round then runs them
on the host and in the seal, in turn. Whole trials vary by more than the seal costs, so each sealed command is also
started with `true` in its place, in the seal and outside it.
"""

import argparse
import contextlib
import itertools
import statistics
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from timing import clone

from pytest_autogpt.agents.base import ANSWER_FILE, Command
from pytest_autogpt.agents.dry import Oracle
from pytest_autogpt.run.engine import open_run
from pytest_autogpt.run.first_config import write_config
from pytest_autogpt.run.hooks import Hooks
from pytest_autogpt.run.plan import slots
from pytest_autogpt.run.request import RunOptions, RunRequest
from pytest_autogpt.run.tasks import InvalidTaskError
from pytest_autogpt.run.trial import run_trial
from pytest_autogpt.run.worker import Worker
from pytest_autogpt.runtime import supervised
from pytest_autogpt.runtime.seal.mechanisms import mechanism_in_force
from pytest_autogpt.runtime.seal.seal import Seal

SCRIPT = (
    """git apply "$1" && for file in $(git diff --name-only -- '*.py'); do echo '# In other words.' >> "$file"; done"""
)
VARIANTS = (f"round-{number}" for number in itertools.count())
"""A named variant never replays another's trials."""


class InOtherWords(Oracle):
    def command(self, job):
        return Command(argv=["sh", "-c", SCRIPT, "sh", str(job.scratch / ANSWER_FILE)], is_preset=True)


class Scripted(Hooks):
    def agent(self, name):
        return InOtherWords()


def seconds_of(function, *arguments):
    began = time.monotonic()
    function(*arguments)
    return time.monotonic() - began


def trial_times(root, runtime, tasks):
    options = RunOptions(agent="scripted", limit=tasks, runtime=runtime, variant=next(VARIANTS))
    times = []
    with (
        open_run(RunRequest(root=root, options=options), Scripted()) as run,
        contextlib.closing(Worker(run.coordinator, run.plan, Scripted())) as worker,
    ):
        for slot in slots(run.plan):
            with contextlib.suppress(InvalidTaskError):
                times.append(seconds_of(run_trial, slot, worker))
            run.coordinator.release()
    return times


def starting_costs(root, tasks):
    """Return what the seal adds to the start of each command of a run, and the number of its trials."""
    costs = []
    really_run = Seal.run

    def run(seal, process):
        empty = replace(process, argv=["true"], logs=process.logs.with_name("empty"))
        costs.append(seconds_of(really_run, seal, empty) - seconds_of(supervised.run, empty))
        return really_run(seal, process)

    Seal.run = run
    try:
        return costs, len(trial_times(root, "sealed", tasks))
    finally:
        Seal.run = really_run


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("repository", type=Path)
    parser.add_argument("--tasks", type=int, default=5)
    parser.add_argument("--rounds", type=int, default=4)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        roots = {runtime: clone(options.repository, Path(folder, runtime)) for runtime in ("host", "sealed")}
        means = {runtime: [] for runtime in roots}
        for runtime, root in roots.items():
            write_config(root)
            with (root / ".autogpt/config.toml").open("a") as config:
                config.write('regression = "none"\n')
            trial_times(root, runtime, options.tasks)
        for _ in range(options.rounds):
            for runtime, root in roots.items():
                means[runtime].append(statistics.mean(trial_times(root, runtime, options.tasks)))
        costs, trials = starting_costs(roots["sealed"], options.tasks)

    print(f"Sealed by {mechanism_in_force().name}.\n\n| For a trial | Seconds |\n|---|---:|")
    for runtime, values in means.items():
        spread = f"from {min(values):.2f} to {max(values):.2f}"
        print(f"| {runtime}, the median round | {statistics.median(values):.2f}, {spread} |")
    print(f"| Starting its {len(costs) / trials:.1f} commands in the seal | {sum(costs) / trials:.3f} more |")


if __name__ == "__main__":
    main()
