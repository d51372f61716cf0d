"""How many valid tasks today's code gives, with no configuration but `sources`.

    python benchmarks/made_tasks.py PATH [PATH ...]

Each repository is cloned, so the original is not touched. Run it in an environment that has
pytest-autogpt and nothing else, to measure the environments that it builds.
"""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import quantiles

from task_yield import autogpt

NEWEST_FIXES = 160


def sizes(tasks):
    lines = [task["size"] for task in tasks]
    low, middle, high = quantiles(lines, n=4) if len(lines) > 1 else (0, 0, 0)
    return f"{middle:.0f} ({low:.0f} to {high:.0f})" if len(lines) > 1 else "-"


def clone_of(repository, work, squash):
    clone = work / (repository.resolve().name + "-squashed" * squash)
    subprocess.run(["git", "clone", "--quiet", repository, clone], check=True)
    if squash:
        git = ["git", "-C", clone, "-c", "user.name=Developer", "-c", "user.email=developer@example.invalid"]
        subprocess.run([*git, "checkout", "--quiet", "--orphan", "squashed"], check=True)
        subprocess.run([*git, "commit", "--quiet", "--message", "Start"], check=True)
    return clone


def measure(repository, work, options):
    clone = clone_of(repository, work, options.squash)
    real = [] if options.squash else autogpt(clone, "bench", "tasks", "--json")[:NEWEST_FIXES]
    (clone / ".autogpt").mkdir(exist_ok=True)
    (clone / ".autogpt/config.toml").write_text('[bench]\nsources = ["undone", "removed"]\n')
    began = time.monotonic()
    autogpt(clone, "bench", "verify", "--limit=0", "-n", options.n)
    minutes = (time.monotonic() - began) / 60
    tasks = autogpt(clone, "bench", "tasks", "--json")
    undone, removed = (
        [task for task in tasks if task["source"] == source and task["status"] == "valid"]
        for source in ("undone", "removed")
    )
    row = [clone.name, len(tasks), len(undone), len(removed), f"{minutes:.1f}", *map(sizes, (undone, removed, real))]
    for agent in ("oracle", "noop"):
        autogpt(clone, "bench", "run", "--agent", agent, "--limit=0", "-n", options.n)
        row.append(autogpt(clone, "bench", "report", agent, "--json")["variants"][0]["passed"])
    return row


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("repositories", nargs="+", type=Path)
    parser.add_argument("--squash", action="store_true", help="first make the history one commit")
    parser.add_argument("--work", type=Path, help="keep the clones and logs here")
    parser.add_argument("-n", default="2", help="workers")
    options = parser.parse_args()
    columns = ["made", "valid undone", "valid removed", "minutes", "lines: undone", "removed", "real", "oracle", "noop"]
    print("| repository |", " | ".join(columns), "|\n|---|" + "---:|" * len(columns))
    with tempfile.TemporaryDirectory() as temporary:
        work = (options.work or Path(temporary)).resolve()
        work.mkdir(parents=True, exist_ok=True)
        for repository in options.repositories:
            print("|", " | ".join(map(str, measure(repository, work, options))), "|", flush=True)


if __name__ == "__main__":
    main()
