import itertools
import random

import pytest

from pytest_autogpt.analysis.sequential import SAVING_REPEATS, Gate, Pair, error_share, fewest_tasks, tasks_needed


def decide(gains, costs=None, attempt=1, tasks=60, **options):
    gate = Gate(alpha=error_share(attempt), tasks=tasks, repeats=2, **options)
    for gain, cost in zip(itertools.cycle(gains), itertools.cycle(costs or [None])):
        gate.add(Pair(least=gain, most=gain, costs=cost))
        if gate.verdict:
            return gate
    raise AssertionError


def test_all_attempts_share_five_percent():
    assert error_share(1) == 0.025
    assert 0.0499 < sum(map(error_share, range(1, 10_000))) < 0.05


@pytest.mark.parametrize("attempt", [1, 2, 20])
def test_the_fewest_tasks_are_just_enough(attempt):
    fewest = fewest_tasks(error_share(attempt))
    assert decide([1], attempt=attempt, tasks=fewest).verdict == "better"
    assert decide([1], attempt=attempt, tasks=fewest - 1).verdict == "inconclusive"


@pytest.mark.parametrize(
    ("gains", "costs", "verdict"),
    [
        ([1, 0, 0], None, "better"),
        ([-1, 0, 0], None, "worse"),
        ([0], None, "inconclusive"),
        ([1, -1], None, "inconclusive"),
        ([0], [(1.0, 0.6), (2.0, 1.3)], "cheaper"),
        ([0], [(1.0, 0.99)], "inconclusive"),
        ([0, 0, -0.5], [(1.0, 0.5)], "worse"),
        ([0], [(1.0, 0.5)] * 9 + [(1.0, 9.0)], "inconclusive"),
        ([0], [(1.0, 0.5), None], "inconclusive"),
    ],
)
def test_verdicts_agree_with_their_intervals(gains, costs, verdict):
    gate = decide(gains, costs)
    low, high = gate.interval()
    assert gate.verdict == verdict
    assert (low > 0, high < 0) == (verdict == "better", verdict == "worse")
    assert verdict != "cheaper" or low > -0.1


def test_it_stops_early_either_way():
    assert len(decide([1, 0]).pairs) < 15
    assert len(decide([0]).pairs) < 25
    assert len(decide([0], tasks=5000).pairs) < 100


def test_only_a_likely_saving_that_could_be_proven_pays_for_more_repeats():
    assert decide([0], [(1.0, 0.6)]).repeats == SAVING_REPEATS
    assert decide([0], [(1.0, 1.0)]).repeats == 2
    assert decide([0], [(1.0, 0.6)], tasks=20).repeats == 2
    assert decide([0], [(1.0, 0.6)], weigh_costs=False).verdict == "inconclusive"


def test_noise_is_seldom_promoted_and_the_interval_holds_the_truth():
    rng = random.Random(0)
    gates = [decide([rng.choice([-1, -0.5, 0, 0, 0.5, 1]) for _ in range(60)]) for _ in range(400)]
    assert sum(gate.verdict == "better" for gate in gates) <= 10
    assert sum(low <= 0 <= high for low, high in (gate.interval() for gate in gates[:60])) >= 57


def test_smaller_effects_and_later_attempts_need_more_tasks():
    assert 40 <= tasks_needed(0.2, error_share(1), 2) <= 70
    assert tasks_needed(0.1, error_share(1), 2) > tasks_needed(0.2, error_share(5), 2) > tasks_needed(0.2, 0.025, 2)
