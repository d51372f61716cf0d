"""How many mined tasks can be scored with no configuration, and whether their real fixes pass the checks.

    python benchmarks/task_yield.py PATH [PATH ...]

Each repository is cloned, so the original is not touched. Run it in an environment that has
pytest-autogpt and nothing else, to measure the environments that it builds.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
import tomllib
from collections import Counter
from pathlib import Path

FILTER = "def pytest_autogpt_modify_tasks(tasks):\n    tasks[:] = [task for task in tasks if task.id in {ids!r}]\n"


def autogpt(clone, *args):
    argv = [sys.executable, "-m", "pytest_autogpt.cli", *args]
    done = subprocess.run(argv, cwd=clone, stdout=subprocess.PIPE, text=True)
    with (clone.parent / f"{clone.name}.log").open("a") as log:
        log.write(f"$ autogpt {' '.join(args)}\n{'' if '--json' in args else done.stdout}")
    return json.loads(done.stdout) if "--json" in args else None


def evenly(items, size):
    return items if len(items) <= size else [items[round(n * (len(items) - 1) / (size - 1))] for n in range(size)]


def measure(repository, work, options):
    clone = work / repository.resolve().name
    if not clone.exists():
        subprocess.run(["git", "clone", "--quiet", repository, clone], check=True)
    autogpt(clone, "init")
    config = clone / ".autogpt/config.toml"
    if options.leave_out and "regression" not in config.read_text():
        config.write_text(config.read_text().replace("[bench]", '[bench]\nregression = "none"'))
    autogpt(clone, "bench", "mine", "--since", options.since)
    mined = autogpt(clone, "bench", "tasks", "--json")
    usable = [task for task in mined if not set(options.leave_out) & set(task["test_files"])]
    ids = [task["id"] for task in evenly(usable, options.sample)]
    (clone / ".autogpt/conftest.py").write_text(FILTER.format(ids=ids))
    began = time.monotonic()
    autogpt(clone, "bench", "verify", "--limit=0", "-n", options.n)
    seconds = time.monotonic() - began
    tasks = [task for task in autogpt(clone, "bench", "tasks", "--json") if task["id"] in ids]
    states = Counter(task["reason"] or task["status"] for task in tasks)
    row = Counter(sampled=len(tasks), ran=len(tasks) - states["environment"] - states["unverified"], **states)
    row["seconds"] = round(seconds)
    row["checks"] = len(tomllib.loads(config.read_text()).get("checks", {}))
    if options.verify_only or not states["valid"]:
        return row
    for agent in ("oracle", "noop"):
        solved = set()
        for workers in (options.n, *["0"] * options.also_serially):
            autogpt(clone, "bench", "run", "--agent", agent, "--limit=0", "--fresh", "-n", workers)
            solved.add(autogpt(clone, "bench", "report", agent, "--json")["variants"][0]["passed"])
        if len(solved) > 1:
            sys.exit(f"{clone.name}: {agent} solved {solved} tasks, with workers and without.")
        row[agent] = solved.pop()
    [oracle] = autogpt(clone, "bench", "report", "oracle", "--json")["variants"]
    row["accepted"] = round((oracle["accepted_rate"] or 0) * states["valid"])
    return row


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("repositories", nargs="+", type=Path)
    parser.add_argument("--sample", type=int, default=20, help="tasks from each, evenly spaced")
    parser.add_argument("--since", default="2020-01-01")
    parser.add_argument("--work", type=Path, help="keep the clones and logs here, and resume from them")
    parser.add_argument("--verify-only", action="store_true", help="skip the oracle and noop runs")
    parser.add_argument("--also-serially", action="store_true", help="require the same of them without workers")
    parser.add_argument(
        "--leave-out", action="append", default=[], metavar="FILE", help="never run this test file, or a whole suite"
    )
    parser.add_argument("-n", default="auto", help="workers")
    options = parser.parse_args()
    columns = ["sampled", "ran", "valid", "already_passing", "fix_fails", "flaky"]
    columns += ["checks", "oracle", "accepted", "noop", "seconds"]
    print("| repository |", " | ".join(columns), "|\n|---|" + "---:|" * len(columns))
    total = Counter()
    with tempfile.TemporaryDirectory() as temporary:
        work = (options.work or Path(temporary)).resolve()
        work.mkdir(parents=True, exist_ok=True)
        for repository in options.repositories:
            row = measure(repository, work, options)
            total.update(row)
            print(f"| {repository.resolve().name} |", " | ".join(str(row[key]) for key in columns), "|", flush=True)
    print("| all |", " | ".join(str(total[key]) for key in columns), "|")


if __name__ == "__main__":
    main()
