import itertools
import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from pytest_autogpt import AgentRun
from pytest_autogpt.run.even_budget import EvenBudget
from pytest_autogpt.run.plan import SlotKey


def run(cap, costs, *, workers=1, known=False, stored=(), seed=0):
    """Return the budget, and how many trials of each arm it let start. The arm "down" is unavailable."""
    if known:
        expected_costs = dict(costs)
    else:
        expected_costs = dict.fromkeys(costs)
    budget = EvenBudget(cap, {arm: arm for arm in costs}, expected_costs)
    slots = [SlotKey(arm, str(task), 1) for task, arm in itertools.product(range(12), costs)]
    slots = [slot for slot in slots if slot not in stored]
    budget.expect(slots)
    chance = random.Random(seed)
    started = []

    def let_others_go_first():
        if workers > 1:
            time.sleep(chance.random() / 500)

    def trial(slot):
        let_others_go_first()
        if budget.refuses(slot) or not budget.admit(slot):
            budget.note_finished(slot)
            return
        let_others_go_first()
        unavailable = "503" if slot.revision == "down" else None
        budget.report(AgentRun(cost_usd=costs[slot.revision], unavailable=unavailable))
        budget.settle()
        started.append(slot.revision)

    def work(number):
        # As xdist does, each worker is dealt its slots beforehand.
        for slot in slots[number::workers]:
            trial(slot)

    with ThreadPoolExecutor(workers) as pool:
        list(pool.map(work, range(workers)))
    return budget, Counter(started)


@pytest.mark.parametrize(("cap", "per_arm"), [(6, 3), (5, 2), (5.9, 2), (0, 12), (1, 1)])
def test_a_cut_leaves_the_arms_even(cap, per_arm):
    _, started = run(cap, {"a": 1, "b": 1})
    assert started == {"a": per_arm, "b": per_arm}


@pytest.mark.parametrize(("workers", "known"), list(itertools.product([2, 3, 5], [False, True])))
def test_workers_keep_them_even_and_under_the_cap_at_unequal_prices(workers, known):
    for seed in range(5):
        budget, started = run(20, {"a": 0.1, "b": 3, "c": 1}, workers=workers, known=known, seed=seed)
        assert len(set(started.values())) == 1
        assert budget.spent <= 20
        assert started["a"] >= 4


def test_a_round_that_is_half_stored_costs_only_the_rest():
    stored = [SlotKey("b", str(task), 1) for task in range(4)]
    _, started = run(5, {"a": 1, "b": 9}, known=True, stored=stored)
    assert started == {"a": 4}


def test_one_arm_that_is_down_stops_the_run():
    budget, started = run(0, {"up": 1, "down": None})
    assert started == {"up": 3, "down": 3}
    assert budget.stop_reason() == ("down was unavailable 3 times in a row. Last: 503", True)


@pytest.mark.parametrize("workers", [2, 3])
def test_no_second_round_begins_before_the_costly_arm_has_shown_its_price(workers):
    for seed in range(20):
        budget, _ = run(6, {"cheap": 0.1, "costly": 5}, workers=workers, seed=seed)
        assert budget.spent == 5.1


def test_a_priced_arm_does_not_hide_one_that_reports_no_cost():
    budget, started = run(5, {"free": 0, "silent": None})
    assert started == {"free": 1, "silent": 1}
    assert "reports no cost" in budget.stopped
