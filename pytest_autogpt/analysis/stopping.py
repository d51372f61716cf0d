"""When a comparison has bought enough."""

from pytest_autogpt.analysis import power
from pytest_autogpt.analysis.contest import Contest
from pytest_autogpt.analysis.recommendation import Referee
from pytest_autogpt.analysis.selection import Selection, select_revisions
from pytest_autogpt.core.config import Config
from pytest_autogpt.run.stopping import Look, Stop


def look_at(look: Look) -> Stop:
    selection = select_revisions(look.store, look.aliases, look.revisions, look.tasks)
    return why_stop(selection, look.config, look.left)


def why_stop(selection: Selection, config: Config, left: int) -> Stop:
    """Return why a comparison that has these trials should not buy `left` more tasks, or "" if it should."""
    contest = Contest(selection, config)
    if len(contest.entrants) < len(contest.figures):
        return ""
    referee = Referee(contest)
    # The first test is much the quicker, and at most looks it fails.
    if referee.could_prove(0) and referee.choose().is_proven:
        return "proven"
    # Whoever asks for too few tasks to prove anything was told so, and wants to see their figures.
    fewest = min(power.fewest_tasks(name, proof) for name, proof in referee.proofs.items())
    if len(selection.compared) + left >= fewest and not referee.could_prove(left):
        return "futile"
    return ""
