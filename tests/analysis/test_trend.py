"""The verdict on one point of a trend."""

import random
from dataclasses import replace

import pytest
from scipy import stats

from pytest_autogpt.analysis.outcomes import Outcomes
from pytest_autogpt.analysis.sign_tests import sign_test, signed_rank_test
from pytest_autogpt.analysis.trend import step_between

from support.outcomes import CHECK, variant


@pytest.mark.parametrize("seed", range(5))
def test_sign_tests_agree_with_scipy(seed):
    rng = random.Random(seed)
    gains = [rng.gauss(0.3, 1) for _ in range(30)]
    wins = sum(gain > 0 for gain in gains)
    assert sign_test([*gains, 0]) == pytest.approx(stats.binomtest(wins, 30, alternative="greater").pvalue)
    assert signed_rank_test([*gains, 0]) == pytest.approx(stats.wilcoxon(gains, alternative="greater").pvalue)


@pytest.mark.parametrize(
    ("old", "new", "cost", "verdict"),
    [
        ("+" * 20, "-" * 10 + "+" * 10, 1, "worse"),
        ("+" * 20, "-" * 9 + "+" * 11, 1, "inconclusive"),
        ("+" * 20, "c" * 20, 1, "worse"),
        ("+" * 20, "+" * 20, 1.5, "worse"),
        ("+" * 20, "+" * 20, 1.02, "inconclusive"),
        ("+" * 20, "+" * 20, 0.5, "cheaper"),
        ("+" * 20, "0" * 20, 0.1, "worse"),
        ("-" * 20, "+" * 20, 1, "better"),
        ("-" * 20, "s" * 20, 1, "inconclusive"),
        ("+" * 20, "!" * 15 + "+" * 5, 1, "inconclusive"),
    ],
)
def test_verdicts(old, new, cost, verdict):
    assert step_between(variant("old", old), variant("new", new, cost=cost), {"c": CHECK}).verdict == verdict


def test_trials_that_were_given_something_else_are_no_pair():
    def given(outcomes, **inputs):
        return Outcomes(outcomes.name, [replace(trial, inputs=inputs) for trial in outcomes.trials])

    old = given(variant("old", "+" * 20), agent="1", prompt="short")
    assert step_between(old, given(variant("new", "-" * 20), agent="2", prompt="short"), {}).verdict == "worse"
    step = step_between(old, given(variant("new", "-" * 20), agent="2", prompt="long"), {})
    assert step.verdict is None
    assert step.left_out == {"the prompt": 20}
    assert step_between(variant("old", "+" * 20), variant("new", "-" * 20, seal="Landlock"), {}).verdict is None
