"""Kill runs at random moments, resume them, and count what was lost, paid for twice or left running.

    python benchmarks/kills.py [--kills 50] [--seed 0]

The agent is scripted. It starts a detached child, edits, and writes to a journal as its last act.
The seal's proxy is a thread of a worker, so it counts among the processes.
Exits 1 if any count is not zero. Linux only.
"""

import argparse
import contextlib
import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from pytest_autogpt.cli import sample

AGENT = """\
#!/bin/sh
echo >> {journal}.starts
setsid sleep 600 </dev/null >/dev/null 2>&1 &
sleep 0.2
{python} -S {script} "$1"
echo "$VARIANT $(sed -n 3p "$1")" >> {journal}
"""
WAYS = [
    (os.killpg, signal.SIGKILL),
    (os.killpg, signal.SIGKILL),
    (os.kill, signal.SIGKILL),  # the controller alone
    (os.killpg, signal.SIGINT),
]


def processes_of(folder):
    found = []
    for environ in Path("/proc").glob("[0-9]*/environ"):
        with contextlib.suppress(OSError):
            # A sealed command has none of our variables, but its own and its command line name its folders.
            if os.fsencode(folder) in environ.read_bytes() + environ.with_name("cmdline").read_bytes():
                found.append(environ.parent.name)
    return found


def left_running(folder, grace=20):
    deadline = time.monotonic() + grace
    while processes_of(folder) and time.monotonic() < deadline:
        time.sleep(0.05)
    return len(processes_of(folder))


def mounts_of(folder):
    """Count the mounts under `folder` in every process's namespace."""
    mounts = set()
    for table in Path("/proc").glob("[0-9]*/mountinfo"):
        with contextlib.suppress(OSError):
            mounts.update(line for line in table.read_text().splitlines() if str(folder) in line)
    return len(mounts)


def wait_for_an_agent(run, starts):
    before = starts.stat().st_size
    while starts.stat().st_size == before and run.poll() is None:
        time.sleep(0.01)


def campaign(folder, workers, kills, rng):
    repository, journal, agent = folder / "shop", folder / "journal", folder / "agent.sh"
    tasks = sample.build_history(repository)
    sample.write_agent(folder / "agent.py")
    sample.write_overlays(folder)
    agent.write_text(AGENT.format(python=sys.executable, script=folder / "agent.py", journal=journal))
    agent.chmod(0o755)
    (folder / "tmp").mkdir()
    starts = folder / "journal.starts"
    starts.touch()
    counts, variants = Counter(), 1
    while True:
        env = {**os.environ, "TMPDIR": str(folder / "tmp"), "VARIANT": f"v{variants}"}
        options = [f"--autogpt-agent={agent} {{prompt_file}}", f"--autogpt-overlay={folder}/tidy", "-n", workers]
        run = subprocess.Popen(
            [sys.executable, "-m", "pytest", *options, f"--autogpt-variant=v{variants}"],
            cwd=repository,
            env=env,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        try:
            # Most kills should fall where money is at stake, however long this machine takes to start a run.
            if rng.random() < 0.85:
                wait_for_an_agent(run, starts)
            run.wait(rng.uniform(0, 1.2) if counts["kills"] < kills else None)
        except subprocess.TimeoutExpired:
            send, number = rng.choice(WAYS)
            send(run.pid, number)
            run.wait()
            counts["kills"] += 1
            counts["processes left"] += left_running(folder)
            counts["mounts left"] += mounts_of(folder)
            continue
        if counts["kills"] == kills:
            break
        variants += 1

    finished = Counter(journal.read_text().splitlines())
    report = subprocess.check_output(
        [sys.executable, "-m", "pytest_autogpt.cli", "bench", "report", "--json"], cwd=repository
    )
    counts["trials"] = tasks * variants
    counts["lost"] = counts["trials"] - sum(row["passed"] for row in json.loads(report)["variants"])
    counts["paid twice"] = finished.total() - len(finished)
    counts["agents cut off"] = starts.stat().st_size - finished.total()
    counts["snapshots left"] = len(list(folder.glob("tmp/autogpt-[0-9]*/*/")))
    return counts


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    faults = ["lost", "paid twice", "processes left", "mounts left", "snapshots left"]
    columns = ["kills", "trials", "agents cut off", *faults]
    print("| workers |", " | ".join(columns), "|\n|---|" + "---:|" * len(columns))
    rng, failed = random.Random(options.seed), False
    for workers in ("0", "2"):
        with tempfile.TemporaryDirectory() as folder:
            counts = campaign(Path(folder), workers, options.kills, rng)
        print(f"| `-n {workers}` |", " | ".join(str(counts[name]) for name in columns), "|", flush=True)
        failed |= any(counts[name] for name in faults)
    sys.exit(failed)


if __name__ == "__main__":
    main()
