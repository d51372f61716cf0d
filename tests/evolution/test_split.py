from dataclasses import replace

from pytest_autogpt.evolution.skills.split import Landmark, held_out

from support.records import task

TASKS = [replace(task(n, f"Task {n}"), date=f"2025-01-{20 - n}") for n in range(6)]


def test_the_latest_cutoff_counts():
    assert held_out(TASKS, []) == []
    assert held_out(TASKS, [Landmark.of(TASKS[2]), Landmark.of(TASKS[4])]) == TASKS[:2]


def test_a_rebase_brings_no_training_task_back():
    rebased = [replace(each, id=f"new{each.id}", date="2026-01-01") for each in TASKS]
    assert held_out(rebased, [Landmark.of(TASKS[3])]) == rebased[:3]


def test_a_cutoff_that_is_no_longer_mined_is_placed_by_its_date():
    assert held_out(TASKS[:3] + TASKS[4:], [Landmark.of(TASKS[3])]) == TASKS[:3]
    assert held_out(TASKS[:2], [Landmark.of(TASKS[3])]) == TASKS[:2]
