from dataclasses import replace

import pytest

from pytest_autogpt.analysis.comparison import compare
from pytest_autogpt.analysis.outcomes import Outcomes
from pytest_autogpt.analysis.selection import select
from pytest_autogpt.core.config import Bench, Config
from pytest_autogpt.core.records import Verdict, Verification
from pytest_autogpt.reports.report import build_report
from pytest_autogpt.reports.terminal import render_report

from support import shop
from support.outcomes import matchup
from support.records import record, task


def report(store, *names, baseline=None):
    return build_report(select(store, {}, names, baseline), store, Config())


def only_comparison(store, **options):
    [comparison] = report(store, **options).comparisons
    return comparison


def test_gain_is_told_in_one_sentence(store):
    record(store, "old", "-" * 9 + "+" * 3)
    record(store, "new", "+" * 12, cost=1.25)
    assert only_comparison(store).summary == (
        "new is better than old: it solves 100% against 25% of 12 tasks (+75 points; 95% interval +17 to +98), and costs 25% more."
    )
    reverse = only_comparison(store, baseline="new")
    assert reverse.verdict == "worse"
    assert reverse.wins == 0
    assert reverse.losses == 9
    assert reverse.difference == -0.75


def test_repeats_are_averaged_and_do_not_count_as_tasks(store):
    record(store, "old", *["---"] * 20)
    record(store, "new", *["+++", "++-"] * 10)
    row = report(store).variants[1]
    comparison = only_comparison(store)
    assert row.valid == 3
    assert row.passed == 2.5
    assert row.k == 20
    assert row.pass_at_k == 1
    assert row.cost_per_solved_usd == 1.2
    assert comparison.verdict == "inconclusive"
    assert f"about {comparison.tasks_needed} tasks, not 3" in comparison.advice


def test_several_variants_share_the_recommendations_chance_of_error(store):
    record(store, "baseline", "-" * 12)
    record(store, "good", "+" * 7 + "-" * 5)
    assert report(store).recommendation.proven
    for name in "abc":
        record(store, name, "-" * 12)
    built = report(store)
    assert built.comparisons[0].verdict == "better"
    assert (built.recommendation.variant, built.recommendation.proven) == ("good", False)
    assert "That lead is proven by itself" in built.recommendation.advice


@pytest.mark.parametrize(
    ("marks", "cost", "verdict"),
    [
        ("+-" * 30, 0.7, "cheaper"),
        ("+-" * 8, 0.7, "inconclusive"),
        ("--" * 4 + "+-" * 26, 0.7, "inconclusive"),
        ("+-" * 30, lambda task: 0.5 if task else 31, "inconclusive"),
        ("+-" * 30, lambda task: 0.5 if task else None, "inconclusive"),
        ("+-" * 24 + "!-" * 6, 0.7, "inconclusive"),
    ],
    ids=["proven", "too few", "may be worse", "higher in total", "unknown cost", "errors"],
)
def test_cheaper(store, marks, cost, verdict):
    record(store, "old", "+-" * 30)
    record(store, "new", marks, cost=cost)
    assert only_comparison(store).verdict == verdict


@pytest.mark.parametrize("baseline", ["steady", "crashy"])
def test_verdict_must_survive_the_winners_errors(store, baseline):
    record(store, "steady", "-" * 8 + "+" * 8)
    record(store, "crashy", "+" * 8 + "!" * 8)
    comparison = only_comparison(store, baseline=baseline)
    assert abs(comparison.difference) == 1
    assert comparison.verdict == "inconclusive"
    assert "crashy's errors" in comparison.advice


def test_which_variants_and_tasks_are_shown(store):
    record(store, "oracle", "+")
    assert [row.name for row in report(store).variants] == ["oracle"]
    record(store, "down", "!!")
    record(store, "wide", "+++-", cost=lambda task: None if task == 1 else 1)
    record(store, "narrow", " +-")
    built = report(store)
    assert [(row.name, row.valid, row.pass_rate, row.errors, row.cost_usd) for row in built.variants] == [
        ("wide", 2, 1, 0, None),
        ("down", 0, None, 2, None),
        ("narrow", 2, 0.5, 0, 2),
    ]
    assert "narrow has the fewest, 2" in built.warnings[1]
    record(store, "baseline", "+++")
    assert {comparison.baseline for comparison in report(store).comparisons} == {"baseline"}


