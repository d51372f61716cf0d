"""How often whole rounds of evolution promote a skill, and for how many agent runs, in a seeded simulation.

The screening and the gate are the real ones, with the default config. No agent runs: each trial is a coin, weighted by
its task and by the skills that it has. With --outcomes, the gate's trials are drawn from real agents' results instead
(see real_outcomes.py).
"""

import argparse
import math
import random
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from statistics import NormalDist, fmean

from real_outcomes import RealOutcomes

from pytest_autogpt.analysis.screening import Screen, Side, is_worth_testing
from pytest_autogpt.analysis.sequential import Design, Gate, Pair, error_share, repeats_for
from pytest_autogpt.core.config import Evolve

CONFIG = Evolve()
SPREAD, COST_SIGMA, PRICE_SIGMA = 4, 0.25, 0.5
CONVENTION = 0.35
PROMOTED = ("better", "cheaper")


def chance(log_odds):
    return 1 / (1 + math.exp(-log_odds))


@cache
def shift_for(effect, mean):
    """The change in log-odds that moves the pass rate of all tasks by `effect`."""
    tasks, low, high = [NormalDist(mean, SPREAD).inv_cdf((n + 0.5) / 2000) for n in range(2000)], -20.0, 20.0
    for _ in range(40):
        middle = (low + high) / 2
        gain = fmean(chance(each + middle) - chance(each) for each in tasks)
        low, high = (middle, high) if gain < effect else (low, middle)
    return high if effect else 0


@dataclass(frozen=True)
class Skill:
    tests: float = 0
    convention: float = 0
    cost: float = 1


class Team:
    """A repository's tasks, and the baseline that has been bought on the held-out ones."""

    def __init__(self, rng, mean=0.5, held_out=200, objective="tests"):
        self.rng, self.mean, self.objective = rng, mean, objective
        self.held_out, self.training = (
            [(rng.gauss(mean, SPREAD), rng.lognormvariate(0, PRICE_SIGMA)) for _ in range(size)]
            for size in (held_out, CONFIG.screen * CONFIG.candidates)
        )
        self.baseline = [[] for _ in self.held_out]
        self.runs = self.attempts = 0

    def run(self, task, skills, names=()):
        self.runs += 1
        passed = self.rng.random() < chance(task[0] + sum(shift_for(each.tests, self.mean) for each in skills))
        keeps = self.rng.random() < CONVENTION + sum(each.convention for each in skills)
        cost = task[1] * math.prod(each.cost for each in skills) * self.rng.lognormvariate(0, COST_SIGMA)
        return Side(skills=frozenset(names), passed=passed, accepted=passed and keeps, cost=cost)

    def store_unlucky_baseline(self):
        """Keep the worst of ten baselines, by the trials that most attempts reach."""
        drawn = [[[self.run(task, []) for _ in range(CONFIG.repeats)] for task in self.held_out] for _ in range(10)]
        self.baseline = min(drawn, key=lambda each: sum(trial.passed for task in each[:100] for trial in task))
        self.runs = 0

    def attempt(self, skill):
        self.attempts += 1
        repeats = repeats_for(self.attempts, CONFIG.repeats)
        alpha = error_share(self.attempts, reuses_baseline=any(self.baseline))
        design = Design(alpha=alpha, repeats=repeats, objective=self.objective)
        gate = Gate(design, len(self.held_out))
        for task, stored in zip(self.held_out, self.baseline, strict=True):
            stored += [self.run(task, []) for _ in range(gate.repeats - len(stored))]
            arms = stored[: gate.repeats], [self.run(task, [skill]) for _ in range(gate.repeats)]
            tests, accepted, costs = (
                [fmean(getattr(trial, name) for trial in arm) for arm in arms]
                for name in ("passed", "accepted", "cost")
            )
            gain, more = tests[1] - tests[0], accepted[1] - accepted[0]
            gate.add(Pair(least=gain, most=gain, accepted=(more, more), costs=tuple(costs)))
            if gate.verdict:
                break
        return gate.verdict in PROMOTED

    def round(self, skills):
        """The candidates that a round promotes. The later ones are tested as if the earlier had not been."""
        self.rng.shuffle(self.training)
        tasks = {str(number): task for number, task in enumerate(self.training)}
        known = {name: self.run(tasks[name], []).passed for name in list(tasks)[: CONFIG.train]}
        named = {str(number): skill for number, skill in enumerate(self.rng.sample(skills, len(skills)))}
        screen = Screen(named, sorted(tasks, key=lambda name: known.get(name, True)), self.objective, known=known)
        while stage := screen.next_stage():
            for task, _ in stage:
                half = [name for name in named if self.rng.random() < 0.5]
                sides = half, [name for name in named if name not in half]
                screen.add(task, *(self.run(tasks[task], [named[name] for name in side], side) for side in sides))
        promoted = []
        for name, standing in sorted(screen.standings.items(), key=lambda item: -item[1].odds):
            is_sent = standing.goes_on and is_worth_testing(standing.odds, after_a_winner=bool(promoted))
            if is_sent and self.attempt(named[name]):
                promoted.append(named[name])
                self.baseline = [[] for _ in self.held_out]
        return promoted


