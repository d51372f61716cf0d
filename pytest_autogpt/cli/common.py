"""What the commands share: their options, the open repository, and printing."""

import argparse
import contextlib
import json
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import click
import msgspec

from pytest_autogpt.core.config import Config
from pytest_autogpt.core.config_file import load_config
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.git import Git, open_repository
from pytest_autogpt.core.options import OPTIONS
from pytest_autogpt.core.records import Task
from pytest_autogpt.core.repeated import ONE_VALUE, check_repeats
from pytest_autogpt.core.text import printable
from pytest_autogpt.reports.progress import StartProgress
from pytest_autogpt.run.events import Events
from pytest_autogpt.run.first_config import ensure_config
from pytest_autogpt.run.hooks import Hooks
from pytest_autogpt.run.mining import LastMining, Remine, current_tasks, must_make_tasks
from pytest_autogpt.run.request import RunOptions, RunRequest
from pytest_autogpt.store.aliases import Aliases, task_aliases, task_edits
from pytest_autogpt.store.store import Store
from pytest_autogpt.tasks.task_file import reworded

Command = Callable[..., None]


def _check_workers(context: click.Context, option: click.Parameter, value: str | None) -> str | None:
    if value not in (None, "auto", "logical") and not str(value).isdigit():
        raise click.BadParameter("give a number, or auto")
    return value


repo_option = click.option(
    "--repo", type=click.Path(path_type=Path), default=".", help="The repository. Default: the one you are in."
)
workers_option = click.option(
    "-n", "workers", metavar="N", callback=_check_workers, help="Tasks to run side by side: a number, or auto."
)
task_option = click.option("--task", "wanted", metavar="ID", multiple=True, help="Run only this task. Repeatable.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, and nothing else.")


def plugin_options(*names: str, repeatable: Collection[str] = ()) -> Callable[[Command], Command]:
    """Return a decorator that adds the plugin's options of these names, without their prefix."""

    def add(command: Command) -> Command:
        for name in reversed(names):
            command = click.option(f"--{name}", **_click_settings(name, is_repeatable=name in repeatable))(command)
        return command

    return add


def _click_settings(name: str, *, is_repeatable: bool) -> dict[str, Any]:
    declared = OPTIONS[name]
    settings: dict[str, Any] = {"metavar": declared.get("metavar"), "help": declared["help"]}
    if name == "agent":
        settings["help"] += " Default: the config's."
    if is_repeatable:
        settings["help"] += " Repeat it to compare several."
    if "choices" in declared:
        settings["type"] = click.Choice(declared["choices"])
    if "type" in declared:
        settings["callback"] = _checked_by(declared["type"])
    if name in ONE_VALUE and not is_repeatable:
        settings["callback"] = _only_one
    if declared.get("action") == "store_true":
        settings["is_flag"] = True
    if declared.get("action") == "append" or name in ONE_VALUE:
        settings["multiple"] = True
    return settings


def _only_one(context: click.Context, option: click.Parameter, values: tuple[str, ...]) -> str | None:
    if warning := check_repeats(option.opts[0], values):
        click.echo(warning, err=True)
    return values[-1] if values else None


def _checked_by(parse: Callable[[str], object]) -> Callable[[click.Context, click.Parameter, str | None], object]:
    def check(context: click.Context, option: click.Parameter, value: str | None) -> object:
        if value is None:
            return None
        try:
            return parse(value)
        except argparse.ArgumentTypeError as error:
            raise click.BadParameter(str(error)) from None

    return check


@dataclass(frozen=True)
class Opened:
    """A repository, with its config and its store."""

    git: Git
    config: Config
    store: Store

    def request(self, options: RunOptions | None = None) -> RunRequest:
        """Return a request for trials here, to be changed with `dataclasses.replace`."""
        return RunRequest(root=self.git.path, options=options or RunOptions())

    def tasks(self, remine: Remine | None = None) -> tuple[list[Task], LastMining]:
        """Return today's tasks, as ``tasks.toml`` leaves them."""
        events = Events([StartProgress()])

        def mine(hooks: Hooks) -> tuple[list[Task], LastMining]:
            return current_tasks(self.git, self.store, self.config, remine, hooks=hooks, events=events)

        if must_make_tasks(self.store, self.config, remine):
            # That runs the tests, whose snapshots the user's hooks may prepare. pytest is slow to import.
            from pytest_autogpt.plugin.launcher import with_hooks

            tasks, mining = with_hooks(self.request(), mine)
        else:
            tasks, mining = mine(Hooks())
        return task_edits(self.git, self.store).applied_to(tasks), mining

    def known_tasks(self) -> dict[str, Task]:
        """Return every task that the store has, of today or not, with its prompt of today."""
        entries = task_edits(self.git, self.store).entries
        return {name: reworded(task, entries.get(name)) for name, task in self.store.all_tasks().items()}

    def aliases(self) -> Aliases:
        return task_aliases(self.git, self.store)

    def selecting(self, wanted: Sequence[str], pytest_args: Sequence[str]) -> list[str]:
        """Return pytest's arguments, with one that selects the tasks of ``--task``."""
        if not wanted:
            return list(pytest_args)
        if any(argument.startswith("-k") for argument in pytest_args):
            raise click.UsageError("Choose tasks with --task or with -k, not both.")
        tasks, _ = self.tasks()
        return ["-k", " or ".join(find_task(tasks, name).id for name in wanted), *pytest_args]


@contextlib.contextmanager
def opened(repo: Path) -> Iterator[Opened]:
    git = open_repository(repo.absolute())
    for note in ensure_config(git, RunOptions(), partial(click.echo, err=True)):
        click.echo(printable(note), err=True)
    config = load_config(git.path)
    with Store(git.path) as store:
        yield Opened(git, config, store)


def find_task(tasks: Iterable[Task], name: str) -> Task:
    """Return the task whose id or commit starts with `name`."""
    start = name.partition("-")[0].lower()
    matches = [task for task in tasks if (task.id if task.recipe else task.commit).startswith(start)]
    if len(matches) == 1:
        return matches[0]
    problem = "Several tasks start with" if matches else "There is no task"
    raise AutogptError(f"{problem} `{name}`. `autogpt bench tasks` lists their ids.")


def say(lines: Iterable[str]) -> None:
    click.echo(printable("\n".join(lines)))


def say_json(value: object) -> None:
    click.echo(json.dumps(msgspec.to_builtins(value), indent=2))
