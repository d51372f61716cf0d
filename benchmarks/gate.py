"""How often the gate promotes a skill, and at what price, in a seeded simulation.

No agent runs: each trial is a coin, weighted by its task and by the skill; or, with --outcomes, is drawn from real
agents' results (see real_outcomes.py).
"""

import argparse
import math
import random
from dataclasses import dataclass
from pathlib import Path
from statistics import NormalDist, fmean

from real_outcomes import RealOutcomes

from pytest_autogpt.analysis.sequential import Gate, Pair, error_share

EASE = NormalDist(-0.3, 2.5)
COST_SIGMA = 0.35
REPEATS = 2
ALL_TASKS = [EASE.inv_cdf((n + 0.5) / 2000) for n in range(2000)]


def chance(ease):
    return 1 / (1 + math.exp(-ease))


def shift_for(effect):
    """The change in ease that moves the pass rate of all tasks by `effect`."""
    low, high = -20.0, 20.0
    for _ in range(40):
        middle = (low + high) / 2
        gain = fmean(chance(ease + middle) - chance(ease) for ease in ALL_TASKS)
        low, high = (middle, high) if gain < effect else (low, middle)
    return high


@dataclass
class Truth:
    label: str
    shifts: tuple = (0.0,)
    """One is drawn for each task."""
    cost_ratio: float = 1.0
    attempts: int = 1


def attempt(rng, tasks, truth, number):
    """Whether the skill is promoted, and how many agent runs that took."""
    gate, runs = Gate(alpha=error_share(number), tasks=len(tasks), repeats=REPEATS), 0
    for ease, price in rng.sample(tasks, len(tasks)):
        trials = range(gate.repeats)
        old, new = (
            fmean(rng.random() < chance(each) for _ in trials) for each in (ease, ease + rng.choice(truth.shifts))
        )
        costs = [
            fmean(price * ratio * rng.lognormvariate(0, COST_SIGMA) for _ in trials) for ratio in (1, truth.cost_ratio)
        ]
        runs += 2 * len(trials)
        gate.add(Pair(least=new - old, most=new - old, costs=tuple(costs)))
        if gate.verdict:
            break
    return gate.verdict in ("better", "cheaper"), runs


def campaign(rng, size, truth):
    """All of its attempts meet the same held-out tasks."""
    tasks = [(rng.gauss(EASE.mean, EASE.stdev), rng.lognormvariate(0, COST_SIGMA)) for _ in range(size)]
    results = [attempt(rng, tasks, truth, number) for number in range(1, truth.attempts + 1)]
    return any(promoted for promoted, _ in results), fmean(runs for _, runs in results)


def truths():
    return [
        Truth("20 useless candidates in a row", attempts=20),
        Truth("+20 points on half the tasks, -20 on the rest", (shift_for(0.2), shift_for(-0.2))),
        Truth("useless"),
        Truth("+20 points", (shift_for(0.2),)),
        Truth("+10 points", (shift_for(0.1),)),
        Truth("30% cheaper, same pass rate", cost_ratio=0.7),
        Truth("30% cheaper, 15 points worse", (shift_for(-0.15),), cost_ratio=0.7),
    ]


def measure(truth, size, campaigns):
    rng = random.Random(truth.label)
    results = [campaign(rng, size, truth) for _ in range(campaigns)]
    return fmean(promoted for promoted, _ in results), fmean(runs for _, runs in results)


def real_attempt(rng, source, size, is_useless):
    (baseline, equal, better), *_ = source.draw(size, REPEATS, rng)
    gate = Gate(alpha=error_share(1), tasks=size, repeats=REPEATS)
    for old, new in zip(baseline, equal if is_useless else better, strict=True):
        gate.add(Pair(least=fmean(new) - fmean(old), most=fmean(new) - fmean(old), costs=None))
        if gate.verdict:
            break
    return gate.verdict == "better", 2 * REPEATS * len(gate.pairs)


def measure_real(path, size, campaigns):
    for label, gain in {"useless": 0, "+20 points": 0.2, "+10 points": 0.1}.items():
        rng, source = random.Random(label), RealOutcomes(path, gain or 0.2)
        results = [real_attempt(rng, source, size, not gain) for _ in range(campaigns)]
        yield label, *map(fmean, zip(*results, strict=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--campaigns", type=int, default=4000)
    parser.add_argument("--tasks", type=int, default=60, help="held-out tasks")
    parser.add_argument("--outcomes", type=Path)
    options = parser.parse_args()
    print("| truth | promoted | agent runs an attempt |\n|---|---:|---:|")
    simulated = ((truth.label, *measure(truth, options.tasks, options.campaigns)) for truth in truths())
    rows = measure_real(options.outcomes, options.tasks, options.campaigns) if options.outcomes else simulated
    for label, promoted, runs in rows:
        print(f"| {label} | {promoted:.1%} | {runs:.0f} |")


if __name__ == "__main__":
    main()
