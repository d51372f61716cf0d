import random
from statistics import fmean

import pytest
from scipy import stats as scipy

from pytest_autogpt.analysis import stats


@pytest.mark.parametrize("df", [1, 2, 3, 4, 11, 60, 999])
@pytest.mark.parametrize("alpha", [0.05, 0.05 / 7])
def test_t_quantile(alpha, df):
    assert stats.t_quantile(alpha, df) == pytest.approx(scipy.t.ppf(1 - alpha / 2, df))


@pytest.mark.parametrize(("solved", "tasks"), [(0, 1), (0, 10), (1, 10), (7, 24), (10, 10), (150, 200)])
def test_rate_interval(solved, tasks):
    expected = scipy.binomtest(solved, tasks).proportion_ci(method="wilsoncc")
    assert stats.rate_interval(solved, tasks) == pytest.approx(tuple(expected))


def test_paired_interval_is_a_widened_t_interval_of_the_padded_differences():
    differences = [1, 1, 0, 0, 0, 1, -1, 0, 1, 0]
    low, high = scipy.ttest_1samp([*differences, 1, -1], 0).confidence_interval(0.99)
    assert stats.paired_interval(differences, 0.01) == pytest.approx((low - 0.75 / 12, high + 0.75 / 12))


@pytest.mark.parametrize("tasks", [2, 5, 10, 24, 60])
@pytest.mark.parametrize("disagreement", [0.1, 0.3, 0.6, 1])
def test_exact_chance_of_a_false_verdict_is_under_five_percent(tasks, disagreement):
    chance = 0
    for split in range(1, tasks + 1):
        proven = (
            wins
            for wins in range(split + 1)
            if stats.paired_interval([1] * wins + [-1] * (split - wins) + [0] * (tasks - split))[0] > 0
        )
        fewest = next(proven, split + 1)
        chance += scipy.binom.pmf(split, tasks, disagreement) * 2 * scipy.binom.sf(fewest - 1, split, 0.5)
    assert chance <= 0.05


def test_pass_at_k():
    assert stats.pass_at_k(6, 2, 3) == pytest.approx(scipy.hypergeom.sf(0, 6, 2, 3))


def test_smallest_effect_is_detected_about_four_times_in_five():
    effect, rng = stats.smallest_effect(60, 1), random.Random(0)
    split = stats.USUAL_NOISE + effect**2
    weights = [(split + effect) / 2, (split - effect) / 2, 1 - split]
    power = fmean(stats.paired_interval(rng.choices([1, -1, 0], weights, k=60))[0] > 0 for _ in range(1000))
    assert 0.72 < power < 0.88
    assert 55 <= stats.tasks_needed(effect, stats.USUAL_NOISE, 1) <= 65
    assert stats.smallest_effect(5, 1) is None
