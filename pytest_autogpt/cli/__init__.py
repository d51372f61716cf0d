"""The ``autogpt`` command. It parses, calls and prints; whatever runs agents does so through the plugin."""

import atexit
import gc
import io
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any

import click

from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.text import printable

INTERRUPTED = 130
OBJECTS_BETWEEN_COLLECTIONS = 50_000
"""Modules and records hold little garbage. Python's default looks for it so often that short commands are slowed."""


class _Lazy(click.Group):
    """A group that imports a command only when it is asked for, since most need little of the package.

    Each of `names` is a module of `package`, and a command in that module.
    """

    def __init__(self, *args: Any, package: str, names: Sequence[str], **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._package = package
        self._names = names

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*self.commands, *self._names]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self._names:
            return super().get_command(ctx, cmd_name)
        command: click.Command = getattr(import_module(f"{self._package}.{cmd_name}"), cmd_name)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """List each command with its whole first sentence, which click would cut off."""
        rows = []
        for name in self.list_commands(ctx):
            if command := self.get_command(ctx, name):
                rows.append((name, command.get_short_help_str(200)))
        with formatter.section("Commands"):
            formatter.write_dl(rows)


@click.group(
    cls=_Lazy,
    package=__name__,
    names=(
        *("compare", "audit", "rules", "trend", "skills", "learn", "validate", "evolve"),
        *("demo", "doctor", "init", "clean"),
    ),
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="pytest-autogpt")
def autogpt() -> None:
    """Measure a coding agent on your repository's own history.

    A commit that changed code and tests is a task with a known answer. Run an agent on those
    tasks with and without your CLAUDE.md or skills, and see whether they help.

    \b
    autogpt demo                                 see it work, with a scripted agent
    autogpt init                                 find your linters and other checks
    autogpt bench run --agent oracle --limit 5   check your tasks, at no cost
    autogpt rules                                give the rules of your agent files checks
    autogpt compare                              do our agent files help?
    autogpt compare --model A --model B          which model is worth its price?
    autogpt compare --against main               did this branch make them worse?
    autogpt audit                                which parts earn their tokens?
    autogpt trend                                did a new version of the agent get worse?
    autogpt evolve                               learn skills, and keep what is proven
    """


@autogpt.group(
    "bench",
    cls=_Lazy,
    package=f"{__name__}.bench",
    names=("mine", "tasks", "describe", "verify", "run", "report", "show", "merge", "regrade", "archive", "export"),
)
def _bench() -> None:
    """Mine tasks from history, run agents on them, and compare the results.

    Only `run` is needed: it mines and verifies by itself. Only `run`, `describe --agent` and a judge in
    `regrade` can cost money.
    """


def main(command: click.Command = autogpt) -> None:
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    # Python would look for garbage once more as it ends.
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Users' text must not end a paid run because the terminal cannot show it.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        sys.exit(command(standalone_mode=False))
    except click.ClickException as error:
        error.show()
        sys.exit(error.exit_code)
    except click.Abort:
        sys.exit(INTERRUPTED)
    except (AutogptError, OSError) as error:
        click.echo(printable(f"Error: {error}"), err=True)
        sys.exit(1)
