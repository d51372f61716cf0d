import itertools
import random

import pytest

from pytest_autogpt.analysis.sequential import GUARD_REPEATS, WINDOW, Design, Gate, Pair, error_share, repeats_for


def design(attempt=1, **options):
    return Design(alpha=error_share(attempt), repeats=2, **options)


def decide(gains, amounts=None, accepted=None, tasks=60, **options):
    gate = Gate(design(**options), tasks)
    gate.most_repeats = 0
    for gain, amount, more in zip(
        *(itertools.cycle(each or [None]) for each in (gains, amounts, accepted)), strict=True
    ):
        gate.add(
            Pair(least=gain, most=gain, costs=amount, times=amount, accepted=None if more is None else (more, more))
        )
        gate.most_repeats = max(gate.most_repeats, gate.repeats)
        if gate.verdict:
            return gate
    raise AssertionError


def test_any_twenty_attempts_in_a_row_share_five_percent():
    assert error_share(1) == 0.025
    for first in range(1, 50):
        assert sum(map(error_share, range(first, first + WINDOW))) == pytest.approx(0.05)
    assert [repeats_for(attempt, 2) for attempt in (1, 2, 3, 20, 21)] == [2, 2, 4, 4, 2]


@pytest.mark.parametrize("attempt", [1, 2, 20])
def test_the_fewest_tasks_are_just_enough(attempt):
    fewest = design(attempt).fewest_tasks()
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
        ([0, -0.5], [(1.0, 0.5)], "worse"),
        ([0], [(1.0, 0.5)] * 9 + [(1.0, 9.0)], "inconclusive"),
        ([0], [(1.0, 0.5), None], "inconclusive"),
    ],
)
def test_verdicts_agree_with_their_intervals(gains, costs, verdict):
    gate = decide(gains, costs)
    low, high = gate.interval("tests")
    assert gate.verdict == verdict
    assert (low > 0, high < 0) == (verdict == "better", verdict == "worse")
    assert verdict != "cheaper" or low > -0.1


@pytest.mark.parametrize(
    ("objective", "gain", "verdict"),
    [
        ("accepted", {"accepted": [1, 0.5]}, "better"),
        ("cost", {"amounts": [(1.0, 0.8), (2.0, 1.5)]}, "cheaper"),
        ("time", {"amounts": [(1.0, 0.8), (2.0, 1.5)]}, "better"),
    ],
)
def test_a_gain_on_another_objective_counts_only_if_the_tests_hold(objective, gain, verdict):
    held = decide([0], objective=objective, **gain)
    assert (held.verdict, held.tests_floor() >= -0.1) == (verdict, True)
    fallen = decide([0, 0, -0.5], objective=objective, **gain)
    assert (fallen.verdict, fallen.obstacle) == ("inconclusive", "guard")
    assert decide([0, 0, -0.5], objective=objective, margin=0.4, **gain).verdict == verdict
    assert decide([0], objective=objective, tasks=15, **gain).verdict == "inconclusive"


def test_a_skill_that_makes_the_tests_pass_is_not_taken_out_for_its_cost():
    dearer = {"amounts": [(1.0, 1.5)], "objective": "cost", "is_removal": True}
    assert decide([0], **dearer).verdict == "worse"
    assert decide([1, 0], **dearer).verdict == "inconclusive"


def test_it_stops_early_either_way():
    assert len(decide([1, 0]).pairs) < 15
    assert len(decide([0]).pairs) < 25
    assert len(decide([0], tasks=5000).pairs) < 100


def test_only_a_likely_saving_that_could_be_proven_pays_for_more_repeats():
    noisy = [0, 0.5, 0, -0.5]
    assert decide(noisy, [(1.0, 0.6)]).most_repeats == GUARD_REPEATS
    assert decide(noisy, [(1.0, 1.0)]).most_repeats == 2
    assert decide(noisy, [(1.0, 0.6)], tasks=20).most_repeats == 2
    assert decide([0], [(1.0, 0.6)], is_removal=True).verdict == "inconclusive"


def test_noise_is_seldom_promoted_and_the_interval_holds_the_truth():
    rng = random.Random(0)
    gates = [decide([rng.choice([-1, -0.5, 0, 0, 0.5, 1]) for _ in range(60)]) for _ in range(400)]
    assert sum(gate.verdict == "better" for gate in gates) <= 10
    assert sum(low <= 0 <= high for low, high in (gate.interval("tests") for gate in gates[:60])) >= 57


def test_smaller_effects_and_later_attempts_need_more_tasks():
    assert 40 <= design().tasks_needed(0.2) <= 70
    assert design().tasks_needed(0.1) > design(5).tasks_needed(0.2) > design().tasks_needed(0.2)
    assert design().smallest_gain(design().tasks_needed(0.2)) == 0.2
    assert design(objective="cost").smallest_gain(20) is None


def test_an_attempt_on_a_stored_baseline_gets_no_large_share():
    assert [error_share(attempt, reuses_baseline=True) for attempt in (1, 2, 3)] == [0.0025, 0.0025, error_share(3)]
