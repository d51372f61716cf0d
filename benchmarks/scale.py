"""Many tasks, many trials, many workers, and a pytest run that does not use the plugin.

    python benchmarks/scale.py --sympy PATH [collecting] [reporting] [idle] [workers] [tenfold]

The repository is cloned, so the original is not touched. The trials of the report are made up, and the
workers' agents only sleep.
"""

import argparse
import json
import random
import sqlite3
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from made_up import revision_of
from timing import AUTOGPT, Row, clone, print_table, small_history, timed

from pytest_autogpt.core.records import AgentRun, Task, Trial, Verdict
from pytest_autogpt.core.serialization import to_json
from pytest_autogpt.store.store import Store

PYTEST = [sys.executable, "-m", "pytest"]
VARIANTS = 10
# The controller's own processor time, once its workers are up.
STOPWATCH = """\
import json, resource, time
marks = []
def mark(*_):
    usage, children = resource.getrusage(resource.RUSAGE_SELF), resource.getrusage(resource.RUSAGE_CHILDREN)
    marks.append([time.monotonic(), sum(usage[:2] + children[:2]), usage.ru_maxrss])
def pytest_sessionstart(): marks or mark()
def pytest_xdist_node_collection_finished(): marks[1:] = []; mark()
def pytest_autogpt_trial_finished(): marks[2:] = []; mark()
def pytest_terminal_summary(terminalreporter): terminalreporter.line("marks " + json.dumps(marks))
"""


def typical(argv, cwd, rounds=3):
    return median(timed(argv, cwd).seconds for _ in range(rounds))


def collecting(options, work):
    sympy = clone(options.sympy, work / "sympy")
    (sympy / ".autogpt").mkdir()
    (sympy / ".autogpt/config.toml").write_text("[bench]\n")
    timed([*AUTOGPT, "bench", "mine"], sympy)
    many, few = (
        typical([*PYTEST, "--autogpt-agent=noop", f"--autogpt-limit={limit}", "--collect-only", "-q"], sympy)
        for limit in (5000, 500)
    )
    yield Row("Collect 5,000 of sympy's tasks", many, few, "500 of them")


