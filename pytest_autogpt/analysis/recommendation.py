"""Which variant to use, and whether that is proven. docs/comparing.md gives the rules."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from pytest_autogpt.agents.add_ons.settings import names_a_server
from pytest_autogpt.agents.registry import is_dry_run
from pytest_autogpt.analysis import power, stats
from pytest_autogpt.analysis.contest import Contest
from pytest_autogpt.analysis.matchup import Matchup
from pytest_autogpt.analysis.measures import AMOUNTS, Figures, Measure
from pytest_autogpt.core.records import Revision
from pytest_autogpt.store.identity import AGENT_FILE_KEYS

WEIGHTS = {
    "tests": {"tests": 20, "accepted": 4, "cost": 7},
    "accepted": {"accepted": 20, "cost": 9, "tests": 1},
    "cost": {"cost": 20, "accepted": 1, "tests": 9},
    "time": {"time": 20, "accepted": 1, "cost": 2, "tests": 7},
}
"""For each objective, how the measures that can decide share the error rate, in the order in which they break ties."""

Hold = Literal["", "unpaired", "behind", "open_tie", "open_ceiling", "doubt", "suspect_rival"]
"""What keeps a lead from being proven, whatever its evidence.

The two have no pair of trials, or the chosen one is behind. Or a measure that comes earlier only happens to tie, or
to be at the ceiling, or is lost once errors and suspect trials count as failures. Or the rival does as well only by its
suspect trials.
"""


@dataclass(frozen=True, kw_only=True)
class Lead:
    """How the chosen variant stands against one other, which is the baseline of `matchup`."""

    matchup: Matchup
    decided_by: str | None = None
    """The measure that puts the chosen one first. None if they tie on all that may decide."""
    ties: tuple[str, ...] = ()
    """The measures that came first, and did not tell them apart."""
    is_ruled_out: bool = False
    """Whether the rival was passed over, whatever its objective, for the tests that it loses."""
    keeps_files: bool = False
    """Whether it is chosen because the rival only drops some of its agent files, for no gain but their price."""
    proof: float = 0
    """The evidence that `decided_by` needs."""
    hold: Hold = ""
    held_on: str = ""
    """The measure that `hold` is about."""

    @property
    def rival(self) -> str:
        return self.matchup.baseline.name

    @property
    def evidence(self) -> float:
        return self.matchup.evidence(self.decided_by) if self.decided_by else 0

    @property
    def is_proven(self) -> bool:
        return bool(self.decided_by) and not self.hold and self.evidence >= self.proof


@dataclass(frozen=True, kw_only=True)
class Choice:
    variant: Figures
    leads: list[Lead]
    """Against every other variant, with the runner-up first."""

    @property
    def is_proven(self) -> bool:
        return bool(self.leads) and all(lead.is_proven for lead in self.leads)


def proofs_for(objective: str, variants: int, measures: Collection[str]) -> dict[str, float]:
    """Return the evidence that a recommendation needs on each measure that can decide it, among these `measures`.

    Any variant may be the one that is chosen, so they share the error rate. Its rivals need no shares, since it has to
    beat them all (an intersection-union test).
    """
    weights = {name: weight for name, weight in WEIGHTS[objective].items() if name in (objective, "tests", *measures)}
    total = sum(weights.values())
    return {name: max(2, variants) / stats.ALPHA * total / weight for name, weight in weights.items()}


class Referee:
    """Chooses among a contest's variants, of which at least one has a scored trial."""

    def __init__(self, contest: Contest) -> None:
        self._contest = contest
        entrants = contest.entrants
        self._candidates = [figures for figures in entrants if not is_dry_run(figures.name)] or entrants
        self._field = self._candidates if len(self._candidates) > 1 else entrants
        self._contenders = self._paired_with_newest()
        reported = [name for name in WEIGHTS[contest.objective] if contest.all_report(name)]
        self.proofs = proofs_for(contest.objective, len(self._candidates), reported)

    def choose(self) -> Choice:
        ruled_out = self._ruled_out()
        best = self._best_of(self._contenders, ruled_out)
        rest = [figures for figures in self._field if figures is not best]
        if rest:
            runner_up = self._best_of(rest, ruled_out)
            rest.sort(key=lambda figures: figures is not runner_up)
        leads = []
        for rival in rest:
            matchup = self._contest.matchup(rival, best)
            if rival.name in ruled_out and best.name not in ruled_out:
                leads.append(self._lead_over_ruled_out(matchup))
            else:
                leads.append(self._lead(matchup))
        leads.sort(key=lambda lead: lead.hold == "unpaired")
        return Choice(variant=best, leads=leads)

    def could_prove(self, left: int) -> bool:
        """Return whether any variant could be proven, if `left` more tasks all went its way."""

        def could_beat(winner: Figures, rival: Figures) -> bool:
            matchup = self._contest.matchup(rival, winner)
            return any(
                power.best_evidence(name, matchup.gains(name), left) >= proof for name, proof in self.proofs.items()
            )

        for winner in self._candidates:
            if all(could_beat(winner, rival) for rival in self._field if rival is not winner):
                return True
        return False

    def _paired_with_newest(self) -> list[Figures]:
        """Return the candidates that can be compared with the one that ran last. The rest are of older questions."""
        by_age = sorted(self._candidates, key=lambda figures: figures.outcomes.trials[-1].started, reverse=True)
        for newest in by_age:
            paired = [
                figures
                for figures in self._candidates
                if figures is newest or self._contest.matchup(newest, figures).tasks
            ]
            if len(paired) > 1:
                return paired
        return self._candidates

    def _ruled_out(self) -> set[str]:
        """Return the variants that solve nothing, or more than the margin less than the one that solves most."""
        contest = self._contest
        leader, *others = self._contenders
        for figures in others:
            if contest.matchup(leader, figures).lead_without_suspects("tests") > 0:
                leader = figures
        ruled_out = set()
        for figures in self._field:
            solves_any = any(trial.passed for trial in figures.outcomes.trials)
            if not solves_any or (figures is not leader and self._loses_tests(contest.matchup(figures, leader))):
                ruled_out.add(figures.name)
        return ruled_out

    def _loses_tests(self, matchup: Matchup) -> bool:
        return min(matchup.measure("tests").lead, matchup.lead_without_suspects("tests")) > self._contest.margin

    def _best_of(self, variants: Sequence[Figures], ruled_out: Collection[str]) -> Figures:
        """Return the one that is left when each meets the best so far. A full tie goes to the earlier."""
        paired = [figures for figures in variants if figures in self._contenders] or variants
        best, *others = [figures for figures in paired if figures.name not in ruled_out] or paired
        for figures in others:
            lead = self._lead(self._contest.matchup(best, figures))
            if lead.keeps_files or (lead.decided_by and lead.hold != "behind"):
                best = figures
        return best

    def _lead(self, matchup: Matchup) -> Lead:
        objective = self._contest.objective
        if matchup.measure(objective).missing:
            return Lead(matchup=matchup, hold="unpaired", held_on=objective)
        tests = matchup.measure("tests")
        if not (tests.variant_value or tests.baseline_value):
            # Failing cheaply is no bargain, however little the other solves.
            return Lead(matchup=matchup)
        ours, theirs = (self._contest.revisions[side.name] for side in (matchup.variant, matchup.baseline))
        ties: list[str] = []
        for name, proof in self.proofs.items():
            measure = matchup.measure(name)
            if measure.missing or (name == "tests" != objective):
                continue
            lead = Lead(matchup=matchup, decided_by=name, ties=tuple(ties), proof=proof)
            if self._rests_on_suspects(matchup.mirror, name):
                return replace(lead, hold="suspect_rival", held_on=name)
            if self._rests_on_suspects(matchup, name):
                return replace(lead, hold="behind", held_on=name)
            if self._is_tie(name, measure):
                ties.append(name)
                continue
            # What the files cost is plain to see, and what their rules are worth is not.
            cheaper, costlier = (ours, theirs) if measure.lead > 0 else (theirs, ours)
            if name == "cost" != objective and _drops_files(cheaper, of=costlier):
                break
            if measure.lead < 0:
                return replace(lead, hold="behind", held_on=name)
            return self._guarded(lead)
        return Lead(matchup=matchup, ties=tuple(ties), keeps_files=_drops_files(theirs, of=ours))

    def _lead_over_ruled_out(self, matchup: Matchup) -> Lead:
        """It is proven on the objective or on the tests, whichever is nearer to a proof."""
        if matchup.measure("tests").missing:
            return Lead(matchup=matchup, hold="unpaired", held_on="tests")
        on_tests = Lead(matchup=matchup, decided_by="tests", is_ruled_out=True, proof=self.proofs["tests"])
        objective = self._contest.objective
        if matchup.measure(objective).lead <= 0:
            return on_tests
        on_objective = self._guarded(Lead(matchup=matchup, decided_by=objective, proof=self.proofs[objective]))
        return max(on_objective, on_tests, key=lambda lead: (lead.is_proven, lead.evidence / lead.proof))

    def _rests_on_suspects(self, matchup: Matchup, name: str) -> bool:
        """Return whether the variant does at least as well on a rate only by more than a few suspect trials."""
        if name in AMOUNTS:
            return False
        seen = matchup.measure(name).lead
        honest = matchup.lead_without_suspects(name)
        return seen >= 0 >= honest and seen - honest > self._contest.margin

    def _is_tie(self, name: str, measure: Measure) -> bool:
        if measure.verdict != "inconclusive" or measure.note:
            return not measure.lead
        if measure.ceiling:
            return abs(measure.lead) <= self._contest.margin
        return not measure.lead or measure.is_narrow

    def _guarded(self, lead: Lead) -> Lead:
        """A gain counts only while the tests hold, and a tie is broken only once it is known to be one."""
        matchup = lead.matchup
        margin = self._contest.margin
        for name in dict.fromkeys(("tests", *lead.ties)):
            if name != lead.decided_by and name not in AMOUNTS and not matchup.holds(name, margin):
                return replace(lead, hold="doubt", held_on=name)
        for name in lead.ties:
            measure = matchup.measure(name)
            if measure.ceiling:
                # A variant that passes four tasks in five often passes nine of its first ten.
                may_lose_much = matchup.evidence_against_loss(name, large_loss(margin)) < 1 / stats.ALPHA
                if may_lose_much and lead.decided_by in AMOUNTS:
                    return replace(lead, hold="open_ceiling", held_on=name)
            elif measure.worst_loss > max(margin, stats.MARGIN):
                return replace(lead, hold="open_tie", held_on=name)
        return lead


