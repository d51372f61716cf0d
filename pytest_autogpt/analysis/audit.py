"""Each part's effect in an audit, where every pair of trials has it on one side and lacks it on the other."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

from pytest_autogpt.analysis import evidence
from pytest_autogpt.analysis.contest import Contest
from pytest_autogpt.analysis.matchup import Matchup
from pytest_autogpt.analysis.measures import AMOUNTS, Figures, Measure
from pytest_autogpt.analysis.outcomes import Outcomes
from pytest_autogpt.core.records import Trial

Finding = Literal["helps", "may help", "no gain seen", "harms"]

LOOKS_HELPFUL = 2
"""The evidence from which a part is worth keeping. Two wins and no loss give a little more."""


@dataclass(frozen=True)
class Effect:
    measures: dict[str, Measure]
    finding: Finding
    shown_by: str | None = None
    """The measure that the finding rests on."""
    is_kept: bool = True
    """Only proven harm to the patches supports a cut. Otherwise, its rules may be ones that nothing measures."""


def proof_for(parts: int) -> float:
    """Return the evidence that a finding needs. The parts share the error rate."""
    return evidence.PROOF * parts


def measure_parts(parts: Collection[str], halves: Contest) -> dict[str, Effect]:
    """Compare the trials that had each part with those that lacked it."""
    paired = halves.matchup(*halves.figures)
    trials: list[tuple[Trial, set[str]]] = []
    for half in (paired.baseline, paired.variant):
        trials += [(trial, set(trial.parts)) for trial in half.outcomes.trials if trial.task not in paired.left_out]
    effects = {}
    for part in parts:
        lacking = Outcomes("the half without it", (trial for trial, had in trials if part not in had))
        having = Outcomes("the half with it", (trial for trial, had in trials if part in had))
        matchup = Matchup.of(Figures(lacking, halves.scope), Figures(having, halves.scope))
        effects[part] = _effect(matchup, halves.objective, halves.margin, proof_for(len(parts)))
    return effects


def _effect(matchup: Matchup, objective: str, margin: float, proof: float) -> Effect:
    measures = matchup.measures()
    known = [name for name, measure in measures.items() if not measure.missing]
    gains = _evidence_of_gains(matchup, known, margin)
    harms = _evidence_of_gains(matchup.mirror, [name for name in ("tests", objective) if name in known], margin)
    proven = [name for name in (objective, *known) if gains.get(name, 0) >= proof]
    likely = [name for name in (objective, *known) if gains.get(name, 0) >= LOOKS_HELPFUL]
    for name, weight in harms.items():
        # Either of two measures can show harm, so each has half of the part's share.
        if weight >= proof * len(harms):
            return Effect(measures, "harms", name, is_kept=bool(likely) or name in AMOUNTS)
    if proven:
        return Effect(measures, "helps", proven[0])
    if likely:
        return Effect(measures, "may help", likely[0])
    # With tests lost, no gain is proven. But a rule was followed more often, and another part may have lost them.
    for name in (objective, *known):
        if name in known and name not in AMOUNTS and matchup.evidence(name) >= LOOKS_HELPFUL:
            return Effect(measures, "may help", name)
    return Effect(measures, "no gain seen")


def _evidence_of_gains(matchup: Matchup, names: Collection[str], margin: float) -> dict[str, float]:
    """As in a recommendation, a gain on anything but the tests counts only while they hold."""
    keeps_tests = bool(matchup.measure("tests").variant_value) and matchup.holds("tests", margin)
    weights: dict[str, float] = dict.fromkeys(names, 0)
    for name in names:
        if keeps_tests or name == "tests":
            weights[name] = matchup.evidence(name)
    return weights
