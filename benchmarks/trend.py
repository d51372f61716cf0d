"""How often a trend gives a wrong verdict, and how large a change it notices.

    python benchmarks/trend.py OUTCOMES.csv [--tasks 50] [--years 400] [--draws 1000]

Passes are drawn at real agents' rates on each task; see real_outcomes.py for the file. It has no costs or checks, so
those are simulated. Every verdict comes from the code of ``autogpt trend``. Exits 1 if over a fifth of the years of an
unchanged agent have a wrong verdict.
"""

import argparse
import itertools
import math
import random
import sys
from pathlib import Path
from statistics import fmean

from real_outcomes import RealOutcomes

from pytest_autogpt.analysis.outcomes import Outcomes
from pytest_autogpt.analysis.power import USUAL_LOG_VARIANCE
from pytest_autogpt.analysis.trend import WEEKS, WRONG_IN_A_YEAR, step_between
from pytest_autogpt.core.checks import Check, CheckResult
from pytest_autogpt.core.records import AgentRun, Trial, Verdict

CHECK = Check(forbid="x")
CHECK_PASSED = 0.8
COST_NOISE = math.sqrt(USUAL_LOG_VARIANCE / 2)
"""The standard deviation of the log of a task's cost, from one trial to the next."""
LEAST_RATE = 0.5
"""A drop is tried only on agents that solve this share of the tasks, and so have that much to lose."""


def point(rates, rng, *, kept=1.0, cost=1.0):
    """Return one trial of each task. The agent keeps the share `kept` of its passes."""
    trials = []
    for number, rate in enumerate(rates):
        state = "passed" if rng.random() < CHECK_PASSED else "failed"
        trials.append(
            Trial(
                id=str(number),
                variant="trend",
                revision="",
                task=str(number),
                repeat=1,
                started=number,
                run=AgentRun(cost_usd=cost * math.exp(rng.gauss(0, COST_NOISE))),
                verdict=Verdict(reason="solved" if rng.random() < rate * kept else "tests_failed"),
                checks={"c": CheckResult(kind="forbid", state=state, rule=CHECK.key)},
            )
        )
    return Outcomes("trend", trials)


def verdicts_of_a_year(rates, checks, rng):
    points = [point(rates, rng) for _ in range(WEEKS + 1)]
    return {step_between(old, new, checks).verdict for old, new in itertools.pairwise(points)}


def share_noticed(agents, checks, options, rng, *, drop=0.0, cost=1.0):
    noticed = 0
    for _ in range(options.draws):
        rates = rng.sample(rng.choice(agents), options.tasks)
        changed = point(rates, rng, kept=1 - drop / fmean(rates), cost=cost)
        noticed += step_between(point(rates, rng), changed, checks).verdict == "worse"
    return noticed / options.draws


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("outcomes", type=Path)
    for name, default in {"tasks": 50, "years": 400, "draws": 1000}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    rng = random.Random(0)
    agents = [rates for rates in RealOutcomes(options.outcomes).rates if len(rates) >= options.tasks]
    strong = [rates for rates in agents if fmean(rates) >= LEAST_RATE]
    print(f"{len(agents)} agents, of which {len(strong)} solve half of the tasks or more")
    worst = 0
    for label, checks in {"Without checks": {}, "With a check": {"c": CHECK}}.items():
        years = []
        for _ in range(options.years):
            years.append(verdicts_of_a_year(rng.sample(rng.choice(agents), options.tasks), checks, rng))
        alarms = fmean("worse" in year for year in years)
        wrong = fmean(year != {"inconclusive"} for year in years)
        worst = max(worst, wrong)
        print(f"{label}: a false alarm in {alarms:.1%} of the years, and any wrong verdict in {wrong:.1%}", flush=True)
        for drop in (0.2, 0.25, 0.3, 0.35, 0.4):
            print(
                f"  {100 * drop:.0f} points fewer solved: {share_noticed(strong, checks, options, rng, drop=drop):.0%}"
            )
        for cost in (1.15, 1.2, 1.25, 1.3):
            print(
                f"  {cost - 1:.0%} more cost: {share_noticed(strong, checks, options, rng, cost=cost):.0%}", flush=True
            )
    sys.exit(worst > WRONG_IN_A_YEAR)


if __name__ == "__main__":
    main()
