"""Stores filled with made-up trials, for testing reports."""

import itertools
from dataclasses import replace

from pytest_autogpt.agents.claude import Claude
from pytest_autogpt.agents.files.choice import AgentFiles
from pytest_autogpt.core.config import Bench
from pytest_autogpt.core.records import AgentRun, Attempt, Revision, Task, Trial, Verdict
from pytest_autogpt.store.identity import agent_set_up, grading_by, with_agent_files

_CLOCK = itertools.count(1)
SET_UP = with_agent_files(agent_set_up(Bench(), Claude(), (), title_only=False), AgentFiles())
_REASONS = {"+": "solved", "-": "tests_failed", "!": "agent_unavailable"}


def task(number, title="A task"):
    name = f"{number:010x}"
    return Task(
        id=name,
        commit=name * 4,
        parent="f" * 40,
        date="2025-01-01",
        title=title,
        prompt=title,
        test_files=(),
        source_files=(),
    )


def record(store, name, *repeats, cost=1.0, text="A task", setup=None, graded_with=None, files=None, **run):
    """Each repeat is a string with a character for each task: + solved, - failed, ! an error, a space not run."""
    revision = Revision(id=f"r{next(_CLOCK)}", variant=name, setup=SET_UP | (setup or {}), created=next(_CLOCK))
    store.use_revision(revision)
    if files is not None:
        store.save_agent_files(revision, files)
    store.save_tasks([task(number, text) for number in range(max(map(len, repeats)))])
    for repeat, marks in enumerate(repeats, 1):
        for number, mark in ((number, mark) for number, mark in enumerate(marks) if mark != " "):
            each, now = task(number, text), next(_CLOCK)
            trial = Trial(id=f"t{now}", variant=name, revision=revision.id, task=each.id, repeat=repeat, started=now)
            store.begin_trial(trial, each)
            spent = cost(number) if callable(cost) else cost
            attempt = Attempt(
                patch=f"+{text}\n".encode(), transcript=text.encode(), run=AgentRun(cost_usd=spent, **run)
            )
            verdict = Verdict(reason=_REASONS[mark], failures={text: text} if mark == "-" else {})
            store.save_attempt(trial.id, attempt)
            store.save_verdict(trial.id, verdict, grading_by(replace(Bench(), **graded_with or {})))
