"""Each part's effect in an audit, where every pair of trials has it on one side and lacks it on the other."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal

from pytest_autogpt.analysis.checks import CheckScope
from pytest_autogpt.analysis.measures import Figures, Measure, compare_measures
from pytest_autogpt.analysis.outcomes import Outcomes
from pytest_autogpt.core.records import PARTS, Trial

Finding = Literal["helps", "may help", "no gain seen", "harms"]


def parts_in(trial: Trial) -> list[str]:
    return list(filter(None, trial.inputs.get(PARTS, "").split("\n")))


@dataclass(frozen=True)
class Effect:
    measures: dict[str, Measure]
    finding: Finding


def measure_parts(
    parts: Collection[str], halves: Sequence[Outcomes], scope: CheckScope, objective: str
) -> dict[str, Effect]:
    """Compare the trials that had each part with those that lacked it. All the parts share the error rates."""
    trials = [(trial, set(parts_in(trial))) for half in halves for trial in half.trials]

    def measure(part: str) -> Effect:
        lacking = Outcomes("the half without it", (trial for trial, had in trials if part not in had))
        having = Outcomes("the half with it", (trial for trial, had in trials if part in had))
        tasks = sorted(lacking.scored.keys() & having.scored.keys())
        sides = Figures(lacking, scope, tasks), Figures(having, scope, tasks)
        measures = compare_measures(*sides, objective, len(parts))
        if "worse" in (measures[objective].verdict, measures["tests"].verdict):
            return Effect(measures, "harms")
        if any(each.verdict == "better" for each in measures.values()):
            return Effect(measures, "helps")
        # This proves nothing, but it is reason enough not to cut the part.
        alone = compare_measures(*sides, objective)[objective]
        return Effect(measures, "may help" if alone.verdict == "better" else "no gain seen")

    return {part: measure(part) for part in parts}
