"""Mining and trials against the rival, and our own overhead for each trial.

    python benchmarks/speed.py --rival PATH/bin/autogpt --click PATH --sympy PATH [PART ...]

The rival is autogpt 0.0.1, in an environment of its own. Both tools run their tests on this Python. Each
repository is cloned, so the originals are not touched. The agents are scripts that end at once.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from timing import AUTOGPT, Row, clone, print_table, small_history, timed

TASKS = 10
AGENT = """\
#!/bin/sh
# Finds its task's fix by the prompt's first words, and applies it or not.
for title in {fixes}/*.title; do
    if grep -qF -f "$title" "$2"; then
        [ "$1" = wrong ] || git apply "${{title%.title}}.diff" 2>/dev/null || continue
        break
    fi
done
echo "# Not the maintainers' own words." >> {module}
"""


def forget(repository):
    shutil.rmtree(repository / ".autogpt", ignore_errors=True)


def mining(options, work):
    sympy, rounds = clone(options.sympy, work / "sympy"), []
    for _ in range(options.rounds):
        forget(sympy)
        timed([options.rival, "init"], sympy)
        rival = timed([options.rival, "bench", "mine", "--limit", "500"], sympy)
        forget(sympy)
        # With no config it would first try the project's linters.
        configure(sympy)
        newest = timed([*AUTOGPT, "bench", "mine", "--limit", "500"], sympy)
        forget(sympy)
        configure(sympy)
        rounds.append((rival, newest, timed(["git", "log", "--raw"], sympy), timed([*AUTOGPT, "bench", "mine"], sympy)))
    rival, newest, log, whole = (median(run.seconds for run in runs) for runs in zip(*rounds, strict=True))
    memory = max(runs[-1].megabytes for runs in rounds)
    yield Row("Mine sympy's newest 500 tasks", newest, rival, "the rival")
    yield Row(f"Mine all of sympy ({memory:.0f} MB)", whole, log, "`git log --raw`")


def listed_tasks(repository):
    done = subprocess.run([*AUTOGPT, "bench", "tasks", "--json"], cwd=repository, capture_output=True, check=True)
    return json.loads(done.stdout)


def write_agent(folder, repository, tasks, module):
    """It knows the fixes of `tasks`, which are pairs of a commit and a title."""
    folder.mkdir()
    for number, (commit, title) in enumerate(tasks):
        diff = ["git", "diff", f"{commit}^", commit, "--", module.partition("/")[0], ":!**/tests/**"]
        (folder / f"{number}.diff").write_bytes(subprocess.check_output(diff, cwd=repository))
        (folder / f"{number}.title").write_text(title[:25] + "\n")
    (folder / "agent.sh").write_text(AGENT.format(fixes=folder, module=module))
    (folder / "agent.sh").chmod(0o755)
    return lambda how: f"{folder}/agent.sh {how} {{prompt_file}}"


def our_agent(folder, repository, module):
    tasks = [(task["commit"], task["title"]) for task in listed_tasks(repository)[:TASKS]]
    return write_agent(folder, repository, tasks, module)


def rivals_timer(options, work):
    """A function that times one run. The rival grades right and wrong fixes alike, and has no cache or workers."""
    click = clone(options.click, work / "rival")
    timed([options.rival, "init"], click)
    config = click / ".autogpt/config.toml"
    # Or its tests would import the click that is installed.
    config.write_text(config.read_text().replace('"python -m', '"env PYTHONPATH=src python -m'))
    timed([options.rival, "bench", "mine", "--limit", str(TASKS)], click)
    mined = map(json.loads, (click / ".autogpt/tasks.jsonl").read_text().splitlines())
    tasks = [(task["commit"], task["title"]) for task in mined]
    agent = write_agent(work / "rivals-agent", click, tasks, "src/click/globals.py")

    def time_it():
        finished = timed([options.rival, "bench", "run", "--agent", agent("right"), "--fresh"], click)
        if "PASS" not in finished.output:
            sys.exit(f"The rival solved nothing, so its time says nothing:\n{finished.output}")
        return finished.seconds

    return time_it


def run(repository, agent, *more, limit=TASKS):
    finished = timed([*AUTOGPT, "bench", "run", "--agent", agent, f"--limit={limit}", "--fresh", *more], repository)
    print(finished.output.splitlines()[-1].strip("= "), file=sys.stderr)
    return finished


def configure(repository, **values):
    lines = ["[bench]", *(f"{key} = {json.dumps(value)}" for key, value in values.items())]
    (repository / ".autogpt").mkdir(exist_ok=True)
    (repository / ".autogpt/config.toml").write_text("\n".join(lines) + "\n")


def first_run(options, work):
    time_rival, click = rivals_timer(options, work), clone(options.click, work / "click")
    rival, agent = median(time_rival() for _ in range(3)), our_agent(work / "agent", click, "src/click/globals.py")
    for label, command in (("`oracle`", "oracle"), ("wrong edits", agent("wrong")), ("right fixes", agent("right"))):
        forget(click)
        yield Row(f"A first run, `-n 2`, {label}", run(click, command, "-n2").seconds, rival, "the rival")
    # With no config, a run also finds the project's linters and applies them. The rival has none.
    for label, how in (("wrong edits", "wrong"), ("right fixes", "right")):
        forget(click)
        configure(click)
        yield Row(f"The same without checks, {label}", run(click, agent(how), "-n2").seconds, rival, "the rival")


def variant(options, work):
    time_rival, click = rivals_timer(options, work), clone(options.click, work / "click")
    configure(click, regression="none")
    agent = our_agent(work / "agent", click, "src/click/globals.py")
    timed([*AUTOGPT, "bench", "verify", f"--limit={TASKS}", "-n2"], click)
    # In turns, since the machine's speed drifts by more than the margins here.
    rounds = [(time_rival(), *(run(click, agent("right"), f"-n{n}").seconds for n in (0, 2))) for _ in range(3)]
    rival, *right = map(median, zip(*rounds, strict=True))
    wrong = (run(click, agent("wrong"), f"-n{n}").seconds for n in (0, 2))
    for label, times in (("right fixes", right), ("wrong edits", wrong)):
        for workers, seconds in zip(("", "`-n 2`, "), times, strict=True):
            yield Row(f"One more variant, {workers}{label}", seconds, rival, "the rival")
    with (click / ".autogpt/config.toml").open("a") as config:
        for how in ("right", "wrong"):
            config.write(f"[variants.{how}]\nagent = {json.dumps(agent(how))}\n")
    both = run(click, agent("right"), "--variant=right,wrong", "-n2")
    yield Row("Two variants, `-n 2`", both.seconds, 2 * rival, "the rival's two runs")


def overhead(options, work):
    """The time of solved items, less that of their agents and their test commands."""
    for name, module, limit in (("click", "src/click/globals.py", TASKS), ("sympy", "sympy/release.py", 4)):
        repository = clone(getattr(options, name), work / f"overhead-{name}")
        clock, report = work / f"{name}.clock", work / f"{name}.json"
        stamp = f"date +%s.%N >> {clock}"
        configure(repository, regression="none", test_cmd=f"{stamp}; python -m pytest -q {{tests}}; {stamp}")
        agent = our_agent(work / f"agent-{name}", repository, module)
        timed([*AUTOGPT, "bench", "verify", f"--limit={limit}", "-n2"], repository)
        clock.unlink()
        run(repository, agent("right"), "--", "--json-report", f"--json-report-file={report}", limit=limit)
        items = [item for item in json.loads(report.read_text())["tests"] if item["outcome"] != "skipped"]
        stamps = list(map(float, clock.read_text().split()))
        ours = sum(item[phase]["duration"] for item in items for phase in ("setup", "call", "teardown"))
        ours -= sum(item["metadata"]["autogpt"]["duration_s"] for item in items) + sum(stamps[1::2]) - sum(stamps[::2])
        yield Row(f"Our overhead for a trial on {name}", ours / len(items))


def memory(options, work):
    """A repository with 1 GB of assets that do not compress."""
    root = small_history(work / "assets", {f"assets/{number}.bin": 5_000_000 for number in range(200)})
    finished = run(root, "sh -c 'echo 1 > state0.py' {prompt_file}")
    yield Row(f"A first trial with 1 GB of assets ({finished.megabytes:.0f} MB)", finished.seconds)


def installs(options, work):
    root, count = small_history(work / "node", {}), work / "installs"
    install = f"echo >> {count}; npm install --no-audit --no-fund --ignore-scripts typescript@5.6.3"
    configure(root, test_cmd="sh {tests}", regression="none", install_cmd=install)
    run(root, "oracle")
    before, finished = count.stat().st_size, run(root, "oracle")
    yield Row(f"A second trial of a task that needs npm ({count.stat().st_size - before} installs)", finished.seconds)


def demo(options, work):
    yield Row("`autogpt demo`", timed([*AUTOGPT, "demo"], work).seconds)


def main():
    parts = {part.__name__: part for part in (mining, variant, first_run, overhead, memory, installs, demo)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("--rival", "--click", "--sympy"):
        parser.add_argument(name, type=lambda path: Path(path).absolute(), required=True)
    parser.add_argument("--rounds", type=int, default=5, help="of mining; the median counts")
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    options = parser.parse_args()
    os.environ["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    with tempfile.TemporaryDirectory() as work:
        print_table(row for name in options.parts for row in parts[name](options, Path(tempfile.mkdtemp(dir=work))))


if __name__ == "__main__":
    main()
