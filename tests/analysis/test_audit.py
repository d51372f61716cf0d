"""An audit's halves and findings, on made-up trials."""

import itertools
from dataclasses import replace

import pytest

from pytest_autogpt.agents.files.parts import Part
from pytest_autogpt.analysis.outcomes import Outcomes
from pytest_autogpt.core.config import Bench, Config
from pytest_autogpt.core.records import PARTS
from pytest_autogpt.reports.audit import build_audit, other_effects
from pytest_autogpt.run.halves import balanced_halves

from support.outcomes import CHECK, selection, variant
from support.records import task

NAMES = list("abcdefghij")


def tasks_of(size):
    return [task(number, f"Task {number}") for number in range(size)]


def audit(size, behave, parts=NAMES[:3], **bench):
    """`behave` is given the parts that a trial has, and returns its mark and its cost."""
    tasks = tasks_of(size)
    shown = []
    for side, half in enumerate(balanced_halves(parts, tasks, 1, {})):
        had = [half.present[each.id][0] for each in tasks]
        marks, costs = zip(*map(behave, had), strict=True)
        trials = variant(str(side), marks, cost=costs.__getitem__).trials
        with_parts = [replace(trial, inputs={PARTS: "\n".join(own)}) for trial, own in zip(trials, had, strict=True)]
        shown.append(Outcomes(str(side), with_parts))
    described = [Part(name=name, kind="section", tokens=1, text="") for name in parts]
    return build_audit(described, selection(*shown), Config(bench=Bench(**bench), checks={"c": CHECK}))


def findings(built):
    return {row.name: (row.finding, row.kept) for row in built.parts}


@pytest.mark.parametrize(("size", "leeway"), [(9, 2.5), (60, 4)])
def test_each_two_parts_are_together_about_as_often_as_apart(size, leeway):
    first, second = balanced_halves(NAMES, tasks_of(size), 1, {})
    for name, [present] in first.present.items():
        assert sorted([*present, *second.present[name][0]]) == NAMES
    for one, other in itertools.combinations(NAMES, 2):
        together = sum((one in present) == (other in present) for [present] in first.present.values())
        assert abs(together - size / 2) <= leeway


def test_halves_that_are_paid_for_stay():
    tasks = tasks_of(4)
    first, _ = balanced_halves(NAMES, tasks, 2, {(tasks[2].id, 2): {"b", "j"}})
    assert first.present[tasks[2].id][1] == ("b", "j")


def test_two_parts_that_are_both_needed_are_kept_on_few_tasks_and_found_on_many():
    def needs_both(had):
        return "+" if {"a", "b"} <= set(had) else "-", 1

    small = audit(9, needs_both, NAMES)
    assert small.text.startswith("This audit is too small to tell, so nothing is cut.")
    assert all(row.kept for row in small.parts)
    assert {name for name, (finding, _) in findings(audit(60, needs_both, NAMES)).items() if finding == "helps"} == {
        "a",
        "b",
    }


def test_a_saving_counts_only_while_the_tests_hold():
    def works_with_a(had):
        return ("+", 0.6) if "a" in had else ("0", 0.1)

    def gives_up_with_a(had):
        return ("0", 0.1) if "a" in had else ("+", 0.6)

    assert findings(audit(14, works_with_a, objective="cost"))["a"] == ("helps", True)
    assert findings(audit(14, gives_up_with_a, objective="cost"))["a"] == ("harms", False)


def test_a_part_that_only_costs_is_kept_since_no_check_may_see_its_rules():
    def costs_more_with_a(had):
        return "+", 2 if "a" in had else 1

    assert findings(audit(14, costs_more_with_a, objective="cost"))["a"] == ("harms", True)
    assert findings(audit(14, costs_more_with_a))["a"] == ("no gain seen", True)


def test_a_harmful_part_that_looks_helpful_on_another_measure_is_kept():
    assert findings(audit(14, lambda had: ("c", 1) if "a" in had else ("+", 1)))["a"] == ("harms", False)
    assert findings(audit(14, lambda had: ("c", 0.5) if "a" in had else ("+", 1)))["a"] == ("harms", True)


def test_a_rule_that_is_followed_while_tests_are_lost_is_a_gain_seen_but_not_proven():
    marks_with_a = iter("++++++-+++-++-")
    built = audit(14, lambda had: (next(marks_with_a) if "a" in had else "c", 1))
    [row] = [row for row in built.parts if row.name == "a"]
    assert (row.finding, row.shown_by) == ("may help", "accepted")
    assert "It did worse on tests passed (79% against 100%)." in other_effects(row, built)


def test_a_part_that_silences_the_check_does_not_help():
    assert findings(audit(14, lambda had: ("n" if "a" in had else "c", 1)))["a"] == ("no gain seen", True)
