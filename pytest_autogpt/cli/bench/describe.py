"""``autogpt bench describe``."""

import contextlib
import os
import threading
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

import click

from pytest_autogpt.agents.questions import UnaskedError
from pytest_autogpt.agents.registry import DRY_RUNS
from pytest_autogpt.cli.common import Opened, find_task, opened, plugin_options, repo_option, workers_option
from pytest_autogpt.cli.terminal import Terminal
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.options import DEFAULT_LIMIT
from pytest_autogpt.core.records import Task
from pytest_autogpt.core.text import count, dollars
from pytest_autogpt.plugin.launcher import launch_quietly, plan_only
from pytest_autogpt.run.answers import StoredAnswers
from pytest_autogpt.run.budget import Budget
from pytest_autogpt.run.describer import Describer, RefusedError
from pytest_autogpt.run.events import on_each_slot
from pytest_autogpt.run.request import RunOptions
from pytest_autogpt.runtime.registry import open_runtime
from pytest_autogpt.store.aliases import task_edits
from pytest_autogpt.tasks.context import TaskContext
from pytest_autogpt.tasks.history.miner import mine
from pytest_autogpt.tasks.registry import fixes, load_sources
from pytest_autogpt.tasks.source import MineOptions
from pytest_autogpt.tasks.task_file import Entry, TaskFile


@click.command()
@click.option("--forge", is_flag=True, help="Take the linked issue or pull request from GitHub or GitLab.")
@click.option("--remote", metavar="NAME", help="The remote of --forge. Default: upstream, else origin.")
@click.option("--api-url", metavar="URL", help="The forge's API, such as https://git.example.com/api/v4 for GitLab.")
@click.option("--agent", metavar="AGENT", help="Have this agent write the statements. With --forge, just the rest.")
@plugin_options("model", "effort", "timeout", "budget", "runtime", "sandbox")
@click.option(
    "--limit", type=click.IntRange(0), default=DEFAULT_LIMIT, show_default=True, help="The first N tasks; 0 for all."
)
@click.option("--task", "wanted", metavar="ID", multiple=True, help="Describe only this task. Repeatable.")
@workers_option
@repo_option
def describe(
    repo: Path,
    forge: bool,
    remote: str | None,
    api_url: str | None,
    limit: int,
    wanted: tuple[str, ...],
    workers: str | None,
    **given: Any,
) -> None:
    """Write better prompts into .autogpt/tasks.toml, for the tasks that have none there.

    --forge is free, and reads a token from GH_TOKEN, GITHUB_TOKEN, their ENTERPRISE forms or GITLAB_TOKEN.
    --agent costs one short run for each valid task. A task with a new prompt is a new attempt, which later runs
    pay for.
    """
    options = RunOptions(**given)
    if not (forge or options.agent):
        raise click.UsageError("Say where the statements come from: --forge, --agent AGENT, or both.")
    if options.agent in DRY_RUNS:
        raise AutogptError(f"{options.agent} cannot write statements. Name an agent that answers questions.")
    with opened(repo) as here, Terminal() as terminal:
        todays, _ = here.tasks()
        chosen = [find_task(todays, name) for name in wanted] or todays[: limit or None]
        writer = _Writer(here, terminal)
        try:
            if forge:
                _from_forge(writer.lacking(chosen), writer, remote, api_url)
            if options.agent and (lacking := writer.lacking(chosen)):
                _from_agent(lacking, writer, options, workers)
        finally:
            writer.sum_up(chosen)


class _Writer:
    """Writes each prompt as it comes, so that a command which is cut off loses none."""

    def __init__(self, here: Opened, terminal: Terminal) -> None:
        self.here = here
        self.terminal = terminal
        self._file = TaskFile(here.git.path)
        self._written: set[str] = set()
        self._lock = threading.Lock()

    def lacking(self, tasks: Sequence[Task]) -> list[Task]:
        """Return the tasks that have no prompt in the file. One prompt serves a change from every source."""
        entries = task_edits(self.here.git, self.here.store).entries
        first_source = {task.change: task.source for task in reversed(tasks)}
        first_of_change = [task for task in tasks if first_source[task.change] == task.source]
        return [task for task in first_of_change if not entries.get(task.id, Entry()).prompt]

    def write(self, task: Task, prompt: str, origin: str) -> None:
        with self._lock:
            self._file.write_prompt(task, prompt, origin)
            self._written.add(task.id)
            self.terminal.say(f"{task.id}  {count(len(prompt.split()), 'word')} from {origin}")

    def sum_up(self, chosen: Sequence[Task]) -> None:
        say = self.terminal.say
        left = len(self.lacking(chosen))
        verb = "has" if left == 1 else "have"
        written = f"Wrote {count(len(self._written), 'prompt')} to {self._file.path}."
        say(f"{written} Of {count(len(chosen), 'task')}, {left} {verb} none there.")
        if tried := self._written & self.here.store.tried_tasks():
            say(f"Trials of {count(len(tried), 'task')} had the old prompt, so the next run pays for new ones.")
        if self._written:
            say("Next: read that file and commit it. `autogpt bench tasks ID` shows what the agent gets.")