def made_up_store(root, trials):
    subprocess.run(["git", "init", "--quiet", root], check=True)
    rng, names = random.Random(0), [f"{number:010x}" for number in range(trials // VARIANTS)]
    common = {
        "parent": "0" * 40,
        "date": "2026-01-01",
        "title": "A task",
        "prompt": "",
        "test_files": (),
        "source_files": (),
    }
    run = {"model": "scripted", "input_tokens": 90_000, "output_tokens": 2000, "final_message": "Words. " * 60}
    verdicts = [
        Verdict(reason="solved"),
        Verdict(reason="tests_failed", failures={"tests/test_a.py::test_b": "E " * 200}),
    ]
    with Store(root) as store:
        store.save_tasks(Task(id=name, commit=name * 4, **common) for name in names)
        for variant in range(VARIANTS):
            store.use_revision(revision_of(f"v{variant}", created=variant))
    # Straight into the database: a report reads no trial's folder, and writing those would take minutes.
    with sqlite3.connect(root / ".autogpt/data/store.sqlite") as database:
        for number in range(trials):
            variant = number % VARIANTS
            trial = Trial(
                id=str(number),
                variant=f"v{variant}",
                revision=f"v{variant}",
                task=names[number // VARIANTS],
                repeat=1,
                started=number,
                run=AgentRun(cost_usd=rng.random(), **run),
                verdict=rng.choice(verdicts),
            )
            database.execute("INSERT INTO trials VALUES (?, ?, '', '', ?)", (trial.id, trial.task, to_json(trial)))
            database.execute("INSERT INTO uses VALUES (?, ?)", (trial.revision, trial.id))
    return root


def reporting(options, work):
    many, few = (typical([*AUTOGPT, "bench", "report"], made_up_store(work / str(n), n)) for n in (50_000, 5000))
    yield Row("Report on 50,000 trials", many, few, "5,000 trials")


def idle(options, work):
    """Runs take turns, and the median difference counts, since it is far below their spread."""
    (work / "idle").mkdir()
    (work / "idle/test_one.py").write_text("def test_one():\n    assert True\n")
    rounds = [[timed([*PYTEST, *more], work / "idle").seconds for more in ([], ["-pno:autogpt"])] for _ in range(100)]
    yield Row(
        "Added to a pytest run that does not use the plugin", median(with_it - without for with_it, without in rounds)
    )


def workers(options, work):
    root = work / "workers"
    subprocess.run(["git", "init", "--quiet", root], check=True)
    for folder in ("tests", ".autogpt"):
        (root / folder).mkdir()
    for number in range(150):
        (root / f"module{number}.py").write_text(f"# {number}\n" * 2000)
    for number in range(11):
        (root / "state.py").write_text(f"STATE = {number}\n")
        (root / f"tests/test_{number}.sh").write_text(f"grep -q 'STATE = {number}$' state.py\n")
        subprocess.run(["git", "add", "."], cwd=root, check=True)
        subprocess.run(
            ["git", "-c", "user.name=A", "-c", "user.email=a@a.invalid", "commit", "-qm", "Step"], cwd=root, check=True
        )
    (root / ".autogpt/config.toml").write_text('[bench]\ntest_cmd = "sh {tests}"\n')
    timed([*AUTOGPT, "bench", "verify"], root)
    (root / ".autogpt/conftest.py").write_text(STOPWATCH)
    for count in (10, options.workers):
        agent = f"sh -c 'sleep {options.sleep}' {{prompt_file}}"
        argv = [
            "bench",
            "run",
            "--agent",
            agent,
            "--fresh",
            f"--repeat={3 * count // 10}",
            f"-n{count}",
            "--",
            "--tb=no",
        ]
        marks = next(line for line in timed([*AUTOGPT, *argv], root).output.splitlines() if line.startswith("marks "))
        began, ready, ended = json.loads(marks.removeprefix("marks "))
        yield Row(f"Starting {count} workers", ready[0] - began[0])
        yield Row(f"Three trials on each of {count} workers", ended[0] - ready[0], 3 * options.sleep, "their sleep")
        yield Row(
            f"The controller's processor time for each trial ({ended[2] / 1e3:.0f} MB)",
            (ended[1] - ready[1]) / 3 / count,
        )


def tenfold(options, work):
    """A whole first run, at a usual size and with ten times as much of one thing."""
    usual = {"tasks": 3, "variants": 2, "checks": 3, "files": 300, "test cases": 500}

    def first_run(name, size):
        root = small_history(work / name, {f"lib/{n % 50}/{n}.txt": 2000 for n in range(size["files"])}, size["tasks"])
        cases = f"seq {size['test cases']} | sed 's,.*,<testcase name=\"&\"/>,'"
        target = "<testcase name='t'>$(sh {tests} || echo '<failure/>')</testcase>"
        test_cmd = f'echo "<testsuite>$({cases}){target}</testsuite>" > {{junit}}'
        lines = ["[bench]", f"test_cmd = {json.dumps(test_cmd)}", 'regression = "none"']
        lines += [f"[checks.c{n}]\nforbid = 'word{n}'" for n in range(size["checks"])]
        lines += [f"[variants.v{n}]\nagent_args = ['{n}']" for n in range(size["variants"])]
        (root / ".autogpt/config.toml").write_text("\n".join(lines))
        agent = "sh -c 'echo 1 1 > state$(grep -o \"state [0-9]*\" $0 | cut -c7-).py' {prompt_file}"
        variants = (f"v{n}" for n in range(size["variants"]))
        return timed([*AUTOGPT, "compare", *variants, "--agent", agent, "--limit=0"], root)

    base = first_run("usual", usual)
    for name, number in usual.items():
        large = first_run(name, usual | {name: 10 * number})
        against = f"{number:,} ({base.megabytes:.0f} MB)"
        yield Row(
            f"A first comparison with {10 * number:,} {name} ({large.megabytes:.0f} MB)",
            large.seconds,
            base.seconds,
            against,
        )


def main():
    parts = {part.__name__: part for part in (collecting, reporting, idle, workers, tenfold)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sympy", type=Path, required=True)
    parser.add_argument("--workers", type=int, default=100)
    parser.add_argument("--sleep", type=int, default=30, help="seconds that an agent takes")
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        print_table(row for name in options.parts for row in parts[name](options, Path(work)))


if __name__ == "__main__":
    main()
