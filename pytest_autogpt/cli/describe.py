"""``autogpt bench describe``."""

import os
import threading
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from pytest_autogpt.agents.registry import DRY_RUNS
from pytest_autogpt.cli.common import Opened, find_task, opened, plugin_options, repo_option, workers_option
from pytest_autogpt.cli.terminal import Terminal
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.options import DEFAULT_LIMIT
from pytest_autogpt.core.records import Task
from pytest_autogpt.core.settings import EnvironmentSettings
from pytest_autogpt.core.text import count, dollars
from pytest_autogpt.plugin.batch import ChosenBatch, PluginEngine
from pytest_autogpt.run.budget import Budget
from pytest_autogpt.run.describer import Describer, RefusedError
from pytest_autogpt.run.stored_answers import StoredAnswers, UnaskedError
from pytest_autogpt.runtime.context import WorkerContext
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
@plugin_options("model", "effort", "timeout", "budget", "sandbox")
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
    **options: Any,
) -> None:
    """Write better prompts into .autogpt/tasks.toml, for the tasks that have none there.

    --forge is free, and reads a token from GH_TOKEN, GITHUB_TOKEN, their ENTERPRISE forms or GITLAB_TOKEN.
    --agent costs one short run for each valid task. A task with a new prompt is a new attempt, which later runs
    pay for.
    """
    if not (forge or options["agent"]):
        raise click.UsageError("Say where the statements come from: --forge, --agent AGENT, or both.")
    if options["agent"] in DRY_RUNS:
        raise AutogptError(f"{options['agent']} cannot write statements. Name an agent that answers questions.")
    with opened(repo) as here, Terminal() as terminal:
        found = here.tasks()[0]
        chosen = [find_task(found, name) for name in wanted] or found[: limit or None]
        writer = _Writer(here, terminal)
        try:
            if forge:
                _from_forge(writer.lacking(chosen), writer, remote, api_url)
            if options["agent"] and (lacking := writer.lacking(chosen)):
                _from_agent(lacking, writer, options, workers)
        finally:
            writer.sum_up(chosen)


class _Writer:
    """Writes each prompt as it comes, so that a command which is cut off loses none."""

    def __init__(self, here: Opened, terminal: Terminal) -> None:
        self.here, self.terminal = here, terminal
        self._file, self._written, self._lock = TaskFile(here.git.path), set[str](), threading.Lock()

    def lacking(self, tasks: Sequence[Task]) -> list[Task]:
        """Return the tasks that have no prompt in the file. One prompt serves a change from every source."""
        entries = task_edits(self.here.git, self.here.store).entries
        first = {task.change: task.source for task in reversed(tasks)}
        return [t for t in tasks if not entries.get(t.id, Entry()).prompt and first[t.change] == t.source]

    def write(self, task: Task, prompt: str, origin: str) -> None:
        with self._lock:
            self._file.write_prompt(task, prompt, origin)
            self._written.add(task.id)
            self.terminal.say(f"{task.id}  {count(len(prompt.split()), 'word')} from {origin}")

    def sum_up(self, chosen: Sequence[Task]) -> None:
        say, left = self.terminal.say, len(self.lacking(chosen))
        kept = f"Of {count(len(chosen), 'task')}, {left} {'has' if left == 1 else 'have'} none there."
        say(f"Wrote {count(len(self._written), 'prompt')} to {self._file.path}. {kept}")
        if ran := self._written & self.here.store.tried_tasks():
            say(f"Trials of {count(len(ran), 'task')} had the old prompt, so the next run pays for new ones.")
        if self._written:
            say("Next: read that file and commit it. `autogpt bench tasks ID` shows what the agent gets.")


def _from_forge(tasks: Sequence[Task], writer: _Writer, remote: str | None, api_url: str | None) -> None:
    from pytest_autogpt.tasks.forges import open_forge
    from pytest_autogpt.tasks.forges.statements import linked_statement

    git, terminal = writer.here.git, writer.terminal
    forge = open_forge(git, remote, api_url, terminal.say)
    if tasks:
        forge.check()
    settings = replace(writer.here.config.bench, prompts="message")
    # A fix that was undone is linked through the commit that made it.
    pins = {task.commit for task in tasks if task.recipe}
    old = {each.change: each for pin in pins for each in mine(git, settings, MineOptions(rev=pin, max_files=0))[0]}
    linked = {task.id: task if not task.recipe else old.get(task.change) for task in tasks}
    by_id = {task.id: task for task in tasks}
    for number, (name, fix) in enumerate(fixes(git, [task for task in tasks if linked[task.id]])):
        terminal.progress(f"Asking the forge: {number} of {count(len(tasks), 'task')}")
        task, source = by_id[name], linked[name]
        if source and (found := linked_statement(forge, git, replace(source, prompt=task.prompt), fix)):
            writer.write(task, *found)


def _from_agent(tasks: Sequence[Task], writer: _Writer, options: dict[str, Any], workers: str | None) -> None:
    here, terminal = writer.here, writer.terminal
    engine = PluginEngine(here.git.path, options | {"limit": 0}, workers)
    set_up = engine.set_up()
    set_up.agent.check()
    batch = ChosenBatch(tasks, lambda done: terminal.progress(f"Verifying, at no cost: {done} of {len(tasks)}"))
    engine.run_for_free(batch)
    valid = [task for task in batch.tasks if task.id not in batch.lost]
    config, budget = set_up.config, Budget(set_up.config.bench.budget)
    cap = f"cap {dollars(budget.cap)}" if budget.cap else "no cap"
    terminal.say(f"Asking {set_up.agent.name} to describe {count(len(valid), 'valid task')}; {cap}.")
    worker = WorkerContext(
        repository=here.git.path, settings=EnvironmentSettings.of(config), checkouts=tuple(map(Path, set_up.checkouts))
    )
    answers = StoredAnswers(here.store, budget, counts_as_trials=True)
    describer = Describer(agent=set_up.agent, config=config, worker=worker, answers=answers)
    origin = " ".join(filter(None, ["the agent", set_up.agent.name, config.bench.model and f"({config.bench.model})"]))

    def describe_one(task: Task) -> str:
        try:
            context = TaskContext(task, load_sources(here.git, task), config.bench)
            writer.write(task, describer.statement(context), origin)
        except UnaskedError:
            return "unasked"
        except RefusedError as error:
            terminal.say(f"{task.id}  refused, because {error}")
        except AutogptError as error:
            terminal.say(f"{task.id}  {error}")
            return "error"
        return "done"

    with ThreadPoolExecutor(
        int(workers) or 1 if workers and workers.isdigit() else os.cpu_count() if workers else 1
    ) as pool:
        try:
            outcomes = Counter(pool.map(describe_one, valid))
        except BaseException:
            budget.stop("interrupted")
            raise
    unpriced = f", and {count(budget.unknown, 'run')} that reported no cost" * bool(budget.unknown)
    terminal.say(f"Spent {dollars(budget.spent)}{unpriced}.")
    if budget.stopped or outcomes["error"]:
        raise AutogptError(budget.stopped or f"{count(outcomes['error'], 'task')} ended in an error. Run this again.")
    if outcomes["unasked"]:
        terminal.say(f"The budget is spent, with {count(outcomes['unasked'], 'task')} to go. Run this again to go on.")
