"""How often a report proves what an agent file really changes, and how often it proves what is not there.

    python benchmarks/measures.py [--runs 4000] [--tasks 30] [--seed 0]

Trials are simulated, one for each task and variant, and go through the real report code. The file leaves the tests as
they are, saves 20% of the cost, and lifts one convention from 35% to 85%.
"""

import argparse
import math
import random
import tempfile
from pathlib import Path
from statistics import NormalDist, fmean

from made_up import revision_of

from pytest_autogpt.analysis.outcomes import Outcomes
from pytest_autogpt.analysis.selection import Selection
from pytest_autogpt.core.checks import Check, CheckResult
from pytest_autogpt.core.config import Bench, Config
from pytest_autogpt.core.records import AgentRun, Trial, Verdict
from pytest_autogpt.reports.report import build_report
from pytest_autogpt.store.store import Store

DIFFICULTY = NormalDist(3.7, 4)
"""A task's log-odds of being solved, which makes a pass rate of 80%."""
SIGMA = 0.25
"""How much the log of cost, tokens, time and patch size each varies between runs."""
CHECK = Check(forbid="anything")
BASELINE, FILE = {"keeps": 0.35, "price": 1.0}, {"keeps": 0.85, "price": 0.8}


def simulate(name, tasks, rng, *, keeps, price):
    trials = []
    for task, (log_odds, size) in tasks.items():
        solved, state = rng.random() < 1 / (1 + math.exp(-log_odds)), "passed" if rng.random() < keeps else "failed"
        cost, tokens, time, lines = (size * rng.lognormvariate(0, SIGMA) for _ in range(4))
        trial = Trial(
            id="",
            variant=name,
            revision=name,
            task=task,
            repeat=1,
            started=0,
            run=AgentRun(cost_usd=price * cost, input_tokens=round(1e5 * price * tokens), duration_s=100 * time),
            verdict=Verdict(reason="solved" if solved else "tests_failed"),
            checks={"convention": CheckResult(kind="forbid", state=state, rule=CHECK.rule)},
            lines=(math.ceil(40 * lines), math.ceil(40 * size)) if solved else None,
        )
        trials.append(trial)
    return Outcomes(name, trials)


def draw_tasks(size, rng):
    """Return each task's log-odds of being solved, and its size."""
    return {str(n): (rng.gauss(DIFFICULTY.mean, DIFFICULTY.stdev), rng.lognormvariate(0, 0.8)) for n in range(size)}


def one_run(store, objective, size, rng):
    tasks = draw_tasks(size, rng)
    config = Config(bench=Bench(objective=objective), checks={"convention": CHECK})
    baseline = simulate("baseline", tasks, rng, **BASELINE)

    def report(truth):
        shown = [baseline, simulate("file", tasks, rng, **truth)]
        histories = {each.name: [revision_of(each.name)] for each in shown}
        return build_report(Selection(histories=histories, shown=shown, common=set(tasks)), store, config)

    gain, equal = report(FILE), report(BASELINE)
    decided = {name for name, each in equal.comparisons[0].measures.items() if each.verdict != "inconclusive"}
    return {
        "objective proven better": gain.comparisons[0].measures[objective].verdict == "better",
        "file recommended": gain.recommendation.variant == "file",
        "recommended as proven": gain.recommendation.variant == "file" and gain.recommendation.proven,
        "equal: verdict on the objective": objective in decided,
        "equal: on any other measure": bool(decided - {objective}),
        "equal: recommended as proven": equal.recommendation.proven,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=4000)
    parser.add_argument("--tasks", type=int, default=30)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng = random.Random(options.seed)
    with tempfile.TemporaryDirectory() as folder, Store(Path(folder)) as store:
        for objective in ("accepted", "cost", "tests"):
            rows = [one_run(store, objective, options.tasks, rng) for _ in range(options.runs)]
            if objective == "accepted":
                print("| objective |", " | ".join(rows[0]), "|\n|---|" + "---:|" * len(rows[0]))
            shares = (f"{fmean(row[name] for row in rows):.1%}" for name in rows[0])
            print(f"| `{objective}` |", " | ".join(shares), "|", flush=True)


if __name__ == "__main__":
    main()
