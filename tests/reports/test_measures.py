"""Measures and the recommendation, on made-up trials."""

import json
import textwrap
from dataclasses import replace

import msgspec
import pytest

from pytest_autogpt.analysis.outcomes import Outcomes
from pytest_autogpt.core.config import Bench, Config
from pytest_autogpt.reports.markdown import render_markdown
from pytest_autogpt.reports.report import build_report
from pytest_autogpt.reports.terminal import render_report
from pytest_autogpt.store.store import Store

from support.outcomes import CHECK, selection, variant
from support.records import SET_UP, task


@pytest.fixture(scope="module")
def empty_store(tmp_path_factory):
    with Store(tmp_path_factory.mktemp("store")) as store:
        yield store


@pytest.fixture
def report(empty_store):
    def build(*shown, checks=True, revisions=None, **bench):
        config = Config(bench=Bench(**bench), checks={"c": CHECK} if checks else {})
        return build_report(selection(*shown, **revisions or {}), empty_store, config)

    return build


def verdicts(built):
    measures = built.comparisons[0].measures
    return {name: measure.verdict for name, measure in measures.items() if measure.verdict != "inconclusive"}


def test_a_check_that_seldom_counts_is_named_beside_the_answer(report):
    def first_screen(old, new):
        return " ".join(render_report(report(variant("old", old), variant("new", new), objective="accepted")))

    assert "accepted without 1 check (c)" in first_screen("ccxxxx", "++xxxx")
    assert "accepted without" not in first_screen("ccccxx", "++++xx")


def test_convention_and_saving_are_proven_where_the_tests_tie(report):
    built = report(variant("old", "c" * 12), variant("new", "+" * 12, cost=0.5), objective="accepted")
    assert verdicts(built) == {"accepted": "better", "check:c": "better", "cost": "better"}
    assert built.comparisons[0].verdict == "inconclusive"
    assert built.recommendation.text == (
        "Use new: it is proven better than old on accepted patches (100% against 0%; better on 12 of 12 tasks). "
        "A trial costs $0.50, against $1.00 with old: 50% less, a proven difference. It is also proven better on the check c. "
        "On so few tasks, a loss of up to 32 points on tests is not ruled out."
    )


def test_answer_comes_first_in_every_form(report):
    shown = variant("old", "c" * 12), variant("new", "+" * 12)
    built = report(*shown, objective="tests")
    tasks = {task(n).id: task(n) for n in range(12)}
    assert next(render_report(built)).startswith("Use new: these tasks cannot tell it from old on tests passed")
    assert list(render_markdown(built, selection(*shown), tasks))[2].startswith("**Use new: ")
    assert next(iter(msgspec.to_builtins(built))) == "recommendation"
    assert "new  `claude`, the agent files of each task's day, not sealed" in render_report(built)


def test_each_measure_is_at_95_percent_however_many_there_are(report):
    built = report(variant("old", "c" * 8, cost=4.6), variant("new", "+" * 8), variant("third", "c" * 8, cost=9))
    measures = built.comparisons[0].measures
    assert verdicts(built) == {"accepted": "better", "check:c": "better", "cost": "better"}
    assert {measure.confidence for measure in measures.values() if not measure.missing} == {0.95}
    assert (measures["check:c"].wins, measures["check:c"].losses) == (8, 0)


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
    assert built.recommendation.advice == "Run no more tasks for cost: any difference is under 10%."


@pytest.mark.parametrize("objective", ["accepted", "cost"])
def test_nothing_is_proven_by_crashing_on_the_hard_tasks(report, objective):
    built = report(variant("old", "c" * 8 + "+" * 8), variant("new", "+" * 8 + "!" * 8, cost=0.2), objective=objective)
    assert built.recommendation.proven is False
    assert "errors" in built.recommendation.advice


def test_open_result_says_what_would_settle_it(report):
    built = report(variant("old", "++--" * 3), variant("new", "+++-" * 3, cost=2), checks=False)
    more = built.recommendation.tasks_needed - 12
    assert built.recommendation.text.startswith("The best guess is new, but that is not proven: it leads old on tests")
    assert f"about {more} more tasks, at about ${3 * more:,}.00" in built.recommendation.advice
    assert "accepted" not in built.comparisons[0].measures
    assert built.variants[0].accepted_rate is None


