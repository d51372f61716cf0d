"""How often a comparison's verdict is false, and how often its intervals hold the truth.

    python benchmarks/comparisons.py [--runs 4000] [--seed 0]

Trials are simulated and go through the real scoring and comparison code. A task's chance of being
solved is the logistic of Normal(-0.3, 2.5), so most tasks are either easy or hard.
"""

import argparse
import math
import random
from statistics import NormalDist, fmean

from pytest_autogpt.analysis.comparison import compare
from pytest_autogpt.analysis.outcomes import Outcomes, score
from pytest_autogpt.core.records import Trial, Verdict

DIFFICULTY = NormalDist(-0.3, 2.5)
GAIN = 1.6
"""A shift of the log-odds that is worth about 20 points."""
VERDICTS = {True: Verdict(reason="solved"), False: Verdict(reason="tests_failed")}


def chance(log_odds):
    return 1 / (1 + math.exp(-log_odds))


def true_rate(shift):
    return fmean(chance(DIFFICULTY.inv_cdf((n + 0.5) / 10_000) + shift) for n in range(10_000))


def simulate(name, tasks, shift, repeats, rng):
    common = {"id": "", "variant": name, "revision": "", "started": 0}
    return Outcomes(
        name,
        (
            Trial(**common, task=task, repeat=repeat, verdict=VERDICTS[rng.random() < chance(log_odds + shift)])
            for task, log_odds in tasks.items()
            for repeat in range(repeats)
        ),
    )


def measure(size, repeats, runs, rng):
    rate, gain = true_rate(0), true_rate(GAIN) - true_rate(0)
    rows = []
    for _ in range(runs):
        tasks = {str(n): rng.gauss(DIFFICULTY.mean, DIFFICULTY.stdev) for n in range(size)}
        base, equal, better = (simulate(str(n), tasks, shift, repeats, rng) for n, shift in enumerate((0, 0, GAIN)))
        same, gained, (low, high) = (
            compare(base, equal, tasks),
            compare(base, better, tasks),
            score(base, tasks).interval,
        )
        rows.append(
            {
                "equal called better or worse": same.verdict in ("better", "worse"),
                "covers no difference": same.interval[0] <= 0 <= same.interval[1],
                f"covers +{100 * gain:.0f} points": gained.interval[0] <= gain <= gained.interval[1],
                "covers the pass rate": low <= rate <= high,
                f"+{100 * gain:.0f} points called better": gained.verdict == "better",
            }
        )
    return {name: fmean(row[name] for row in rows) for name in rows[0]}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=4000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng = random.Random(options.seed)
    for size, repeats in ((size, repeats) for size in (10, 24, 60, 200) for repeats in (1, 3)):
        shares = measure(size, repeats, options.runs, rng)
        if (size, repeats) == (10, 1):
            print("| tasks | repeats |", " | ".join(shares), "|\n|---:|---:|" + "---:|" * len(shares))
        print(f"| {size} | {repeats} |", " | ".join(f"{share:.1%}" for share in shares.values()), "|", flush=True)


if __name__ == "__main__":
    main()
