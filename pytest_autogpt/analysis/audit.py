"""Each part's effect in an audit, where every pair of trials has it on one side and lacks it on the other."""

from collections.abc import Collection, Sequence

from pytest_autogpt.analysis.checks import CheckScope
from pytest_autogpt.analysis.measures import Figures, Measure, compare_measures
from pytest_autogpt.analysis.outcomes import Outcomes
from pytest_autogpt.core.records import PARTS, Trial


def parts_in(trial: Trial) -> list[str]:
    return list(filter(None, trial.inputs.get(PARTS, "").split("\n")))


def measure_parts(
    parts: Collection[str], halves: Sequence[Outcomes], scope: CheckScope, objective: str
) -> dict[str, dict[str, Measure]]:
    """Compare the trials that had each part with those that lacked it. All the parts share the error rates."""
    trials = [(trial, set(parts_in(trial))) for half in halves for trial in half.trials]

    def measure(part: str) -> dict[str, Measure]:
        lacking = Outcomes("the half without it", (trial for trial, had in trials if part not in had))
        having = Outcomes("the half with it", (trial for trial, had in trials if part in had))
        tasks = sorted(lacking.scored.keys() & having.scored.keys())
        return compare_measures(Figures(lacking, scope, tasks), Figures(having, scope, tasks), objective, len(parts))

    return {part: measure(part) for part in parts}


def earns_its_tokens(measures: dict[str, Measure], objective: str) -> bool:
    """Return whether a part is proven to help on something, and not to do harm where it counts most."""
    verdicts = {name: each.verdict for name, each in measures.items()}
    return "better" in verdicts.values() and "worse" not in (verdicts[objective], verdicts["tests"])
