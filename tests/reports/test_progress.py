"""What a run says while it works, on a clock that the test moves."""

import pytest

from pytest_autogpt.reports.progress import Progress
from pytest_autogpt.run.events import Phase, Selected, SlotEnded

ENDED = SlotEnded(slot=None)


def said(events, seconds):
    """Return the lines of so many seconds, by the second. `events` are given by the second too."""
    now = 0
    progress = Progress(lambda: now)
    lines = {}
    for now in range(seconds + 1):
        for event in events.get(now, ()):
            progress(event)
        if line := progress.line_if_due():
            lines[now] = line
    return lines


@pytest.mark.parametrize(
    ("events", "line"),
    [
        ([], "Starting the workers and collecting the tasks, for 5s"),
        ([Selected(2)], "0 of 2 done. Preparing the next step, for 5s"),
        ([Selected(2), Phase(1, "abc", "building")], "0 of 2 done. Task abc: building, for 5s"),
        ([Selected(2), Phase(1, "abc", "building"), Phase(1, "", "")], "0 of 2 done. Preparing the next step, for 5s"),
        ([Selected(2), ENDED], "1 of 2 done, about 1 minute left. Preparing the next step, for 5s"),
        ([Selected(1), ENDED], "1 of 1 done. Removing the snapshots and writing the report, for 5s"),
    ],
)
def test_no_part_of_a_run_is_silent(events, line):
    assert said({0: events}, 5) == {5: line}


def test_silence_counts_from_the_last_item():
    assert list(said({0: [Selected(3)], 1: [ENDED]}, 11)) == [6, 11]


def test_items_that_keep_ending_get_only_an_estimate_now_and_then():
    events = {0: [Selected(100)]} | {second: [ENDED] for second in range(3, 61, 3)}
    lines = said(events, 60)
    assert list(lines) == [30, 60]
    assert lines[60].startswith("20 of 100 done, about 4 minutes left.")


def test_the_slowest_worker_is_named_and_a_long_step_is_told_less_often():
    lines = said({0: [Selected(2), Phase(1, "abc", "running the agent")], 2: [Phase(2, "def", "building")]}, 120)
    assert list(lines)[-3:] == [60, 90, 120]
    assert lines[120] == "0 of 2 done. Task abc: running the agent, for 120s"
