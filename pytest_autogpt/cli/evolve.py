"""``autogpt learn``, ``validate`` and ``evolve``."""

import contextlib
import shutil
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from pytest_autogpt.cli.common import opened, plugin_options, repo_option, workers_option
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.text import count, dollars, printable
from pytest_autogpt.evolution import held_out, learning, validation
from pytest_autogpt.evolution.context import EvolutionContext, OutOfMoneyError
from pytest_autogpt.evolution.engine import SetUp
from pytest_autogpt.evolution.lifecycle import next_steps, open_for_changes
from pytest_autogpt.evolution.loop import Evolution
from pytest_autogpt.plugin.batch import PluginEngine

LOG_INTERVAL_S = 5

_agent_options = plugin_options("agent", "model", "effort", "timeout", "budget", "sandbox")
_learner_option = click.option(
    "--learner", metavar="AGENT", help="The agent that writes candidates. Default: the one that is measured."
)
_learner_model_option = click.option("--learner-model", metavar="NAME", help="The learner's model.")


@click.command()
@_agent_options
@_learner_option
@_learner_model_option
@workers_option
@repo_option
def learn(learner: str | None, learner_model: str | None, **options: Any) -> None:
    """Have an agent study training trials and write candidate skills.

    It uses the trials that `bench run` has stored for the older half of the tasks, and runs some if
    there are none. The newer half is held out for `validate`. Your agent files are not touched.
    """
    with _lab(**options) as lab:
        teacher = _learner(lab, learner, learner_model)
        cutoff = lab.next_cutoff()
        if cutoff and lab.is_limited:
            # It could never be moved back to take in more.
            held_out.require_tasks(lab, 1, len(lab.split(cutoff)[1]))
        lab.fix_cutoff(cutoff)
        trials = learning.stored_trials(lab, any_agent=options["agent"] is None)
        if trials:
            lab.say(f"Learning from {count(len(trials), 'stored trial')}.")
        trials = trials or learning.train(lab, lab.split()[0][: lab.config.evolve.train])
        for skill in learning.learn(lab, teacher, trials)[:1]:
            lab.say(f"Next: autogpt validate {skill.name}, or autogpt evolve to screen them all first")


@click.command()
@click.argument("name")
@click.option("--remove", is_flag=True, help="Test the version in production, even if there is a newer one.")
@_agent_options
@workers_option
@repo_option
def validate(name: str, remove: bool, **options: Any) -> None:
    """Test a skill on the held-out tasks, against the harness without it.

    It stops as soon as it has decided, or sees no hope. If it is cut off, run it again to go on. A
    skill in production is tested by taking it out. Your agent files are not touched.
    """
    with _lab(**options) as lab:
        entry = lab.library.readable_entry(name)
        if remove and not entry.installed:
            raise AutogptError(f"`{name}` is not in production, so it cannot be taken out. Drop --remove.")
        edit = entry.pending if entry.pending and entry.pending.state != "deprecated" and not remove else None
        validation.validate(lab, edit or entry.current)


@click.command()
@_agent_options
@_learner_option
@_learner_model_option
@click.option("--rounds", type=click.IntRange(1), default=1, show_default=True, help="How often to learn and test.")
@click.option("--promote", is_flag=True, help="Write proven skills to your agent files, and take harmful ones out.")
@workers_option
@repo_option
def evolve(learner: str | None, learner_model: str | None, rounds: int, promote: bool, **options: Any) -> None:
    """Learn skills from new trials, test them, and keep what is proven.

    One budget covers every round and the learner. With nothing new to learn from it spends nothing,
    so it can run every night. Commit .autogpt/ afterwards: its history counts the attempts.
    """
    with _lab(**options) as lab:
        Evolution(lab, _learner(lab, learner, learner_model), promote=promote).run(rounds)


def _learner(lab: EvolutionContext, name: str | None, model: str | None) -> SetUp:
    table = lab.config.evolve
    model = model or (table.learner_model if name in (None, table.learner) else "")
    learner = lab.engine.set_up(name or table.learner or None, model) if name or table.learner or model else lab.set_up
    learner.agent.check()
    return learner


@contextlib.contextmanager
def _lab(repo: Path, workers: str | None, **options: Any) -> Iterator[EvolutionContext]:
    with opened(repo) as here, open_for_changes(here.git.path) as library, _Terminal() as terminal:
        here.tasks()
        options |= {"agent": options["agent"] or here.config.bench.agent, "limit": here.config.evolve.limit}
        engine = PluginEngine(here.git.path, options, workers)
        lab = EvolutionContext(here.git, here.store, library, engine, terminal, options["budget"])
        try:
            yield lab
        except OutOfMoneyError as error:
            lab.say(f"{error} Nothing is lost: run the same command again to go on.")
        else:
            unpriced = f", and {count(lab.purse.unpriced, 'run')} that reported no cost" if lab.purse.unpriced else ""
            lab.say(f"Spent {dollars(lab.purse.spent)}{unpriced}.")
        for line in next_steps(here.git, library):
            lab.say(line)


class _Terminal(contextlib.AbstractContextManager["_Terminal"]):
    """Holds on to the real output, since pytest's is redirected while it runs."""

    def __init__(self) -> None:
        self._out, self._logged = sys.stdout, time.monotonic()

    def __exit__(self, *_: object) -> None:
        self._write("", end="")

    def say(self, line: str) -> None:
        self._write(line, end="\n")

    def progress(self, line: str) -> None:
        if self._out.isatty():
            self._write(line[: shutil.get_terminal_size().columns - 1], end="")
        elif time.monotonic() - self._logged >= LOG_INTERVAL_S:
            self._logged = time.monotonic()
            self.say(line)

    def _write(self, text: str, end: str) -> None:
        print("\r\x1b[K" * self._out.isatty() + printable(text), end=end, file=self._out, flush=True)
