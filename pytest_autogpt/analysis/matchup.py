"""One variant against another: the one place where a measure gets its verdict."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property
from statistics import fmean

from pytest_autogpt.analysis import evidence, power, stats
from pytest_autogpt.analysis.error_policy import ErrorPolicy
from pytest_autogpt.analysis.measures import AMOUNTS, CHECK, WIDEST_RATIO, Figures, Measure, MeasureVerdict, Rate, Ratio
from pytest_autogpt.analysis.pairing import pair_up
from pytest_autogpt.core.likeness import Likeness, Unlike
from pytest_autogpt.core.records import Trial
from pytest_autogpt.core.text import count

CEILING = 0.9
"""The rate from which a variant passes nearly everything."""
FEWEST_FOR_CEILING = 3
FEWEST_FOR_NOISE = 20
"""From this many tasks on, their own variance says more than the usual one."""

_WIDEST_LOG = math.log(WIDEST_RATIO)


class Matchup:
    """`variant` against `baseline`, on the tasks where their trials are a pair. Its `mirror` is the reverse."""

    mirror: "Matchup"

    def __init__(self, baseline: Figures, variant: Figures, tasks: list[str], left_out: dict[str, Unlike]) -> None:
        self.baseline = baseline
        self.variant = variant
        self.tasks = tasks
        self.left_out = left_out
        self._measures: dict[str, Measure] = {}
        self._gains: dict[str, list[float]] = {}
        self._seen_gains: dict[str, list[float]] = {}
        self._evidence: dict[str, float] = {}
        self._known: dict[str, list[str]] = {}

    @classmethod
    def of(cls, baseline: Figures, variant: Figures, likeness: Likeness | None = None) -> "Matchup":
        pairing = pair_up(baseline.outcomes, variant.outcomes, likeness)
        if pairing.one is not baseline.outcomes:
            baseline = Figures(pairing.one, baseline.scope)
            variant = Figures(pairing.other, variant.scope)
        return cls._with_mirror(baseline, variant, pairing.tasks, pairing.left_out)

    @classmethod
    def _with_mirror(cls, one: Figures, other: Figures, tasks: list[str], left_out: dict[str, Unlike]) -> "Matchup":
        matchup = cls(one, other, tasks, left_out)
        matchup.mirror = cls(other, one, tasks, left_out)
        matchup.mirror.mirror = matchup
        return matchup

    def only_on(self, tasks: Collection[str]) -> "Matchup":
        return self._with_mirror(self.baseline, self.variant, [task for task in self.tasks if task in tasks], {})

    def measures(self) -> dict[str, Measure]:
        return {name: self.measure(name) for name in (*self.baseline.rate_names, *AMOUNTS)}

    def measure(self, name: str) -> Measure:
        if name not in self._measures:
            self._measures[name] = self._measure(name)
        return self._measures[name]

    def gains(self, name: str) -> list[float]:
        """Return the variant's gain on each task, by the error policy: in a rate, or as a log ratio."""
        if name not in self._gains:
            tasks = self.tasks_of(name)
            if name in AMOUNTS and not any(self.baseline.amounts(name).waste.values()):
                self._gains[name] = self.seen_gains(name)
            elif name in AMOUNTS:
                # The baseline's errors may have been an outage's fault, so only the variant is charged for its own.
                self._gains[name] = self._savings(name, tasks, with_baselines_waste=False)
            else:
                ours = self.variant.rate(name)
                self._gains[name] = self._policy.worst_differences(ours, self.baseline.rate(name), tasks)
        return self._gains[name]

    def evidence(self, name: str) -> float:
        """Return the evidence that the variant is the better one, once all else that could explain it is taken out."""
        if name not in self._evidence:
            self._evidence[name] = self._evidence_of(name)
        return self._evidence[name]

    def _evidence_of(self, name: str) -> float:
        if name not in AMOUNTS:
            return evidence.of_rate(self.gains(name))
        if not self.tasks_of(name) or self._doubt_about_total(name):
            return 0
        return min(evidence.of_ratio(self.gains(name)), evidence.of_ratio(self.seen_gains(name)))

    def evidence_by_task(self, name: str) -> list[float]:
        """Return the evidence as it stood after each task."""
        gains = self.gains(name)
        of_gains = evidence.of_ratio if name in AMOUNTS else evidence.of_rate
        return [*(of_gains(gains[:size]) for size in range(1, len(gains))), self.evidence(name)]

    def holds(self, rate: str, margin: float) -> bool:
        """Return whether the variant is within `margin` on a rate, with its errors and suspect trials as failures."""
        gains = self.gains(rate)
        return bool(gains) and round(fmean(gains), 9) >= -margin

    def evidence_against_loss(self, rate: str, loss: float) -> float:
        return evidence.of_rate(self.gains(rate), -loss)

    def lead_without_suspects(self, rate: str) -> float:
        """Return the variant's lead on a rate when both sides' suspect trials count as failures."""
        leads = self.gains_without_suspects(rate)
        return round(fmean(leads), 9) if leads else 0

    def gains_without_suspects(self, rate: str) -> list[float]:
        ours = self.variant.rate(rate).honest_rates
        theirs = self.baseline.rate(rate).honest_rates
        return [ours[task] - theirs[task] for task in self.tasks_of(rate)]

    def doubt(self, name: str) -> str:
        """Name the variant's errors or suspect trials, with the remedy, if they lower its gains on a rate."""
        if name in AMOUNTS or self.gains(name) == self.seen_gains(name):
            return ""
        return self._policy.describe(self.variant.rate(name))

    def tasks_needed(self, name: str, proof: float) -> int:
        """Return how many tasks in all would prove the leader's gain so far, or `MARGIN` if that is larger."""
        gains = max(self.gains(name), self.mirror.gains(name), key=fmean)
        effect = fmean(gains)
        if name in AMOUNTS:
            effect = 1 - math.exp(-effect)
        noise = power.usual_noise(name, self.repeats)
        if len(gains) >= FEWEST_FOR_NOISE:
            noise = max(stats.variance(gains), noise / 4)
        return max(power.tasks_needed(name, max(effect, stats.MARGIN), noise, proof), len(gains) + 1)

    @cached_property
    def repeats(self) -> int:
        sides = (self.baseline.outcomes, self.variant.outcomes)
        return min((len(side.scored[task]) for side in sides for task in self.tasks), default=1)

    @cached_property
    def _policy(self) -> ErrorPolicy:
        return ErrorPolicy([self.baseline.outcomes, self.variant.outcomes])

    def tasks_of(self, name: str) -> list[str]:
        """Return the tasks on which a measure can be compared."""
        if name not in self._known:
            tasks = self.baseline.known(name, self.variant.known(name, self.tasks))
            if name == "time":
                tasks = [task for task in tasks if _ran_together(*self._trials_of(task))]
            elif name == "cost" and self._has_estimated_costs():
                tasks = [task for task in tasks if _are_priced_alike(*self._trials_of(task))]
            self._known[name] = self.mirror._known[name] = tasks
        return self._known[name]

    def _has_estimated_costs(self) -> bool:
        return self.baseline.outcomes.has_estimated_costs or self.variant.outcomes.has_estimated_costs

    def _trials_of(self, task: str) -> tuple[list[Trial], list[Trial]]:
        return self.baseline.outcomes.scored[task], self.variant.outcomes.scored[task]

    def seen_gains(self, name: str) -> list[float]:
        """Return the variant's gain on each task, as it was seen."""
        if name not in self._seen_gains:
            tasks = self.tasks_of(name)
            if name in AMOUNTS:
                gains = self._savings(name, tasks, with_baselines_waste=True)
            else:
                ours = self.variant.rate(name)
                theirs = self.baseline.rate(name)
                gains = [ours.rate(task) - theirs.rate(task) for task in tasks]
            self._seen_gains[name] = gains
            self.mirror._seen_gains[name] = [-gain for gain in gains]
        return self._seen_gains[name]

    def _savings(self, name: str, tasks: Sequence[str], *, with_baselines_waste: bool) -> list[float]:
        ours = self.variant.amounts(name)
        theirs = self.baseline.amounts(name)
        savings = []
        for task in tasks:
            floor = max(ours.largest[task], theirs.largest[task]) / WIDEST_RATIO or 1e-9
            old = theirs.log(task, floor, with_waste=with_baselines_waste)
            savings.append(old - ours.log(task, floor, with_waste=True))
        return savings

    def _measure(self, name: str) -> Measure:
        tasks = self.tasks_of(name)
        if not tasks:
            kind = Ratio if name in AMOUNTS else Rate
            return kind(missing=True, note=self._why_missing(name))
        seen = self.seen_gains(name)
        old = self.baseline.value(name, tasks) or 0
        new = self.variant.value(name, tasks) or 0
        verdict = self._verdict(name)
        measure = replace(
            _estimate(name, seen),
            verdict=verdict,
            confidence=1 - stats.ALPHA,
            tasks=len(tasks),
            wins=sum(gain > 1e-9 for gain in seen),
            losses=sum(gain < -1e-9 for gain in seen),
            baseline_value=old,
            variant_value=new,
        )
        if verdict != "inconclusive":
            return measure
        if note := self._obstacle(name) or self.mirror._obstacle(name):
            return replace(measure, note=note)
        if name not in AMOUNTS and min(old, new) >= CEILING and len(tasks) >= FEWEST_FOR_CEILING:
            return replace(measure, ceiling=True)
        return replace(measure, tasks_needed=self.tasks_needed(name, evidence.PROOF))

    def _verdict(self, name: str) -> MeasureVerdict:
        if self.evidence(name) >= evidence.PROOF:
            return "better"
        if self.mirror.evidence(name) >= evidence.PROOF:
            return "worse"
        return "inconclusive"

    def _obstacle(self, name: str) -> str:
        """Say what withholds a verdict for the variant that its figures alone would give, if anything does."""
        if name not in AMOUNTS:
            if evidence.of_rate(self.seen_gains(name)) >= evidence.PROOF:
                return f"The lead does not survive counting as failures {self.doubt(name)}"
        elif evidence.of_ratio(self.seen_gains(name)) >= evidence.PROOF:
            return self._doubt_about_total(name) or f"The lead rests on what {self.baseline.name}'s errors cost."
        return ""

    def _doubt_about_total(self, name: str) -> str:
        ours = self.variant.amounts(name)
        tasks = self.tasks_of(name)
        if unknown := ours.unknown.intersection(self.tasks):
            where = count(len(unknown), "task")
            return f"It is unknown for {self.variant.name} on {where}, where it may be the highest."
        if ours.mean(tasks) >= self.baseline.amounts(name).mean(tasks):
            return f"It is lower for {self.variant.name} on a typical task, but not in total."
        return ""

    def _why_missing(self, name: str) -> str:
        sides = (self.baseline, self.variant)
        if not self.tasks:
            return "They have no task in common on which their trials are a pair."
        if name == "accepted":
            return "The checks have not been applied to the stored patches."
        if name.startswith(CHECK):
            return "It counts on no task for which both have a patch."
        silent = [side.name for side in sides if side.amounts(name).unknown]
        if name == "patch_size":
            return "`autogpt bench regrade` measures older patches." if silent else "No task was solved by both."
        if silent:
            return f"Not reported for {' or '.join(silent)}."
        if name == "time":
            return "Times are compared only within one run, such as that of `autogpt compare`."
        return "They were estimated at different prices. Run `autogpt bench regrade`, which is free."


def _estimate(name: str, gains: Sequence[float]) -> Measure:
    if name not in AMOUNTS:
        return Rate(difference=round(fmean(gains), 9) or 0.0, interval=evidence.rate_interval(gains))
    least, most = evidence.ratio_interval(gains)
    interval = (math.exp(-min(most, _WIDEST_LOG)), math.exp(-max(least, -_WIDEST_LOG)))
    return Ratio(ratio=round(math.exp(-fmean(gains)), 9), interval=interval)


def _ran_together(ours: Sequence[Trial], theirs: Sequence[Trial]) -> bool:
    """How long an agent takes depends on the hour's load, and on how many others run beside it."""
    runs = sorted(trial.run_id for trial in ours)
    return all(runs) and runs == sorted(trial.run_id for trial in theirs)


def _are_priced_alike(ours: Sequence[Trial], theirs: Sequence[Trial]) -> bool:
    keys = {trial.run.estimate.key for trial in (*ours, *theirs) if trial.run and trial.run.estimate}
    return len(keys) <= 1
