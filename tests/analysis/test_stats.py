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


def test_pass_at_k():
    assert stats.pass_at_k(6, 2, 3) == pytest.approx(scipy.hypergeom.sf(0, 6, 2, 3))
