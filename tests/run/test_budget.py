import pytest

from pytest_autogpt import AgentRun
from pytest_autogpt.run.budget import Budget

PRICED = AgentRun(cost_usd=1)
COSTLY = AgentRun(cost_usd=3)
UNPRICED = AgentRun()
TIMED_OUT = AgentRun(timed_out=True)
DOWN = AgentRun(unavailable="503")


def started(budget, runs):
    """Return how many of `runs` the budget lets start, one after another."""
    for number, run in enumerate(runs):
        if not budget.admit():
            return number
        budget.report(run)
        budget.settle()
    return len(runs)


@pytest.mark.parametrize(
    ("runs", "allowed", "charged"),
    [
        ([PRICED] * 9, 7, 7),
        ([PRICED] + [UNPRICED] * 9, 7, 7),
        ([PRICED] + [None] * 9, 7, 7),
        ([PRICED, COSTLY] + [TIMED_OUT] * 9, 3, 7),
        ([PRICED, DOWN, DOWN] * 3, 9, 3),
    ],
    ids=["priced", "unpriced", "unreadable", "timeouts count as the costliest", "outages are free"],
)
def test_what_counts_against_the_cap(runs, allowed, charged):
    budget = Budget(7)
    assert started(budget, runs) == allowed
    assert budget.charged == charged


@pytest.mark.parametrize(
    ("cap", "run", "allowed"),
    [
        (7, UNPRICED, 1),
        (7, TIMED_OUT, 1),
        (7, None, 1),
        (None, None, 1),
        (None, UNPRICED, 9),
        (0, None, 9),
        (0, DOWN, 3),
    ],
)
def test_with_no_cost_to_go_by(cap, run, allowed):
    assert started(Budget(cap), [run] * 9) == allowed


def test_stored_costs_stand_in_for_timeouts():
    budget = Budget(7)
    budget.expected = 2
    assert started(budget, [TIMED_OUT] * 9) == 4
    assert budget.spent == 0


def test_reading_what_an_earlier_run_paid_for_is_free():
    budget = Budget(7)
    budget.report(COSTLY)
    budget.settle()
    assert budget.left == 7


def test_a_learner_is_charged_and_says_nothing_of_what_a_trial_costs():
    budget = Budget(7)
    budget.charge_other(COSTLY)
    assert started(budget, [PRICED] + [UNPRICED] * 9) == 4
