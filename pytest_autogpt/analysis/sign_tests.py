"""Exact tests of paired trials, for a comparison that is looked at only once.

If two sides are alike, each task's difference is as likely to have either sign. The tests assume nothing else.
"""

from collections.abc import Sequence
from functools import cache


def sign_test(gains: Sequence[float]) -> float:
    """Return the chance of at least so many wins among the tasks that are no ties."""
    wins = sum(gain > 0 for gain in gains)
    losses = sum(gain < 0 for gain in gains)
    return _chance_of_at_least(wins, (1,) * (wins + losses))


def signed_rank_test(gains: Sequence[float]) -> float:
    """Return the same for Wilcoxon's test, in which each task weighs as the rank of its difference's size."""
    ranked = sorted((gain for gain in gains if gain), key=abs)
    ranks_won = sum(rank for rank, gain in enumerate(ranked, 1) if gain > 0)
    return _chance_of_at_least(ranks_won, tuple(range(1, len(ranked) + 1)))


def _chance_of_at_least(total: int, weights: tuple[int, ...]) -> float:
    return sum(_distribution(weights)[total:])


@cache
def _distribution(weights: tuple[int, ...]) -> list[float]:
    """Return the chance of each total, if a fair coin decides which weights are counted."""
    chances = [1.0]
    for weight in weights:
        padding = [0.0] * weight
        chances = [
            (left_out + counted) / 2 for left_out, counted in zip(chances + padding, padding + chances, strict=True)
        ]
    return chances
