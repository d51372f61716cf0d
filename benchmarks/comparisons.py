"""How often a comparison's verdict on the tests is false, and how often its intervals hold the truth.

    python benchmarks/comparisons.py [--outcomes CSV] [--runs 4000] [--seed 0]

Trials go through the real scoring and comparison code. They are drawn from the real outcomes in CSV, which has a row
for each agent, a column for each task, and cells such as 3/5 for three passes in five trials. With no file they are
simulated: a task's chance of being solved is the logistic of Normal(-0.3, 2.5).
"""

import argparse
import csv
import itertools
import math
import random
from pathlib import Path
from statistics import NormalDist, fmean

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


class Real:
    """Equal variants are different trials of one agent. The better one is another agent, 18 to 22 points ahead."""

    repeats = (1, 2)

    def __init__(self, path):
        with path.open(newline="", encoding="utf-8-sig") as file:
            _, *rows = csv.reader(file)
        agents = [{n: tuple(map(int, cell.split("/"))) for n, cell in enumerate(row[1:]) if cell} for row in rows]
        # An agent whose repeats never differ has had one result copied.
        agents = [each for each in agents if any(0 < passes < trials for passes, trials in each.values())]
        self._pairs = []
        for old, new in itertools.permutations(agents, 2):
            tasks = [(old[n], new[n]) for n in sorted(old.keys() & new.keys()) if min(old[n][1], new[n][1]) >= 4]
            if len(tasks) >= 60:
                rates = [fmean(passes / trials for passes, trials in cells) for cells in zip(*tasks, strict=True)]
                if 0.18 <= rates[1] - rates[0] <= 0.22:
                    self._pairs.append((tasks, *rates))
        print(f"{len(agents)} agents, {len(self._pairs)} pairs of them about 20 points apart\n")

    def draw(self, size, repeats, rng):
        tasks, *rates = rng.choice(self._pairs)

        def trials(cell, count):
            return [number < cell[0] for number in rng.sample(range(cell[1]), count)]

        drawn = [(trials(old, 2 * repeats), trials(new, repeats)) for old, new in rng.choices(tasks, k=size)]
        return zip(*((old[:repeats], old[repeats:], new) for old, new in drawn), strict=True), *rates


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
    rng, source = random.Random(options.seed), Real(options.outcomes) if options.outcomes else Simulated()
    for size, repeats in itertools.product((10, 24, 60, 90, 200), source.repeats):
        rows = [one_run(source, size, repeats, rng) for _ in range(options.runs)]
        if (size, repeats) == (10, 1):
            print("| tasks | repeats |", " | ".join(rows[0]), "|\n|---:|---:|" + "---:|" * len(rows[0]))
        shares = (f"{fmean(row[name] for row in rows):.1%}" for name in rows[0])
        print(f"| {size} | {repeats} |", " | ".join(shares), "|", flush=True)


if __name__ == "__main__":
    main()