def _from_forge(tasks: Sequence[Task], writer: _Writer, remote: str | None, api_url: str | None) -> None:
    # requests is slow to import.
    from pytest_autogpt.tasks.forges import open_forge
    from pytest_autogpt.tasks.forges.statements import linked_statement

    git = writer.here.git
    forge = open_forge(git, remote, api_url, writer.terminal.say)
    if tasks:
        forge.check()
    commits = _commits_behind(tasks, writer.here)
    linked = {task.id: task for task in tasks if task.id in commits}
    for number, (name, fix) in enumerate(fixes(git, list(linked.values()))):
        writer.terminal.progress(f"Asking the forge: {number} of {count(len(tasks), 'task')}")
        task = linked[name]
        if statement := linked_statement(forge, git, replace(commits[name], prompt=task.prompt), fix):
            writer.write(task, *statement)


def _commits_behind(tasks: Sequence[Task], here: Opened) -> dict[str, Task]:
    """Return the history's task for each of these that has one. An undone fix has that of the commit that made it."""
    bench = replace(here.config.bench, prompts="message")
    by_change: dict[str, Task] = {}
    for pinned in {task.commit for task in tasks if task.recipe}:
        mined, _ = mine(here.git, bench, MineOptions(rev=pinned, max_files=0))
        by_change |= {task.change: task for task in mined}
    commits = {}
    for task in tasks:
        if not task.recipe:
            commits[task.id] = task
        elif task.change in by_change:
            commits[task.id] = by_change[task.change]
    return commits


def _from_agent(tasks: Sequence[Task], writer: _Writer, options: RunOptions, workers: str | None) -> None:
    here = writer.here
    terminal = writer.terminal
    planned = plan_only(replace(here.request(options), only_plans=True))
    agent = planned.agents[0].agent
    config = planned.plan.config
    agent.check()
    valid = _valid_tasks(tasks, writer, options, workers)

    budget = Budget(config.bench.budget)
    cap = f"cap {dollars(budget.cap)}" if budget.cap else "no cap"
    terminal.say(f"Asking {agent.name} to describe {count(len(valid), 'valid task')}; {cap}.")
    answers = StoredAnswers(here.store, budget, counts_as_trials=True)
    with contextlib.closing(open_runtime(planned.plan.repository, config)) as runtime:
        describer = Describer(agent=agent, config=config, runtime=runtime, answers=answers)
        with ThreadPoolExecutor(_thread_count(workers)) as pool:
            try:
                outcomes = Counter(pool.map(partial(_describe_one, describer, writer), valid))
            except BaseException:
                budget.stop("interrupted")
                raise

    spent = f"Spent {dollars(budget.spent)}"
    if budget.unknown:
        spent += f", and {count(budget.unknown, 'run')} that reported no cost"
    terminal.say(f"{spent}.")
    if budget.stopped or outcomes["error"]:
        raise AutogptError(budget.stopped or f"{count(outcomes['error'], 'task')} ended in an error. Run this again.")
    if outcomes["unasked"]:
        terminal.say(f"The budget is spent, with {count(outcomes['unasked'], 'task')} to go. Run this again to go on.")


def _valid_tasks(tasks: Sequence[Task], writer: _Writer, options: RunOptions, workers: str | None) -> list[Task]:
    """Return those of the tasks that the user's hooks leave, and that can be scored."""
    progress = on_each_slot(lambda done, total: writer.terminal.progress(f"Verifying, at no cost: {done} of {total}"))
    request = replace(
        writer.here.request(replace(options, agent=None, model=None)),
        work="verify",
        tasks=[task.id for task in tasks],
        listeners=[progress],
    )
    result = launch_quietly(request, workers)
    lost = result.lost
    return [task for task in result.plan.tasks if task.id not in lost]


def _describe_one(describer: Describer, writer: _Writer, task: Task) -> Literal["done", "unasked", "error"]:
    bench = describer.config.bench
    origin = f"the agent {describer.agent.name}"
    if bench.model:
        origin += f" ({bench.model})"
    try:
        context = TaskContext(task, load_sources(writer.here.git, task), bench)
        writer.write(task, describer.statement(context), origin)
    except UnaskedError:
        return "unasked"
    except RefusedError as error:
        writer.terminal.say(f"{task.id}  refused, because {error}")
    except AutogptError as error:
        writer.terminal.say(f"{task.id}  {error}")
        return "error"
    return "done"


def _thread_count(workers: str | None) -> int:
    if workers is None:
        return 1
    if workers.isdigit():
        return int(workers) or 1
    return os.cpu_count() or 1
