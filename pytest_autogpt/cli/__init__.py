"""The ``autogpt`` command. It parses, calls and prints; whatever runs agents does so through the plugin."""

import sys

import click

from pytest_autogpt.cli import bench, demo, doctor, evolve, housekeeping, skills
from pytest_autogpt.errors import AutogptError
from pytest_autogpt.reports.text import printable

INTERRUPTED = 130


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="pytest-autogpt")
def autogpt() -> None:
    """Measure a coding agent on your repository's own history.

    Every commit that changed code and tests is a task with a known answer. Run an agent on those
    tasks with and without your CLAUDE.md or skills, and see whether they help.

    \b
    autogpt demo                                 see it work, with a scripted agent
    autogpt bench run --agent oracle --limit 10  check your tasks, at no cost
    autogpt bench run --variant baseline         measure your agent
    autogpt bench run --overlay my-skills        measure it with those files added
    autogpt bench report                         compare
    autogpt evolve                               learn skills, and keep what is proven
    """


for command in (
    housekeeping.init,
    housekeeping.clean,
    doctor.doctor,
    demo.demo,
    bench.bench,
    evolve.learn,
    evolve.validate,
    evolve.evolve,
    skills.skills,
):
    autogpt.add_command(command)


def main() -> None:
    try:
        sys.exit(autogpt(standalone_mode=False))
    except click.ClickException as error:
        error.show()
        sys.exit(error.exit_code)
    except click.Abort:
        sys.exit(INTERRUPTED)
    except (AutogptError, OSError) as error:
        click.echo(printable(f"Error: {error}"), err=True)
        sys.exit(1)
