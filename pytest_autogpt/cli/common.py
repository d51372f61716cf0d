"""What the subcommands share."""

import argparse
import contextlib
import json
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import click
import msgspec

from pytest_autogpt.core.config import Config, load_config
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.git import Git, open_repository
from pytest_autogpt.core.options import OPTIONS
from pytest_autogpt.core.records import Task
from pytest_autogpt.core.repeated import ONE_VALUE, check_repeats
from pytest_autogpt.core.text import printable
from pytest_autogpt.run import project
from pytest_autogpt.run.first_config import ensure_config
from pytest_autogpt.store import Store
from pytest_autogpt.store.aliases import Aliases, task_aliases, task_edits
from pytest_autogpt.tasks.task_file import reworded


def _workers(context: click.Context, option: click.Parameter, value: str | None) -> str | None:
    if value not in (None, "auto", "logical") and not str(value).isdigit():
        raise click.BadParameter("give a number, or auto")
    return value


repo_option = click.option(
    "--repo", type=click.Path(path_type=Path), default=".", help="The repository. Default: the one you are in."
)
workers_option = click.option(
    "-n", "workers", metavar="N", callback=_workers, help="Tasks to run side by side: a number, or auto."
)
task_option = click.option("--task", "wanted", metavar="ID", multiple=True, help="Run only this task. Repeatable.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, and nothing else.")


def plugin_options(
    *names: str, repeatable: Collection[str] = ()
) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Return a decorator that adds the plugin's options of these names, without their prefix."""

    def add(command: Callable[..., None]) -> Callable[..., None]:
        for name in reversed(names):
            settings = OPTIONS[name]
            is_one = name in ONE_VALUE and name not in repeatable
            command = click.option(
                f"--{name}",
                metavar=settings.get("metavar"),
                help=settings["help"]
                + " Default: the config's." * (name == "agent")
                + " Repeat it to compare several." * (name in repeatable),
                type=click.Choice(settings["choices"]) if "choices" in settings else None,
                callback=_checked_by(settings["type"]) if "type" in settings else _only_one if is_one else None,
                is_flag=settings.get("action") == "store_true" or None,
                multiple=settings.get("action") == "append" or name in ONE_VALUE,
            )(command)
        return command

    return add


def _only_one(context: click.Context, option: click.Parameter, values: tuple[str, ...]) -> str | None:
    if warning := check_repeats(option.opts[0], values):
        click.echo(warning, err=True)
    return values[-1] if values else None


def _checked_by(parse: Callable[[str], object]) -> Callable[[click.Context, click.Parameter, str | None], object]:
    def check(context: click.Context, option: click.Parameter, value: str | None) -> object:
        try:
            return None if value is None else parse(value)
        except argparse.ArgumentTypeError as error:
            raise click.BadParameter(str(error)) from None

    return check


@dataclass(frozen=True)
class Opened:
    """A repository, with its config and its store."""

    git: Git
    config: Config
    store: Store

    def tasks(self, remine: project.Remine | None = None) -> tuple[list[Task], project.Mining]:
        """Return today's tasks, as ``tasks.toml`` leaves them."""
        if project.must_make_tasks(self.store, self.config, remine):
            from pytest_autogpt.plugin.batch import PluginEngine

            PluginEngine(self.git.path, {}, None).make_tasks(remine)
            remine = None
        found, mining = project.current_tasks(self.git, self.store, self.config, remine)
        return task_edits(self.git, self.store).applied_to(found), mining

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
        if any(arg.startswith("-k") for arg in pytest_args):
            raise click.UsageError("Choose tasks with --task or with -k, not both.")
        known = self.tasks()[0]
        return ["-k", " or ".join(find_task(known, name).id for name in wanted), *pytest_args]


@contextlib.contextmanager
def opened(repo: Path) -> Iterator[Opened]:
    git = open_repository(repo.absolute())
    ensure_config(git.path)
    config = load_config(git.path)
    with Store(git.path) as store:
        yield Opened(git, config, store)


def find_task(tasks: Iterable[Task], name: str) -> Task:
    """Return the task whose id or commit starts with `name`."""
    start = name.partition("-")[0].lower()
    found = [task for task in tasks if (task.id if task.recipe else task.commit).startswith(start)]
    if len(found) != 1:
        problem = "Several tasks start with" if found else "There is no task"
        raise AutogptError(f"{problem} `{name}`. `autogpt bench tasks` lists their ids.")
    return found[0]


def say(lines: Iterable[str]) -> None:
    click.echo(printable("\n".join(lines)))


def say_json(value: object) -> None:
    click.echo(json.dumps(msgspec.to_builtins(value), indent=2))
