"""How often a comparison's verdict on the tests is false, and how often its intervals hold the truth.

    python benchmarks/comparisons.py [--outcomes CSV] [--runs 4000] [--seed 0]

Trials go through the real scoring and comparison code. They are drawn from the real outcomes in CSV (see
real_outcomes.py), or else simulated: a task's chance of being solved is the logistic of Normal(-0.3, 2.5).
"""

import argparse
import itertools
import math
import random
from pathlib import Path
from statistics import NormalDist, fmean

from real_outcomes import RealOutcomes

from pytest_autogpt.analysis.comparison import compare
from pytest_autogpt.analysis.outcomes import Outcomes, score
from pytest_autogpt.core.records import Trial, Verdict

VERDICTS = {True: Verdict(reason="solved"), False: Verdict(reason="tests_failed")}


class Simulated:
    repeats = (1, 3)
    DIFFICULTY = NormalDist(-0.3, 2.5)
    GAIN = 1.6
    """A shift of the log-odds that is worth about 20 points."""

    def __init__(self):
        log_odds = [self.DIFFICULTY.inv_cdf((n + 0.5) / 10_000) for n in range(10_000)]
        self._rates = [fmean(chance(each + shift) for each in log_odds) for shift in (0, self.GAIN)]

    def draw(self, size, repeats, rng):
        """Return each task's trials for a baseline, its equal and a better agent; and the two true pass rates."""
        tasks = [rng.gauss(self.DIFFICULTY.mean, self.DIFFICULTY.stdev) for _ in range(size)]
        arms = [
            [[rng.random() < chance(each + shift) for _ in range(repeats)] for each in tasks]
            for shift in (0, 0, self.GAIN)
        ]
        return arms, *self._rates


def chance(log_odds):
    return 1 / (1 + math.exp(-log_odds))


def outcomes(name, tasks):
    common = {"id": "", "variant": name, "revision": "", "started": 0}
    return Outcomes(
        name,
        (
            Trial(**common, task=str(task), repeat=repeat, verdict=VERDICTS[passed])
            for task, trials in enumerate(tasks)
            for repeat, passed in enumerate(trials)
        ),
    )


def one_run(source, size, repeats, rng):
    arms, rate, better_rate = source.draw(size, repeats, rng)
    base, equal, better = map(outcomes, ("base", "equal", "better"), arms)
    same, gained = compare(base, equal, base.scored), compare(base, better, base.scored)
    low, high = score(base, base.scored).interval
    return {
        "equal called better or worse": same.verdict in ("better", "worse"),
        "covers no difference": same.interval[0] <= 0 <= same.interval[1],
        "covers +20 points": gained.interval[0] <= better_rate - rate <= gained.interval[1],
        "covers the pass rate": low <= rate <= high,
        "+20 points called better": gained.verdict == "better",
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--outcomes", type=Path)
    parser.add_argument("--runs", type=int, default=4000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng, source = random.Random(options.seed), RealOutcomes(options.outcomes) if options.outcomes else Simulated()
    for size, repeats in itertools.product((10, 24, 60, 90, 200), source.repeats):
        rows = [one_run(source, size, repeats, rng) for _ in range(options.runs)]
        if (size, repeats) == (10, 1):
            print("| tasks | repeats |", " | ".join(rows[0]), "|\n|---:|---:|" + "---:|" * len(rows[0]))
        shares = (f"{fmean(row[name] for row in rows):.1%}" for name in rows[0])
        print(f"| {size} | {repeats} |", " | ".join(shares), "|", flush=True)


if __name__ == "__main__":
    main()