def test_newest_revision_is_used_and_a_wider_older_one_mentioned(store):
    record(store, "v", "+++")
    record(store, "v", "-")
    built = report(store)
    assert built.variants[0].valid == 1
    assert built.warnings == ["v: its newest set-up covers 1 task; an older one covers 3."]


def test_fail_on_worse_follows_the_printed_answer(repo, store):
    record(store, "baseline", "+" * 12)
    repo.cli("bench", "report", "--fail-on", "worse", status=1)
    record(store, "bad", "-" * 12)
    output = repo.cli("bench", "report", "--markdown", "--fail-on", "worse", status=1)
    assert "**Use baseline: it is proven better than bad" in output
    assert "| baseline | 12 | 12 | 100% | 0.0s | &#36;12.00 |" in output
    record(store, "unsure", "+" * 11 + "-")
    assert "No choice is proven" in repo.cli("bench", "report", "--fail-on", "worse")


def test_users_text_stays_text_in_markdown_and_the_terminal(repo, store):
    text = "a|b <img src=x> [l](u) @all `c` \x1b[2J"
    record(store, "old", "-", text=text)
    record(store, "new_one_", "+", text=text)
    markdown = repo.cli("bench", "report", "--markdown")
    for markup in ("a|b", "<img", "[l]", "@all", "`c`", "\x1b", "new_one_"):
        assert markup not in markdown
    shown = repo.cli("bench", "show", "0000000000")
    assert r"\x1b[2J" in shown
    assert "\x1b" not in shown


def test_run_says_what_it_could_detect_and_show_has_each_part_of_a_trial(repo):
    repo.steady().with_task(fix={"shop/cart.py": shop.MENDED + "def bulk_price(): pass\n"})
    repo.write({"try/AGENTS.md": "Use total."})
    run = repo.bench(repo.agent(shop.FIDDLE + "print('my words')"), "--autogpt-overlay=try")
    assert "a comparison on 1 task is too small to detect any effect" in run.output

    shown = repo.cli("bench", "show", repo.task[:5], "--variant", "agent+try")
    parts = [
        "Fix the total",
        "test_cart.py::test_many",
        "+def bulk_price",
        "agent+try: tests_failed",
        "+# no fix",
        "my words",
    ]
    positions = [shown.index(part) for part in parts]
    assert positions == sorted(positions)


def test_money_spent_on_errors_counts_against_cheaper(store):
    record(store, "old", "+-" * 30)
    record(store, "new", "+-" * 30, cost=0.7)
    old, new = select(store, {}).shown
    tries = [replace(trial, verdict=Verdict(reason="agent_unavailable"), started=0) for trial in new.trials]
    comparison = compare(matchup(old, Outcomes("new", [*tries, *new.trials])))
    assert comparison.verdict == "inconclusive"
    assert comparison.cost_ratio == pytest.approx(1.4)


def test_no_verdict_rests_on_different_grading(repo, store):
    record(store, "old", "+" * 12, graded_with={"regression": "none"})
    record(store, "new", "-" * 12)
    assert "different settings or tests (regression)" in report(store).warnings[0]
    assert only_comparison(store).verdict == "inconclusive"
    assert "bench regrade old new" in report(store).left_out[0]
    assert "graded alike" in repo.cli("bench", "report", "--fail-on", "worse", status=1)


def test_tasks_that_were_put_differently_are_not_compared(store):
    record(store, "old", "+" * 12, setup={"hide_tests": True, "file_contents": "a"})
    record(store, "new", "-" * 12, setup={"file_contents": "b"})
    assert not report(store).recommendation.proven
    assert "different settings (hide_tests)" in report(store).warnings[0]


@pytest.mark.parametrize(("flagged", "holds"), [(range(10), False), (range(20, 22), True)])
def test_the_report_says_whether_its_verdict_holds_without_flagged_tasks(store, flagged, holds):
    record(store, "old", "-" * 12 + "+" * 12)
    record(store, "new", "+" * 24)
    for number in flagged:
        store.verifications(Bench()).save(task(number).id, "", str(number), Verification(flags=("narrates_fix",)))
    built = report(store)
    assert built.comparisons[0].verdict == "better"
    assert built.unflagged.holds == holds
    assert f"{len(flagged)} are narrates_fix (its prompt says" in "\n".join(render_report(built, is_verbose=True))


def test_a_comparison_with_too_few_tasks_names_the_sources_that_give_more(store):
    record(store, "old", "-+")
    record(store, "new", "++")
    assert 'sources = ["history", "undone", "removed"]' in report(store).recommendation.advice
