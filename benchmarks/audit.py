"""How often an audit finds the one part that matters, and how often it credits or blames one that does not.

    python benchmarks/audit.py [--runs 2000] [--parts 10] [--seed 0]

Trials are simulated as in measures.py. The halves are drawn, and the results judged, by the real audit code. One part
lifts a convention from 35% to 85%, and the others do nothing.
"""

import argparse
import random
from dataclasses import replace
from statistics import fmean

from made_up import revision_of
from measures import BASELINE, CHECK, FILE, draw_tasks, simulate

from pytest_autogpt.agents.files.parts import Part
from pytest_autogpt.analysis.outcomes import Outcomes
from pytest_autogpt.analysis.selection import Selection
from pytest_autogpt.core.config import Bench, Config
from pytest_autogpt.core.records import PARTS, Task
from pytest_autogpt.reports.audit import build_audit
from pytest_autogpt.run.arms import HALVES
from pytest_autogpt.run.halves import Half

CONFIG = Config(bench=Bench(objective="accepted"), checks={"convention": CHECK})
USEFUL = "part 0"


def one_run(size, parts, rng):
    tasks, shown, names = draw_tasks(size, rng), [], tuple(part.name for part in parts)
    blank = Task(id="", commit="", parent="", date="", title="", prompt="", test_files=(), source_files=())
    prompts = {task: str(rng.random()) for task in tasks}
    for side, name in enumerate(HALVES):
        trials = []
        for task, nature in tasks.items():
            present = Half(names, side).present(replace(blank, prompt=prompts[task]), 1)
            keeps = (FILE if USEFUL in present else BASELINE)["keeps"]
            [trial] = simulate(name, {task: nature}, rng, keeps=keeps, price=1).trials
            trials.append(replace(trial, inputs={PARTS: "\n".join(present)}))
        shown.append(Outcomes(name, trials))
    histories = {name: [revision_of(name)] for name in HALVES}
    rows = {
        row.name: row
        for row in build_audit(parts, Selection(histories=histories, shown=shown, common=set(tasks)), CONFIG).parts
    }
    useful = rows.pop(USEFUL)
    decided = {name for row in rows.values() for name, each in row.measures.items() if each.verdict != "inconclusive"}
    return {
        "the useful part is found": useful.measures["accepted"].verdict == "better",
        "it is kept": useful.kept,
        "a verdict on any other part": "accepted" in decided,
        "the same, on the other measures": bool(decided - {"accepted"}),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=2000)
    parser.add_argument("--parts", type=int, default=10)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    parts = [Part(name=f"part {number}", kind="section", tokens=100, text="") for number in range(options.parts)]
    for size in (30, 60):
        rng = random.Random(options.seed)
        rows = [one_run(size, parts, rng) for _ in range(options.runs)]
        if size == 30:
            print("| tasks |", " | ".join(rows[0]), "|\n|---:|" + "---:|" * len(rows[0]))
        print(f"| {size} |", " | ".join(f"{fmean(row[name] for row in rows):.1%}" for name in rows[0]), "|", flush=True)


if __name__ == "__main__":
    main()
