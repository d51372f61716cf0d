"""When a comparison has bought enough."""

from pytest_autogpt.analysis import power
from pytest_autogpt.analysis.contest import Contest
from pytest_autogpt.analysis.matchup import Matchup
from pytest_autogpt.analysis.measures import AMOUNTS
from pytest_autogpt.analysis.recommendation import Lead, Referee, large_loss
from pytest_autogpt.analysis.selection import Selection, select_revisions
from pytest_autogpt.core.config import Config
from pytest_autogpt.run.stopping import Look, Stop

GUARD = 3
"""The evidence against losing twice the margin that it takes to stop on a saving. More would cost many more tasks."""
FEWEST_SEEN = 5
"""It does not give up on fewer tasks, so that there are figures to show."""
UNLIKE_TASKS = 3
"""After this many tasks on which the variants chose different models, the rest would be left out too."""


def look_at(look: Look) -> Stop:
    selection = select_revisions(look.store, look.aliases, look.revisions, look.tasks)
    return why_stop(selection, look.config, look.left)


def why_stop(selection: Selection, config: Config, left: int) -> Stop:
    """Return why a comparison that has these trials should not buy `left` more tasks, or "" if it should."""
    contest = Contest(selection, config)
    if len(contest.entrants) < len(contest.figures):
        return ""
    baseline, *others = contest.figures
    if any(_has_own_model(contest.matchup(baseline, other)) for other in others):
        return "unlike"
    referee = Referee(contest)
    # This test is much quicker than a choice, and at most looks it fails.
    if referee.could_prove(0):
        choice = referee.choose()
        if choice.is_proven and all(_is_safe_to_stop(lead, contest) for lead in choice.leads):
            return "proven"
    # Whoever asks for too few tasks to prove anything was told so, and wants to see their figures.
    fewest = min(power.fewest_tasks(name, proof) for name, proof in referee.proofs.items())
    seen = len(selection.compared)
    if seen >= FEWEST_SEEN and seen + left >= fewest and not referee.could_prove(left):
        return "futile"
    return ""


def _has_own_model(matchup: Matchup) -> bool:
    causes = [unlike.cause for unlike in matchup.left_out.values()]
    return not matchup.tasks and causes.count("own_model") >= UNLIKE_TASKS


def _is_safe_to_stop(lead: Lead, contest: Contest) -> bool:
    """A large saving is proven on a handful of tasks, before a loss in quality has had time to show."""
    if lead.decided_by not in AMOUNTS:
        return True
    return lead.matchup.evidence_against_loss("tests", large_loss(contest.margin)) >= GUARD
