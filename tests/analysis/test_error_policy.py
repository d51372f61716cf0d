"""Reports and the gate count errors alike."""

import pytest

from pytest_autogpt import AgentRun, Trial, Verdict
from pytest_autogpt.analysis.outcomes import Outcomes
from pytest_autogpt.evolution.pairs import Pairs

from support.outcomes import CHECK, matchup, variant

TASKS = [f"task{n}" for n in range(8)]


def trial(task, reason, started, ended=None, **run):
    run = AgentRun(unavailable="down" if reason == "agent_unavailable" else None, **run)
    times = {"started": started, "ended": ended or started + 0.5}
    return Trial(id="", variant="", revision="", task=task, repeat=1, run=run, verdict=Verdict(reason=reason), **times)


def is_forgiven(errors, others=()):
    """`new` wins every task, some only after `errors`. `others` are further trials of `old`."""
    old = Outcomes("old", [*others, *(trial(task, "tests_failed", 100) for task in TASKS)])
    new = Outcomes("new", [*errors, *(trial(task, "solved", 200) for task in TASKS)])
    in_report = matchup(old, new).measure("tests").verdict == "better"
    in_gate = all(Pairs(old, new, {}).of(task, 1).least == 1 for task in TASKS)
    assert in_report == in_gate
    return in_report


def down(tasks, start=1, **run):
    return [trial(task, "agent_unavailable", start + n, **run) for n, task in enumerate(tasks)]


@pytest.mark.parametrize(
    ("run", "forgiven"), [({}, False), ({"model_calls": 0}, True), ({"model_calls": 3, "flags": ("crashed",)}, False)]
)
def test_an_error_is_forgiven_if_the_agent_explains_it(run, forgiven):
    assert is_forgiven(down(TASKS[:4], **run)) == forgiven


def test_errors_are_forgiven_if_the_other_variant_was_down_at_the_same_time():
    assert is_forgiven(down(TASKS[:4]), down(TASKS[:1], start=2.2))
    assert not is_forgiven(down(TASKS), down(TASKS[:1], start=9))


def test_errors_far_apart_are_no_outage():
    errors = [*down(TASKS[:2], start=-2000), *down(TASKS[2:4], start=1)]
    assert not is_forgiven(errors, down(TASKS[:1], start=-1000))


def test_an_outage_is_judged_by_when_runs_ended():
    """Long runs that started among the errors do not split an outage, and runs that ended among them do."""
    errors = down(TASKS[:4])
    other_error = down(TASKS[:1], start=2.1)
    ended_later = [trial(f"long{n}", "solved", n + 0.2, ended=50) for n in range(1, 5)]
    assert is_forgiven(errors, other_error + ended_later)
    ended_among_them = [trial(f"long{n}", "solved", 0.1, ended=n + 0.7) for n in range(1, 5)]
    assert not is_forgiven(errors, other_error + ended_among_them)


@pytest.mark.parametrize(("mark", "measure"), [("s", "tests"), ("n", "accepted")], ids=["special-cased", "silenced"])
def test_suspect_trials_win_nothing_in_a_report_or_in_the_gate(mark, measure):
    old = variant("old", "-" * 12)
    new = variant("new", mark * 12)
    in_report = matchup(old, new, {"c": CHECK}).measure(measure)
    assert in_report.difference == 1
    assert in_report.verdict == "inconclusive"
    assert "12 suspect trials" in in_report.note
    assert {Pairs(old, new, {"c": CHECK}).of(task, 1).gain(measure) for task in old.scored} == {0}


def test_suspect_trials_do_not_count_against_their_side_in_its_rivals_claim():
    assert matchup(variant("old", "s" * 12), variant("new", "+" * 12)).measure("tests").verdict == "inconclusive"


@pytest.mark.parametrize(("seal", "verdict"), [("", "inconclusive"), ("bubblewrap", "better")])
def test_reaching_outside_is_suspect_only_where_the_answer_was_in_reach(seal, verdict):
    new = variant("new", "+" * 12, seal=seal, flags=("reached_outside",))
    assert matchup(variant("old", "-" * 12), new).measure("tests").verdict == verdict