def large_loss(margin: float) -> float:
    """Return the loss on a rate that is ruled out before a saving decides. The margin itself takes too many tasks."""
    return min(0.9, 2 * max(margin, stats.MARGIN))


def _drops_files(revision: Revision, *, of: Revision) -> bool:
    """Return whether a revision is another with some of its agent files taken out, and nothing put in."""
    if not AGENT_FILE_KEYS.issuperset(revision.differences(of)):
        return False
    # What an overlay brings is only being tried, and a server has no rules.
    is_only_tried = of.labels.get("overlay", "") not in ("", revision.labels.get("overlay"))
    dropped = _left_out_by(revision) - _left_out_by(of)
    if is_only_tried or (dropped and all(map(names_a_server, dropped))):
        return False
    ours = set(revision.agent_file_words)
    theirs = set(of.agent_file_words)
    modes = (revision.setup["agent_files"], of.setup["agent_files"])
    if modes == ("none", "history"):
        return ours <= theirs
    if "history" in modes and modes[0] != modes[1]:
        return False
    leaves_out_more = _left_out_by(revision) > _left_out_by(of)
    return ours < theirs or (ours == theirs and leaves_out_more)


def _left_out_by(revision: Revision) -> set[str]:
    without = revision.setup["without"]
    return set(without) if isinstance(without, list) else set()
