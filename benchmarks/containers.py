"""Compare a container with the seal on a real repository: verdicts, time, and what kills leave behind.

    python benchmarks/containers.py PATH --image NAME [--tasks 20] [--timed 5] [--rounds 3] [--kills 20]

The agents are scripted. One makes the real fix in other words and one makes a wrong edit, both inside the image, which
must have git. Exits 1 if a verdict differs or a container is left.
"""

import argparse
import contextlib
import os
import random
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from seal import InOtherWords
from timing import clone

from pytest_autogpt.agents.base import ANSWER_FILE, Command
from pytest_autogpt.run.engine import open_run
from pytest_autogpt.run.first_config import write_config
from pytest_autogpt.run.hooks import Hooks
from pytest_autogpt.run.plan import slots
from pytest_autogpt.run.request import RunOptions, RunRequest
from pytest_autogpt.run.tasks import InvalidTaskError
from pytest_autogpt.run.trial import run_trial
from pytest_autogpt.run.worker import Worker
from pytest_autogpt.runtime.container import leftovers
from pytest_autogpt.runtime.container.engine import find_engine

GRACE_S = 20


class WrongEdit(InOtherWords):
    def command(self, job):
        script = (
            """for file in $(git apply --numstat "$1" | cut -f3 | grep '[.]py$'); do echo '# No.' >> "$file"; done"""
        )
        return Command(argv=["sh", "-c", script, "sh", str(job.scratch / ANSWER_FILE)], is_preset=True)


class Scripted(Hooks):
    def agent(self, name):
        return {"right": InOtherWords, "wrong": WrongEdit}[name]()


def trials_of(root, agent, tasks, variant):
    """Return each task's reason and seconds."""
    results = {}
    request = RunRequest(root=root, options=RunOptions(agent=agent, limit=tasks, variant=variant))
    with (
        open_run(request, Scripted()) as run,
        contextlib.closing(Worker(run.coordinator, run.plan, Scripted())) as worker,
    ):
        for slot in slots(run.plan):
            began = time.monotonic()
            try:
                reason = run_trial(slot, worker).trial.verdict.reason
            except InvalidTaskError as error:
                reason = error.verification.reason
            results[slot.task.id] = (reason, time.monotonic() - began)
            run.coordinator.release()
    return results


def containers(engine, *options):
    return engine.run("ps", *options, "--quiet", f"--filter=label={leftovers.USER}={leftovers.this_user()}").split()


def left_after_kills(root, kills):
    """Kill runs once a container is up, in turn with all their processes, the controller alone, and an interrupt."""
    engine = find_engine("auto")
    ways = [(os.killpg, signal.SIGKILL), (os.kill, signal.SIGKILL), (os.killpg, signal.SIGINT)]
    rng = random.Random(0)
    left = set()
    for number in range(kills):
        run = subprocess.Popen(
            [sys.executable, "-m", "pytest", "--autogpt-agent=oracle", "--autogpt-fresh", f"-n{number % 2 * 2}"],
            cwd=root,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        while set(containers(engine, "--all")) <= left:
            if run.poll() is not None:
                sys.exit("The run ended before it started a container.")
        time.sleep(rng.uniform(0, 1) ** 2)
        send, signal_number = ways[number % len(ways)]
        send(run.pid, signal_number)
        run.wait()
        time.sleep(1)
        deadline = time.monotonic() + GRACE_S
        while set(containers(engine, "--all")) - left and time.monotonic() < deadline:
            time.sleep(0.2)
        left.update(containers(engine, "--all"))
    return len(left)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("repository", type=Path)
    parser.add_argument("--image", required=True)
    for name, default in {"tasks": 20, "timed": 5, "rounds": 3, "kills": 20}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        roots = {}
        for runtime, line in {"sealed": "", "container": f'image = "{options.image}"'}.items():
            roots[runtime] = clone(options.repository, Path(folder, runtime))
            write_config(roots[runtime])
            with (roots[runtime] / ".autogpt/config.toml").open("a") as config:
                config.write(f'regression = "none"\n{line}\n')

        differences = 0
        for agent in ("right", "wrong"):
            reasons = {}
            for runtime, root in roots.items():
                reasons[runtime] = [reason for reason, _ in trials_of(root, agent, options.tasks, agent).values()]
                print(f"{agent}, {runtime}: {dict(Counter(reasons[runtime]))}", flush=True)
            differences += sum(sealed != inside for sealed, inside in zip(*reasons.values(), strict=True))
        print(f"Verdicts that differ: {differences}")

        means = {runtime: [] for runtime in roots}
        for number in range(options.rounds):
            for runtime, root in roots.items():
                timed = trials_of(root, "right", options.timed, f"round-{number}")
                means[runtime].append(statistics.mean(seconds for _, seconds in timed.values()))
        for runtime, values in means.items():
            print(f"{runtime}: {statistics.median(values):.2f} s a trial, from {min(values):.2f} to {max(values):.2f}")

        left = left_after_kills(roots["container"], options.kills)
        print(f"Containers left after {options.kills} kills: {left}")
    sys.exit(bool(differences or left))


if __name__ == "__main__":
    main()