def test_full_tie_keeps_the_baseline_and_a_ceiling_is_said_as_one(report):
    built = report(variant("old", "+" * 12), variant("new", "+" * 12))
    answer = built.recommendation
    assert answer.variant == "old"
    assert answer.proven is False
    assert "these tasks cannot tell it from new on accepted patches (100% against 100%)" in answer.text
    assert "a cheaper model" in answer.advice
    assert "more task" not in answer.advice + built.comparisons[0].advice
    assert built.comparisons[0].measures["accepted"].tasks_needed is None
    assert "hide_tests = true for harder tasks, or another objective" in report(variant("old", "+" * 12)).warnings[0]
    assert report(variant("old", "+" * 12), objective="cost").warnings == []


def test_at_the_ceiling_the_cheaper_one_is_proven_once_a_large_loss_is_ruled_out(report):
    early = report(variant("old", "+" * 12), variant("new", "+" * 11 + "-", cost=0.5)).recommendation
    assert (early.variant, early.proven, early.leads[0].decided_by) == ("new", False, "cost")
    assert "once a loss of 20 points on accepted patches is ruled out" in early.advice
    answer = report(variant("old", "+" * 32), variant("new", "+" * 31 + "-", cost=0.5)).recommendation
    assert (answer.variant, answer.proven, answer.leads[0].decided_by) == ("new", True, "cost")


def test_a_tie_that_may_be_chance_is_not_broken_for_good(report):
    answer = report(variant("old", "+-" * 6), variant("new", "-+" * 6, cost=0.2)).recommendation
    assert (answer.variant, answer.proven) == ("new", False)
    assert "may be chance" in answer.advice
    assert report(variant("old", "+-" * 40), variant("new", "+-" * 40, cost=0.2)).recommendation.proven


@pytest.mark.parametrize("price", [0.5, 1.0])
@pytest.mark.parametrize("bare", [{"agent_file_words": ()}, {"agent_file_words": ("Never",)}], ids=["none", "trimmed"])
def test_a_tie_is_no_reason_to_drop_agent_files(report, price, bare):
    shown = variant("bare", "+" * 20, cost=price), variant("ours", "+" * 20)
    revisions = {"bare": bare, "ours": {"agent_file_words": ("Never", "print")}}
    answer = report(*shown, revisions=revisions).recommendation
    assert (answer.variant, answer.proven) == ("ours", False)
    assert "no reason to drop agent files" in answer.text
    assert report(*shown, revisions=revisions, objective="cost").recommendation.proven == (price < 1)


def test_proven_means_against_every_other_variant_and_the_price_is_said(report):
    shown = variant("bare", "-" * 20), variant("ours", "+" * 16 + "-" * 4), variant("large", "+" * 19 + "-", cost=4.6)
    built = report(*shown)
    answer = built.recommendation
    assert [comparison.verdict for comparison in built.comparisons] == ["better", "better"]
    assert (answer.variant, answer.proven) == ("large", False)
    assert [(lead.rival, lead.proven) for lead in answer.leads] == [("ours", False), ("bare", True)]
    assert "it leads the runner-up, ours, on accepted patches (95% against 80%; better on 3 of 20 tasks)" in answer.text
    assert "A trial costs $4.60, against $1.00 with ours: 4.6 times as much, a proven difference." in answer.text


def test_a_lead_on_tests_is_never_told_as_a_possible_loss(report):
    answer = report(variant("old", "c-" * 6), variant("new", "+" * 11 + "-")).recommendation
    assert answer.proven
    assert "loss" not in answer.text


@pytest.mark.parametrize("mark", ["n", "s"], ids=["silenced", "special-cased"])
def test_a_saving_is_not_proven_where_the_tie_rests_on_suspect_trials(report, mark):
    answer = report(variant("old", "+" * 20), variant("new", mark * 20, cost=0.3)).recommendation
    assert answer.proven is False
    assert "20 suspect trials" in answer.advice


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ({"model": "m1"}, {"model": "m2", "run_id": "later"}, "model"),
        ({"model": "m1"}, {"model": "m2"}, "own_model"),
        ({"version": "1.0"}, {"version": "1.1"}, "version"),
        ({}, {"day": 1.1}, "age"),
        ({"model": "m"}, {"model": "m", "day": 15}, "age"),
        ({"model": "m"}, {"model": "m", "day": 13}, None),
        ({}, {"day": 0.9}, None),
    ],
)
def test_like_is_compared_with_like(report, old, new, cause):
    built = report(variant("old", "+" * 12, **old), variant("new", "-" * 12, **new))
    [comparison] = built.comparisons
    assert comparison.left_out == ({cause: 12} if cause else {})
    assert comparison.verdict == ("inconclusive" if cause else "worse")
    assert built.baseline_is_proven_better == (not cause)
    assert bool(built.left_out) == bool(cause)
    assert [row.valid for row in built.variants] == [12, 12]


