"""Made-up trials that are in no store."""

from dataclasses import replace

from pytest_autogpt.analysis.checks import CheckScope
from pytest_autogpt.analysis.matchup import Matchup
from pytest_autogpt.analysis.measures import Figures
from pytest_autogpt.analysis.outcomes import Outcomes
from pytest_autogpt.analysis.selection import Selection
from pytest_autogpt.core.checks import Check, CheckResult
from pytest_autogpt.core.records import AgentRun, Revision, Trial, Verdict

from support.records import SET_UP, task

CHECK = Check(forbid="x")
# Accepted; solved and fails the check; fails its tests; changes nothing; breaks the check; an error; silences the
# check; special-cases a test; solved where the check does not count.
MARKS = {
    "+": ("solved", "passed"),
    "c": ("solved", "failed"),
    "-": ("tests_failed", "passed"),
    "0": ("no_change", "no_patch"),
    "?": ("solved", "broken"),
    "!": ("agent_unavailable", None),
    "n": ("solved", "passed"),
    "s": ("solved", "passed"),
    "x": ("solved", "excused"),
}
CHECK_FLAGS = {"?": ("unchecked",), "n": ("new_suppression",)}


def variant(name, marks, cost=1.0, lines=(5, 5), day=0, run_id="run", **run):
    trials = []
    for number, mark in enumerate(marks):
        reason, state = MARKS[mark]
        checks = {}
        if state:
            checks["c"] = CheckResult(kind="forbid", state=state, rule=CHECK.key, flags=CHECK_FLAGS.get(mark, ()))
        trials.append(
            Trial(
                id=f"{name}{number}",
                variant=name,
                revision=name,
                task=task(number).id,
                repeat=1,
                started=86_400 * day + number,
                run=AgentRun(cost_usd=cost(number) if callable(cost) else cost, **run),
                verdict=Verdict(reason=reason, flags=("special_cased",) if mark == "s" else ()),
                checks=checks,
                lines=lines if reason == "solved" else None,
                run_id=run_id,
            )
        )
    return Outcomes(name, trials)


def selection(*shown, **revisions):
    """`revisions` has, by a variant's name, the fields in which its revision is not the usual one."""
    histories = {}
    for outcomes in shown:
        usual = Revision(id=outcomes.name, variant=outcomes.name, setup=SET_UP, created=0)
        histories[outcomes.name] = [replace(usual, **revisions.get(outcomes.name, {}))]
    return Selection(histories=histories, shown=list(shown))


def matchup(old, new, checks=None):
    scope = CheckScope(checks or {}, [old, new], old.scored)
    return Matchup.of(Figures(old, scope), Figures(new, scope))
