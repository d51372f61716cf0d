"""``autogpt evolve``. Each step takes its work from the history, so a run that was cut off goes on where it was."""

import secrets
from collections.abc import Iterator
from typing import NamedTuple

from pytest_autogpt.core.files import write_whole
from pytest_autogpt.core.front_matter import SkillError
from pytest_autogpt.core.keys import digest
from pytest_autogpt.core.records import Task
from pytest_autogpt.core.serialization import from_json, to_json
from pytest_autogpt.evolution import held_out, learning, lifecycle
from pytest_autogpt.evolution.context import EvolutionContext
from pytest_autogpt.evolution.engine import SetUp
from pytest_autogpt.evolution.screening import screen
from pytest_autogpt.evolution.skills import history
from pytest_autogpt.evolution.skills.library import Version
from pytest_autogpt.evolution.validation import validate


class _Round(NamedTuple):
    """The last that has learnt, kept until the run is over."""

    number: int
    harness: str


class Evolution:
    def __init__(self, lab: EvolutionContext, learner: SetUp, *, promote: bool) -> None:
        self.lab, self.library, self.learner, self.may_promote = lab, lab.library, learner, promote
        self._passed_over: set[str] = set()

    def run(self, rounds: int) -> None:
        lab, cutoff = self.lab, self.lab.next_cutoff()
        # Before anything is paid for: candidates that can never be tested are worth nothing.
        held_out.require_tasks(lab, 1, len(lab.split(cutoff)[1]))
        lab.fix_cutoff(cutoff)
        events = len(self.library.history.events)
        self._test_candidates()
        self._run_rounds(rounds)
        self._retest_production()
        if len(self.library.history.events) == events:
            lab.say("Nothing new to learn from or to test.")

    def _run_rounds(self, rounds: int) -> None:
        lab, marker = self.lab, self.lab.store.folder / "attempts" / "last-round"
        newest = lab.split()[0][: lab.config.evolve.train]
        last = from_json(marker.read_text(), _Round) if marker.exists() and not self._unseen(newest) else None
        for number in range(last.number + 1 if last else 1, rounds + 1):
            standing = digest(lab.harness())
            if not last:
                tasks = newest if self._unseen(newest) else []
            else:
                # A new harness fails in new ways. With the same one, only older tasks have more to teach.
                tasks = newest if standing != last.harness else self._unseen(lab.split()[0])[: len(newest)]
            if not tasks or not self._can_attempt():
                break
            lab.say(f"Round {number} of {rounds}")
            learning.learn(lab, self.learner, learning.train(lab, tasks), tasks)
            last = _Round(number, standing)
            write_whole(marker, to_json(last).encode())
            self._test_candidates()
        marker.unlink(missing_ok=True)

    def _can_attempt(self) -> bool:
        try:
            held_out.require_tasks(self.lab, held_out.next_number(self.lab, "add"), len(self.lab.split()[1]))
        except held_out.TooFewTasksError as error:
            self.lab.say(str(error))
            return False
        return True

    def _unseen(self, tasks: list[Task]) -> list[Task]:
        context = self.lab.context()
        seen = {
            task for event in self.library.events(history.Learnt) if event.context == context for task in event.tasks
        }
        return [task for task in tasks if task.id not in seen]

    def _test_candidates(self) -> None:
        """Those that were written before any of them is tested, and so can share a baseline."""
        self._promote_validated()
        if new := [version.skill for version in self._untested() if not version.screening]:
            screen(self.lab, new)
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
        """One that clashes with the user's files must not hold up the others."""
        if version.skill.version not in self._passed_over:
            try:
                self.lab.harness_with(version.skill)
            except SkillError as error:
                self._pass_over(version, error)
        return version.skill.version not in self._passed_over

    def _validate(self, version: Version, seed: str | None = None) -> None:
        try:
            validate(self.lab, version, seed)
        except (held_out.TooFewTasksError, SkillError) as error:
            self._pass_over(version, error)

    def _pass_over(self, version: Version, error: Exception) -> None:
        self._passed_over.add(version.skill.version)
        self.lab.say(f"Passed over {version.skill.name}: {error}")

    def _promote_validated(self) -> None:
        for name, entry in self.library.entries.items() if self.may_promote else ():
            version = entry.pending
            if not version or version.state != "validated" or version.rolled_back or not self._fits(version):
                continue
            if not self._is_proven_here(version):
                self._validate(version)
            if version.state == "validated" and self._is_proven_here(version):
                try:
                    self.lab.say(
                        f"Promoted {name}: wrote {', '.join(lifecycle.promote(self.lab.git, self.library, name))}."
                    )
                except SkillError as error:
                    self._pass_over(version, error)

    def _is_proven_here(self, version: Version) -> bool:
        """On the harness as it stands, and with this agent."""
        same_agent = version.measurements[-1].context == self.lab.context()
        return same_agent and not lifecycle.is_stale(self.lab.git, self.library, version)

    def _retest_production(self) -> None:
        for name, entry in self.library.entries.items():
            version = entry.installed
            if not version or entry.promotions[-1].place != self.lab.place:
                continue
            if not version.is_harmful and self._is_due(version):
                self._validate(version)
            if version.is_harmful and self.may_promote:
                try:
                    changed = lifecycle.deprecate(self.lab.git, self.library, name)
                except SkillError as error:
                    self._pass_over(version, error)
                else:
                    self.lab.say(f"Deprecated {name}: took it out of {', '.join(changed)}.")

    def _is_due(self, version: Version) -> bool:
        """After a change of agent or of the user's own files, or once enough new tasks have come."""
        last = version.measurements[-1]
        since = min(
            (
                each.newest.position(self.lab.valid)
                for each in self.library.events(history.Started)
                if each.attempt == last.attempt
            ),
            default=0,
        )
        return last.context != self.lab.context() or since >= self.lab.config.evolve.retest_after