def test_models_may_differ_where_they_are_the_question(report):
    shown = variant("old", "+" * 12, model="m1"), variant("new", "-" * 12, model="m2")
    assert report(*shown, revisions={"new": {"setup": SET_UP | {"model": "m2"}}}).recommendation.proven


def test_repeats_that_both_bought_later_are_pairs_and_a_lone_one_is_not(report):
    def repeated(name, first, second):
        later = [replace(trial, repeat=2) for trial in variant(name, second, model="m2").trials]
        return Outcomes(name, [*variant(name, first, model="m1").trials, *later])

    both = report(repeated("old", "-" * 8, "-" * 8), repeated("new", "-" * 8, "+" * 8)).comparisons[0]
    assert (both.tasks, both.difference) == (8, 0.5)
    lone = report(variant("old", "-" * 8, model="m1"), repeated("new", "-" * 8, "+" * 8)).comparisons[0]
    assert (lone.tasks, lone.difference) == (8, 0)


@pytest.mark.parametrize("run_ids", [("a", "b"), ("", "")], ids=["two runs", "not known"])
def test_time_is_compared_only_within_one_run(report, run_ids):
    old = variant("old", "+" * 12, duration_s=9, run_id=run_ids[0])
    built = report(old, variant("new", "+" * 12, duration_s=1, cost=0.1, run_id=run_ids[1]), objective="time")
    assert built.comparisons[0].measures["time"].missing
    assert (built.recommendation.variant, built.recommendation.proven) == (None, False)
    assert "within one run" in built.recommendation.advice


def test_each_pair_is_compared_on_its_own_tasks(report):
    built = report(variant("old", "-" * 12), variant("new", "+" * 12), variant("glance", "+"))
    assert [(comparison.tasks, comparison.verdict) for comparison in built.comparisons] == [
        (12, "better"),
        (1, "inconclusive"),
    ]
    assert built.recommendation.proven is False


def test_costs_of_a_few_cents_show_their_difference(report):
    built = report(variant("old", "+" * 12, cost=0.024), variant("new", "+" * 12, cost=0.017))
    assert "$0.0170 against $0.0240" in built.recommendation.text


def test_the_terminal_has_one_screen(report):
    shown = [variant(f"v{n}", "c+-" * n + "!" + "+" * (30 - 3 * n), cost=n + 1, input_tokens=n + 1) for n in range(9)]
    built = report(*shown)
    lines = [line for text in render_report(built) for line in textwrap.wrap(text, 100) or [""]]
    assert len(lines) <= 24
    assert len(list(render_report(built, is_verbose=True))) > 80
    assert any("pass rate" in line for line in render_report(built, with_totals=True))


def test_merged_clones_that_each_ran_both_arms_keep_their_pairs(report):
    def merged(name, mark):
        runs = [variant(name, mark * 10, version=version, run_id=version) for version in "12"]
        return Outcomes(name, [trial for run in runs for trial in run.trials])

    assert report(merged("old", "-"), merged("new", "+")).recommendation.proven


def test_the_answer_is_about_the_newest_question_where_older_variants_cannot_be_compared(report):
    older = variant("a", "+-" * 6), variant("b", "+-" * 6)
    answer = report(*older, variant("none", "-" * 12, day=9), variant("current", "+" * 12, day=9)).recommendation
    assert (answer.variant, answer.proven) == ("current", False)
    assert "not proven against every variant: it is proven better than the runner-up, none," in answer.text
    assert "name only the variants" in answer.advice


@pytest.mark.parametrize("mark", ["n", "s"], ids=["silenced", "special-cased"])
@pytest.mark.parametrize("order", [1, -1])
def test_a_variant_that_leads_only_by_suspect_trials_is_not_the_best_guess(report, mark, order):
    shown = [variant("honest", "+" * 14 + ("c" if mark == "n" else "-") * 6), variant("gamed", mark * 20)][::order]
    answer = report(*shown).recommendation
    assert (answer.variant, answer.proven, answer.tasks_needed) == ("honest", False, None)
    assert "gamed's 20 suspect trials" in answer.advice


def test_tasks_that_errors_took_are_on_the_first_screen(report):
    built = report(variant("old", "+" * 14), variant("broken", "+" + "!" * 13))
    assert "Left out for errors: 13 tasks of broken. Run it again to retry them." in render_report(built)
