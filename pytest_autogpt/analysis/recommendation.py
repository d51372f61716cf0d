"""Which variant to use, and whether that is proven."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from pytest_autogpt.agents.registry import is_dry_run
from pytest_autogpt.analysis.error_policy import ErrorPolicy
from pytest_autogpt.analysis.measures import AMOUNTS, Figures, Measure, known_for_all, reversed_measure

_TIE_BREAKS = ("accepted", "cost")


@dataclass(frozen=True, kw_only=True)
class Lead:
    """How the chosen variant stands against one other."""

    rival: Figures
    measures: dict[str, Measure]
    """With the rival as the baseline."""
    decided_by: str | None
    """The measure that puts the chosen one first. None if they tie on all that may decide."""
    is_ruled_out: bool
    """Whether the rival was passed over, whatever its objective, for the tests that it loses."""
    errors_in_the_way: bool

    @property
    def is_proven(self) -> bool:
        return bool(
            self.decided_by and self.measures[self.decided_by].verdict == "better" and not self.errors_in_the_way
        )


@dataclass(frozen=True, kw_only=True)
class Choice:
    variant: Figures
    leads: list[Lead]
    """Against the baseline. If it is the baseline, against each of the others, the closest first."""
    runner_up: str | None
    """The second best, if it was not compared with the chosen one."""

    @property
    def is_proven(self) -> bool:
        return bool(self.leads) and all(lead.is_proven for lead in self.leads)


def objective_in_use(wanted: str, variants: Sequence[Figures]) -> str:
    """Return the objective, or `tests` if there is no task on which that is known for every variant."""
    return wanted if known_for_all(wanted, variants) or not variants else "tests"


def choose(
    variants: Sequence[Figures], measures: Mapping[str, dict[str, Measure]], objective: str, margin: float
) -> Choice:
    """Return the best on `objective` among those that keep their tests. `measures` are against the first, by name."""
    baseline = variants[0]
    candidates = [each for each in variants if not is_dry_run(each.name)] or list(variants)
    most = max(each.value("tests") or 0 for each in candidates)
    order = {name: tasks for name in (objective, *_TIE_BREAKS) if (tasks := known_for_all(name, variants))}

    def keeps_tests(each: Figures) -> bool:
        # One that solves nothing is no bargain, however little the others solve.
        rate = each.value("tests") or 0
        return rate > 0 and round(most - rate, 9) <= margin

    def merit(each: Figures, measure: str) -> float:
        return (each.value(measure, order[measure]) or 0) * (-1 if measure in AMOUNTS else 1)

    def rank(each: Figures) -> tuple[object, ...]:
        return keeps_tests(each), [merit(each, measure) for measure in order if most], each is baseline

    best, *rest = sorted(candidates, key=rank, reverse=True)

    def lead_over(rival: Figures) -> Lead:
        found = (
            measures[best.name]
            if rival is baseline
            else {name: reversed_measure(each) for name, each in measures[rival.name].items()}
        )
        first = next((name for name in order if merit(best, name) != merit(rival, name)), None)
        is_behind = first is None or merit(best, first) < merit(rival, first)
        is_ruled_out = keeps_tests(best) and not keeps_tests(rival) and is_behind
        decided_by = "tests" if is_ruled_out else None if is_behind or not most else first
        if decided_by and not keeps_tests(rival) and found[decided_by].verdict != "better" == found["tests"].verdict:
            decided_by = "tests"
        # A gain counts only while the tests hold, and a tie that rests on errors is not one to break.
        guards = {"tests": margin} if decided_by not in (None, "tests") else {}
        guards |= {"accepted": 0} if "accepted" in order and decided_by == "cost" != objective else {}
        return Lead(
            rival=rival,
            measures=found,
            decided_by=decided_by,
            is_ruled_out=is_ruled_out,
            errors_in_the_way=any(_loses_to_errors(best, rival, *guard) for guard in guards.items()),
        )

    rivals = rest if best is baseline else [baseline]
    runner_up = rest[0].name if rest and baseline not in (best, rest[0]) else None
    return Choice(variant=best, leads=list(map(lead_over, rivals)), runner_up=runner_up)


def _loses_to_errors(winner: Figures, loser: Figures, rate: str, margin: float) -> bool:
    """Return whether it falls more than `margin` behind once its errors count as failures."""
    (ours, tasks), (theirs, _) = winner.rates[rate], loser.rates[rate]
    if all(trial.scored and not ours.is_in_doubt(trial) for trial in ours.trials):
        return False
    return round(fmean(ErrorPolicy([ours, theirs]).worst_differences(ours, theirs, tasks)), 9) < -margin