def one_good(rng, effect=0.1, held_out=200):
    team, good = Team(rng, held_out=held_out), Skill(tests=effect)
    return good in team.round([good, *[Skill()] * 4]), team.runs


def useless(rng, rounds=1, unlucky=False):
    team = Team(rng)
    if unlucky:
        team.store_unlucky_baseline()
    return sum(len(team.round([Skill()] * 5)) for _ in range(rounds)) > 0, team.runs / rounds


def gate_alone(rng, objective, skill, mean=2.5, held_out=200):
    team = Team(rng, mean, held_out, objective)
    return team.attempt(skill), team.runs


def later_attempt(rng, number):
    """The attempt of a skill worth 10 points, after useless ones have bought some of the baseline."""
    team = Team(rng)
    for _ in range(number - 1):
        team.attempt(Skill())
    team.runs = 0
    return team.attempt(Skill(tests=0.1)), team.runs


def real_attempt(rng, source, is_useless):
    (baseline, equal, better), *_ = source.draw(60, CONFIG.repeats, rng)
    gate = Gate(Design(alpha=error_share(1), repeats=CONFIG.repeats), 60)
    for old, new in zip(baseline, equal if is_useless else better, strict=True):
        gate.add(Pair(least=fmean(new) - fmean(old), most=fmean(new) - fmean(old)))
        if gate.verdict:
            break
    return gate.verdict == "better", 2 * CONFIG.repeats * len(gate.pairs)


TIDY, CHEAP = Skill(convention=0.5), Skill(cost=0.8)
ROWS = {
    "Five candidates, one worth +10 points": one_good,
    "Five useless candidates": useless,
    "Twenty such rounds in a row": partial(useless, rounds=20),
    "The same, on an unlucky stored baseline": partial(useless, rounds=20, unlucky=True),
    "One worth +10 points, 60 held-out tasks": partial(one_good, held_out=60),
    "One worth +5 points": partial(one_good, effect=0.05),
    "One worth +20 points, 60 held-out tasks": partial(one_good, effect=0.2, held_out=60),
    "Gate: a convention goes from 35% to 85%": partial(gate_alone, objective="accepted", skill=TIDY),
    "Gate: the same, tests 15 points worse": partial(
        gate_alone, objective="accepted", skill=replace(TIDY, tests=-0.15)
    ),
    "Gate: the convention, 60 held-out tasks": partial(gate_alone, objective="accepted", skill=TIDY, held_out=60),
    "Gate: 20% cheaper": partial(gate_alone, objective="cost", skill=CHEAP),
    "Gate: the same, tests 15 points worse ": partial(gate_alone, objective="cost", skill=replace(CHEAP, tests=-0.15)),
    "Gate: 20% cheaper, 60 held-out tasks": partial(gate_alone, objective="cost", skill=CHEAP, held_out=60),
    "Gate: +10 points, 1st attempt": partial(later_attempt, number=1),
    "Gate: +10 points, 5th attempt": partial(later_attempt, number=5),
    "Gate: +10 points, 20th attempt": partial(later_attempt, number=20),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--times", type=int, default=2000, help="for each row; a quarter of that for the long ones")
    parser.add_argument("--rows", type=int, nargs="*", help="by number, from 1")
    parser.add_argument("--outcomes", type=Path)
    options, rows = parser.parse_args(), ROWS
    if options.outcomes:
        rows = {
            f"Real outcomes, 60 tasks, {100 * gain:+.0f} points": partial(
                real_attempt, source=RealOutcomes(options.outcomes, gain or 0.2), is_useless=not gain
            )
            for gain in (0, 0.2, 0.1)
        }
    print("| Truth | Promoted | Agent runs |\n|---|---:|---:|")
    for number, (label, simulate) in enumerate(rows.items(), 1):
        if not options.rows or number in options.rows:
            rng, is_long = random.Random(label), 20 in getattr(simulate, "keywords", {}).values()
            promoted, runs = zip(*(simulate(rng) for _ in range(options.times // (4 if is_long else 1))), strict=True)
            print(f"| {label.strip()} | {fmean(promoted):.1%} | {fmean(runs):.0f} |", flush=True)


if __name__ == "__main__":
    main()
