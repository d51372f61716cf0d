"""Measures and the recommendation, on made-up trials."""

import json

import msgspec
import pytest

from pytest_autogpt.analysis.outcomes import Outcomes
from pytest_autogpt.analysis.selection import Selection
from pytest_autogpt.core.checks import Check, CheckResult
from pytest_autogpt.core.config import Bench, Config
from pytest_autogpt.core.records import AgentRun, Revision, Trial, Verdict
from pytest_autogpt.reports.markdown import render_markdown
from pytest_autogpt.reports.report import build_report
from pytest_autogpt.reports.terminal import render_report
from pytest_autogpt.store.store import Store

from support.records import SET_UP, task

CHECK = Check(forbid="x")
# Accepted; solved and fails the check; fails its tests; changes nothing; breaks the check; an error.
MARKS = {
    "+": ("solved", "passed"),
    "c": ("solved", "failed"),
    "-": ("tests_failed", "passed"),
    "0": ("no_change", "no_patch"),
    "?": ("solved", "broken"),
    "!": ("agent_unavailable", None),
}


@pytest.fixture(scope="module")
def empty_store(tmp_path_factory):
    with Store(tmp_path_factory.mktemp("store")) as store:
        yield store


def variant(name, marks, cost=1.0, lines=(5, 5), **run):
    trials = []
    for number, mark in enumerate(marks):
        reason, state = MARKS[mark]
        checks = {}
        if state:
            flags = ("unchecked",) if mark == "?" else ()
            checks["c"] = CheckResult(kind="forbid", state=state, rule=CHECK.rule, flags=flags)
        trials.append(
            Trial(
                id=f"{name}{number}",
                variant=name,
                revision=name,
                task=task(number).id,
                repeat=1,
                started=number,
                run=AgentRun(cost_usd=cost(number) if callable(cost) else cost, **run),
                verdict=Verdict(reason=reason),
                checks=checks,
                lines=lines if reason == "solved" else None,
            )
        )
    return Outcomes(name, trials)


def selection(*shown):
    histories = {}
    for outcomes in shown:
        histories[outcomes.name] = [Revision(id=outcomes.name, variant=outcomes.name, setup=SET_UP, created=0)]
    scored = [set(outcomes.scored) for outcomes in shown]
    return Selection(histories=histories, shown=list(shown), common=set.intersection(*scored))


@pytest.fixture
def report(empty_store):
    def build(*shown, checks=True, **bench):
        config = Config(bench=Bench(**bench), checks={"c": CHECK} if checks else {})
        return build_report(selection(*shown), empty_store, config)

    return build


def verdicts(built):
    measures = built.comparisons[0].measures
    return {name: measure.verdict for name, measure in measures.items() if measure.verdict != "inconclusive"}


def test_convention_and_saving_are_proven_where_the_tests_tie(report):
    built = report(variant("old", "c" * 12), variant("new", "+" * 12, cost=0.5), objective="accepted")
    assert verdicts(built) == {"accepted": "better", "check:c": "better", "cost": "better"}
    assert built.comparisons[0].verdict == "inconclusive"
    assert built.recommendation.text == (
        "Use new: it is proven better than old on accepted patches (100% against 0%). It is also proven better on cost "
        "($0.50 against $1.00) and the check c (100% against 0%); it may be up to 34 points worse on tests passed."
    )


def test_answer_comes_first_in_every_form(report):
    shown = variant("old", "c" * 12), variant("new", "+" * 12)
    built = report(*shown, objective="tests")
    tasks = {task(n).id: task(n) for n in range(12)}
    assert next(render_report(built)).startswith("Use new: it ties with old on tests passed (100% against 100%), and")
    assert list(render_markdown(built, selection(*shown), tasks))[2].startswith("**Use new: ")
    assert next(iter(msgspec.to_builtins(built))) == "recommendation"
    assert "new  agent claude, the agent files of each task's day, not sealed" in render_report(built)


def test_objective_has_its_error_to_itself_and_the_rest_share_theirs(report):
    built = report(*(variant(name, "+" * 12) for name in "abc"), objective="cost")
    levels = {}
    for name, measure in built.comparisons[0].measures.items():
        levels[name] = None if measure.confidence is None else round(1 - measure.confidence, 6)
    shared = dict.fromkeys(("tests", "accepted", "check:c", "patch_size"), 0.00625)
    assert levels == {"cost": 0.025, **shared, "tokens": None, "time": None, "tool_calls": None}


def test_measure_that_is_not_reported_is_missing_and_never_zero(report):
    built = report(variant("old", "+" * 12, input_tokens=9), variant("new", "+" * 12, cost=None), objective="cost")
    tokens = built.comparisons[0].measures["tokens"]
    assert tokens.missing is True
    assert tokens.ratio is None
    assert tokens.note == "Not reported for new."
    assert built.objective == "tests"
    assert built.recommendation.variant == "old"
    assert built.recommendation.proven is False
    assert "cost, is not known" in built.recommendation.advice


