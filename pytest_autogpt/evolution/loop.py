"""``autogpt evolve``. Each step takes its work from the history, so a run that was cut off goes on where it was."""

import secrets
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from pytest_autogpt.core.files import write_whole
from pytest_autogpt.core.front_matter import SkillError
from pytest_autogpt.core.keys import digest
from pytest_autogpt.core.records import Task
from pytest_autogpt.core.serialization import from_json, to_json
from pytest_autogpt.evolution import learning, lifecycle
from pytest_autogpt.evolution.context import EvolutionContext
from pytest_autogpt.evolution.engine import SetUp
from pytest_autogpt.evolution.screening import screen
from pytest_autogpt.evolution.skills import history
from pytest_autogpt.evolution.skills.library import Version
from pytest_autogpt.evolution.task_split import TooFewTasksError
from pytest_autogpt.evolution.validation import validate
from pytest_autogpt.store.folders import read_record


class _Round(NamedTuple):
    """The last round in which the learner ran. It is kept until the command has run to its end."""

    number: int
    agent_files: str


class Evolution:
    def __init__(self, context: EvolutionContext, learner: SetUp, *, promote: bool) -> None:
        self.context, self.library, self.learner, self.may_promote = context, context.library, learner, promote
        self._passed_over: set[str] = set()

    def run(self, rounds: int) -> None:
        context, cutoff = self.context, self.context.tasks.next_cutoff()
        # This comes before anything is paid for: candidates that can never be tested are worth nothing.
        context.tasks.require(1, len(context.tasks.held_out(cutoff)))
        context.tasks.fix_cutoff(cutoff)
        events = len(self.library.history.events)
        self._test_candidates()
        self._run_rounds(rounds)
        self._retest_production()
        if len(self.library.history.events) == events:
            context.say("Nothing new to learn from or to test.")

    def _run_rounds(self, rounds: int) -> None:
        context, marker = self.context, self.context.attempts.folder / "last-round"
        newest = context.tasks.training()[: context.config.evolve.train]
        last = (
            read_record(marker, partial(from_json, kind=_Round))
            if marker.exists() and not self._unseen(newest)
            else None
        )
        for number in range(last.number + 1 if last else 1, rounds + 1):
            standing = digest(context.standing())
            if not last:
                tasks = newest if self._unseen(newest) else []
            else:
                # New agent files fail in new ways. With the same ones, only older tasks have more to teach.
                tasks = (
                    newest if standing != last.agent_files else self._unseen(context.tasks.training())[: len(newest)]
                )
            if not tasks or not self._can_attempt():
                break
            context.say(f"Round {number} of {rounds}")
            learning.learn(context, self.learner, learning.train(context, tasks), tasks)
            last = _Round(number, standing)
            write_whole(marker, to_json(last).encode())
            self._test_candidates()
        marker.unlink(missing_ok=True)

    def _can_attempt(self) -> bool:
        try:
            self.context.tasks.require(
                self.context.attempts.next_number("add", self.context.tasks), len(self.context.tasks.held_out())
            )
        except TooFewTasksError as error:
            self.context.say(str(error))
            return False
        return True

    def _unseen(self, tasks: list[Task]) -> list[Task]:
        keys, aliases = self.context.set_up_keys(), self.context.aliases
        studied = (event.tasks for event in self.library.events(history.Learnt) if event.context in keys)
        seen = {aliases.get(task, task) for tasks in studied for task in tasks}
        return [task for task in tasks if task.id not in seen]

    def _test_candidates(self) -> None:
        """Screen and test the candidates. All were written before any is tested, so they can share a baseline."""
        self._promote_validated()
        if new := [version.skill for version in self._untested() if not version.screening]:
            screen(self.context, new)
        promising = [(v.screening, v) for v in self._untested() if v.screening and v.screening.passed]
        seed = secrets.token_hex(6)
        for _, version in sorted(promising, key=lambda pair: pair[0].losses - pair[0].wins):
            self._validate(version, seed)
            self._promote_validated()

    def _untested(self) -> Iterator[Version]:
        for version in filter(None, (entry.pending for entry in self.library.entries.values())):
            if version.state == "candidate" and not version.measurements and self._fits(version):
                yield version

    def _fits(self, version: Version) -> bool:
        """Return whether a version can be installed. One that clashes with the user's files holds up no other."""
        if version.skill.version not in self._passed_over:
            try:
                self.context.with_skill(version.skill)
            except SkillError as error:
                self._pass_over(version, error)
        return version.skill.version not in self._passed_over

    def _validate(self, version: Version, seed: str | None = None) -> None:
        try:
            validate(self.context, version, seed)
        except (TooFewTasksError, SkillError) as error:
            self._pass_over(version, error)

    def _pass_over(self, version: Version, error: Exception) -> None:
        self._passed_over.add(version.skill.version)
        self.context.say(f"Passed over {version.skill.name}: {error}")

    def _promote_validated(self) -> None:
        for name, entry in self.library.entries.items() if self.may_promote else ():
            version = entry.pending
            if not version or version.state != "validated" or version.rolled_back or not self._fits(version):
                continue
            if not self._is_proven_here(version):
                self._validate(version)
            if version.state == "validated" and self._is_proven_here(version):
                try:
                    self.context.say(
                        f"Promoted {name}: wrote {', '.join(lifecycle.promote(self.context.git, self.library, name))}."
                    )
                except SkillError as error:
                    self._pass_over(version, error)

    def _is_proven_here(self, version: Version) -> bool:
        """Return whether a version was proven with this agent, and the agent files as they stand."""
        same_agent = version.measurements[-1].context in self.context.set_up_keys()
        return same_agent and not lifecycle.is_stale(self.context.git, self.library, version)

    def _retest_production(self) -> None:
        for name, entry in self.library.entries.items():
            version = entry.installed
            if not version or entry.promotions[-1].place != self.context.place:
                continue
            if not version.is_harmful and self._is_due(version):
                self._validate(version)
            if version.is_harmful and self.may_promote:
                try:
                    changed = lifecycle.deprecate(self.context.git, self.library, name)
                except SkillError as error:
                    self._pass_over(version, error)
                else:
                    self.context.say(f"Deprecated {name}: took it out of {', '.join(changed)}.")

    def _is_due(self, version: Version) -> bool:
        """Return whether the agent or the user's own files have changed, or enough new tasks have come."""
        last = version.measurements[-1]
        since = min(
            (
                each.newest.position(self.context.tasks.valid)
                for each in self.library.events(history.Started)
                if each.attempt == last.attempt
            ),
            default=0,
        )
        return last.context not in self.context.set_up_keys() or since >= self.context.config.evolve.retest_after
