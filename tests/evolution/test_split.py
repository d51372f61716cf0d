from dataclasses import replace

import pytest

from pytest_autogpt.core.records import Environment, Recipe
from pytest_autogpt.evolution.leaks import Censor
from pytest_autogpt.evolution.skills.split import Landmark, Split, files_for_training, history_to_hold_out

from support.records import task as mined

TASKS = [replace(mined(n, f"Task {n}"), date=f"2025-01-{20 - n}", change=f"change{n}") for n in range(6)]


def held_out(tasks, cutoffs):
    return Split(cutoffs=tuple(cutoffs)).held_out(tasks)


def made(number, *files, change="", rests_on=()):
    recipe = Recipe(splices=(), environment=Environment(), rests_on=rests_on)
    return replace(mined(100 + number, "Made"), recipe=recipe, source_files=files, change=change or f"made{number}")


def test_the_latest_cutoff_counts():
    assert held_out(TASKS, []) == []
    assert held_out(TASKS, [Landmark.of(TASKS[2]), Landmark.of(TASKS[4])]) == TASKS[:2]


def test_a_rebase_brings_no_training_task_back():
    rebased = [replace(task, id=f"new{task.id}", date="2026-01-01") for task in TASKS]
    assert held_out(rebased, [Landmark.of(TASKS[3])]) == rebased[:3]


def test_a_cutoff_that_is_no_longer_mined_is_placed_by_its_date():
    assert held_out(TASKS[:3] + TASKS[4:], [Landmark.of(TASKS[3])]) == TASKS[:3]
    assert held_out(TASKS[:2], [Landmark.of(TASKS[3])]) == TASKS[:2]


def test_made_tasks_are_held_out_unless_the_learner_has_studied_their_answer():
    fresh = made(0, "a.py")
    undone = made(1, "a.py", change="change4")
    removed = made(2, "a.py", rests_on=("change5",))
    split = Split(cutoffs=(Landmark.of(TASKS[1]),), studied=frozenset([TASKS[4].id, "change5"]))
    tasks = [undone, fresh, *TASKS, removed]
    assert split.held_out(tasks) == [TASKS[0], fresh]
    assert split.training(tasks) == TASKS[1:]


def test_no_file_is_on_both_sides_of_a_split_by_file():
    tasks = [made(number, "big.py") for number in range(30)]
    tasks += [made(number, f"m{number % 10}.py") for number in range(30, 60)]
    tasks.append(made(60, "big.py", "m0.py"))
    split = Split(training_files=frozenset(files_for_training(tasks, 10)))
    training = split.training(tasks)
    held = split.held_out(tasks)
    assert len(training) == 12
    assert len(held) >= 41
    training_files = {path for task in training for path in task.source_files}
    held_out_files = {path for task in held for path in task.source_files}
    assert training_files.isdisjoint(held_out_files)


@pytest.mark.parametrize(
    ("from_history", "made_tasks", "expected"),
    [(160, 0, 80), (70, 0, 35), (160, 200, 80), (70, 200, 10), (30, 200, 0)],
)
def test_made_tasks_leave_more_of_the_history_for_training(from_history, made_tasks, expected):
    assert history_to_hold_out(from_history, made_tasks, 60) == expected


def test_held_out_lines_are_found_wherever_they_stand():
    censor = Censor(['return scale("x") * 2', "pass"])
    text = '  12\treturn scale("x") * 2\n{"text": "    return scale(\\"x\\") * 2\\n"}\npass'
    assert censor(text) == '  12\t[held out]\n{"text": "    [held out]\\n"}\npass'