@pytest.mark.parametrize(
    ("tasks", "cost", "verdict"),
    [
        (12, 0.25, "better"),
        (12, 0, "better"),
        (12, 4, "worse"),
        (1, 0.01, "inconclusive"),
        (5, 0.01, "inconclusive"),
        (12, 0.99, "inconclusive"),
        (60, lambda task: 0.5 if task else 90, "inconclusive"),
        (60, lambda task: 0.5 if task else None, "inconclusive"),
    ],
    ids=["lower", "free", "higher", "one task", "too few", "too small", "higher in total", "one unknown"],
)
def test_cost(report, tasks, cost, verdict):
    built = report(variant("old", "+" * tasks), variant("new", "+" * tasks, cost=cost), objective="cost")
    assert built.comparisons[0].measures["cost"].verdict == verdict
    assert built.recommendation.proven == (verdict != "inconclusive")
    json.dumps(msgspec.to_builtins(built), allow_nan=False)


def test_tokens_time_and_patch_size(report):
    old = variant("old", "+" * 12, duration_s=60, input_tokens=100, output_tokens=100)
    built = report(old, variant("new", "+" * 12, duration_s=30, input_tokens=500, output_tokens=100, lines=(20, 5)))
    measures = built.comparisons[0].measures
    assert verdicts(built) == {"tokens": "worse", "time": "better", "patch_size": "worse"}
    assert measures["tokens"].ratio == 3
    assert measures["time"].ratio == 0.5
    assert measures["patch_size"].ratio == 4


@pytest.mark.parametrize("idle_is_baseline", [False, True], ids=["as a rival", "as the baseline"])
@pytest.mark.parametrize(
    ("marks", "idle"), [("+" * 12, "0" * 12), ("+" * 10, "+" * 8 + "00"), ("+" + "-" * 19, "0" * 20)]
)
def test_giving_up_cheaply_is_not_recommended(report, idle_is_baseline, marks, idle):
    shown = [variant("works", marks), variant("idle", idle, cost=0.01)]
    if idle_is_baseline:
        shown.reverse()
    built = report(*shown, objective="cost")
    assert built.recommendation.variant == "works"
    assert built.recommendation.proven == (marks == "+" * 12)
    assert "ruled out" in built.recommendation.text


def test_margin_says_how_much_may_be_lost(report):
    shown = variant("old", "+" * 10), variant("new", "+" * 8 + "--", cost=0.5)
    assert report(*shown, objective="cost", margin=0.2).recommendation.variant == "new"


def test_giving_up_wins_no_check(report):
    built = report(variant("old", "c" * 12), variant("idle", "0" * 12))
    assert built.comparisons[0].measures["check:c"].missing is True
    assert built.variants[1].checks["c"].tasks == 0


@pytest.mark.parametrize(("rival", "rivals_rate"), [("c", 0), ("+", 1)])
def test_breaking_a_check_is_not_blamed_and_proves_nothing(report, rival, rivals_rate):
    built = report(variant("old", rival * 12), variant("new", "?" * 11 + "+", cost=0.5), objective="accepted")
    assert verdicts(built) == {"cost": "better"}
    assert built.recommendation.proven is False
    old, new = built.variants
    assert old.accepted_rate == rivals_rate
    assert old.checks["c"].tasks == 12
    assert new.accepted_rate == 1
    assert new.checks["c"].tasks == 1
    assert "broken on 11 tasks" in built.warnings[0]


@pytest.mark.parametrize(
    ("old", "new", "proven"),
    [("c" * 12 + "+" * 18, "+" * 12 + "!" * 18, set()), ("c" * 30, "+" * 18 + "!" * 12, {"accepted", "check:c"})],
)
def test_errors_are_set_against_the_rivals_checks_on_those_tasks(report, old, new, proven):
    assert set(verdicts(report(variant("old", old), variant("new", new)))) == proven


def test_one_unknown_cost_of_the_costlier_variant_does_not_save_it(report):
    old = variant("old", "+" * 30, cost=lambda task: 5 if task else None)
    answer = report(old, variant("new", "+" * 30), objective="cost").recommendation
    assert answer.variant == "new"
    assert answer.proven is True


def test_result_that_is_known_to_be_close_asks_for_no_more_tasks(report):
    built = report(variant("old", "+" * 30), variant("new", "+" * 30), objective="cost")
    assert built.recommendation.advice == "Any difference in cost is under 10%."


@pytest.mark.parametrize("objective", ["accepted", "cost"])
def test_nothing_is_proven_by_crashing_on_the_hard_tasks(report, objective):
    built = report(variant("old", "c" * 8 + "+" * 8), variant("new", "+" * 8 + "!" * 8, cost=0.2), objective=objective)
    assert built.recommendation.proven is False
    assert "errors" in built.recommendation.advice


def test_open_result_says_what_would_settle_it(report):
    built = report(variant("old", "++--" * 3), variant("new", "+++-" * 3, cost=2), checks=False)
    more = built.comparisons[0].measures["tests"].tasks_needed - 12
    assert built.recommendation.text.startswith("The best guess is new, but that is not proven: it leads old on tests")
    assert f"about {more} more tasks, at about ${3 * more}.00" in built.recommendation.advice
    assert "accepted" not in built.comparisons[0].measures
    assert built.variants[0].accepted_rate is None


def test_full_tie_keeps_the_baseline_and_a_ceiling_is_warned_of(report):
    built = report(variant("old", "+" * 12), variant("new", "+" * 12))
    assert built.recommendation.variant == "old"
    assert built.recommendation.proven is False
    assert "hide_tests = true for harder tasks, or another objective" in built.warnings[0]
    assert report(variant("old", "+" * 12), objective="cost").warnings == []
