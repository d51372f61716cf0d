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
COLUMNS = [
    "made",
    "valid undone",
    "valid removed",
    "valid share",
    "duplicates",
    "minutes",
    "lines: undone",
    "removed",
    "real",
    "oracle",
    "noop",
]


def sizes(tasks):
    """Return the median size of the tasks' fixes, with the quartiles."""
    if len(tasks) < 3:
        return "-"
    low, middle, high = quantiles([task["size"] for task in tasks], n=4)
    return f"{middle:.0f} ({low:.0f} to {high:.0f})"


def clone_of(repository, work, squash):
    name = repository.resolve().name
    if squash:
        name += "-squashed"
    clone = work / name
    subprocess.run(["git", "clone", "--quiet", repository, clone], check=True)
    if squash:
        git = ["git", "-C", clone, "-c", "user.name=Developer", "-c", "user.email=developer@example.invalid"]
        subprocess.run([*git, "checkout", "--quiet", "--orphan", "squashed"], check=True)
        subprocess.run([*git, "commit", "--quiet", "--message", "Start"], check=True)
    return clone


def solved_by(agent, clone, options):
    autogpt(clone, "bench", "run", "--agent", agent, f"--limit={options.sample}", "-n", options.n)
    report = autogpt(clone, "bench", "report", agent, "--json")
    return report["variants"][0]["passed"]


def measure(repository, work, options):
    """Return the repository's row of the table."""
    clone = clone_of(repository, work, options.squash)
    real = []
    if not options.squash:
        real = autogpt(clone, "bench", "tasks", "--json")[:NEWEST_FIXES]
    (clone / ".autogpt").mkdir(exist_ok=True)
    (clone / ".autogpt/config.toml").write_text('[bench]\nsources = ["undone", "removed"]\n')
    began = time.monotonic()
    autogpt(clone, "bench", "verify", "--limit=0", "-n", options.n)
    minutes = (time.monotonic() - began) / 60

    tasks = autogpt(clone, "bench", "tasks", "--json")
    valid = [task for task in tasks if task["status"] == "valid"]
    undone = [task for task in valid if task["source"] == "undone"]
    removed = [task for task in valid if task["source"] == "removed"]
    duplicates = [task for task in tasks if task["reason"] == "duplicate"]
    return [
        clone.name,
        len(tasks),
        len(undone),
        len(removed),
        f"{len(valid) / len(tasks):.0%}",
        len(duplicates),
        f"{minutes:.1f}",
        sizes(undone),
        sizes(removed),
        sizes(real),
        solved_by("oracle", clone, options),
        solved_by("noop", clone, options),
    ]


def print_row(cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("repositories", nargs="+", type=Path)
    parser.add_argument("--squash", action="store_true", help="first make the history one commit")
    parser.add_argument("--sample", type=int, default=0, help="run oracle and noop on only this many tasks")
    parser.add_argument("--work", type=Path, help="keep the clones and logs here")
    parser.add_argument("-n", default="2", help="workers")
    options = parser.parse_args()
    print_row(["repository", *COLUMNS])
    print("|---|" + "---:|" * len(COLUMNS))
    with tempfile.TemporaryDirectory() as temporary:
        work = (options.work or Path(temporary)).resolve()
        work.mkdir(parents=True, exist_ok=True)
        for repository in options.repositories:
            print_row(measure(repository, work, options))


if __name__ == "__main__":
    main()
