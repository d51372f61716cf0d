"""``autogpt evolve``. Each step takes its work from the history, so a run that was cut off goes on where it was."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from pytest_autogpt.analysis.screening import most_pairs
from pytest_autogpt.core.files import write_whole
from pytest_autogpt.core.front_matter import SkillError
from pytest_autogpt.core.keys import digest
from pytest_autogpt.core.records import Task
from pytest_autogpt.core.serialization import from_json, to_json
from pytest_autogpt.core.text import count
from pytest_autogpt.evolution import forecast, learning, lifecycle, summary
from pytest_autogpt.evolution.context import EvolutionContext
from pytest_autogpt.evolution.engine import SetUp
from pytest_autogpt.evolution.screening import screen
from pytest_autogpt.evolution.skills import history
from pytest_autogpt.evolution.skills.library import Version
from pytest_autogpt.evolution.skills.split import Landmark
from pytest_autogpt.evolution.task_split import TooFewTasksError
from pytest_autogpt.evolution.validation import validate
from pytest_autogpt.store.folders import read_record


class _Round(NamedTuple):
    """The last round in which the learner ran. It is kept until the command has run to its end."""

    number: int
    agent_files: str


class Evolution:
    def __init__(
        self, context: EvolutionContext, learner: SetUp, *, destination: lifecycle.Destination | None, retests_own: bool
    ) -> None:
        """Without a `destination`, nothing is promoted or deprecated."""
        self.context = context
        self.library = context.library
        self.learner = learner
        self._destination = None if context.is_dry_run else destination
        self._retests_own = retests_own
        self._passed_over: dict[Version, str] = {}
        # A run that goes on from a pause reports on what came before it too.
        self._unfinished = context.folder / "since"
        self._marker = context.folder / "last-round"
        self._since = ""
        if self._unfinished.exists():
            self._since = self._unfinished.read_text()
        elif self.library.history.events:
            self._since = self.library.history.events[-1].time

    def run(self, rounds: int) -> None:
        context = self.context
        split = context.tasks.next_split()
        # This comes before anything is paid for: candidates that can never be tested are worth nothing.
        context.tasks.require(context.design(1), 1, len(context.tasks.held_out(split)))
        context.fix_split(split)
        write_whole(self._unfinished, self._since.encode())
        events = len(self.library.history.events)
        self._promote_proven()
        work = forecast.Work(
            rounds=len(self._rounds_left(rounds)),
            training=len(self._newest_training()),
            has_waiting=bool(self._unscreened() or self._promising() or self._to_promote()),
            retests=bool(self._to_screen_again() or self._suspects()),
        )
        context.budget.most_trials, lines = forecast.of_command(context, work)
        if context.budget.most_trials:
            for line in lines:
                context.say(line)
        self._test_candidates()
        self._run_rounds(rounds)
        if work.retests:
            self._retest_production()
        self._deprecate_harmful()
        self._unfinished.unlink()
        if len(self.library.history.events) == events:
            context.say("Nothing new to learn from or to test.")

    def fates(self) -> list[summary.Fate]:
        return summary.fates(self.library, self._since, self._passed_over)

    def _newest_training(self) -> list[Task]:
        return self.context.tasks.training()[: self.context.config.evolve.train]

    def _last_round(self) -> _Round | None:
        """Return the last round of a command that was cut off, unless there are newer tasks to learn from."""
        if self._marker.exists() and not self._unseen(self._newest_training()):
            return read_record(self._marker, partial(from_json, kind=_Round))
        return None

    def _rounds_left(self, rounds: int) -> range:
        if last := self._last_round():
            return range(last.number + 1, rounds + 1)
        if self._unseen(self._newest_training()):
            return range(1, rounds + 1)
        return range(0)

    def _run_rounds(self, rounds: int) -> None:
        context = self.context
        newest = self._newest_training()
        if not newest:
            context.say(f"No task is left for training, so there is nothing to learn from. {context.tasks.remedy()}")
        last = self._last_round()
        for number in self._rounds_left(rounds):
            standing = digest(context.standing())
            tasks = newest
            # New agent files fail in new ways. With the same ones, only older tasks have more to teach.
            if last and standing == last.agent_files:
                tasks = self._unseen(context.tasks.training())[: len(newest)]
            if not tasks or not self._can_attempt("add"):
                break
            context.say(f"Round {number} of {rounds}")
            learning.learn(context, self.learner, learning.train(context, tasks), tasks)
            last = _Round(number, standing)
            write_whole(self._marker, to_json(last).encode())
            self._test_candidates()
        self._marker.unlink(missing_ok=True)

    def _can_attempt(self, question: history.Question) -> bool:
        context = self.context
        number = context.attempts.next_number(question, context.tasks)
        try:
            context.tasks.require(context.design(number, question), number, len(context.tasks.held_out()))
        except TooFewTasksError as error:
            context.say(str(error))
            return False
        return True

    def _unseen(self, tasks: list[Task]) -> list[Task]:
        """Return those of `tasks` that no learner has studied with this set-up and objective."""
        keys = self.context.set_up_keys()
        aim = self.context.aim
        aliases = self.context.aliases
        seen: set[str] = set()
        for learnt in self.library.events(history.Learnt):
            if learnt.context in keys and learnt.aim == aim:
                seen.update(aliases.get(task, task) for task in learnt.tasks)
                seen.update(learnt.changes)
        return [task for task in tasks if seen.isdisjoint((task.id, task.change))]

    def _test_candidates(self) -> None:
        """Screen the candidates, and test those that pass, the best first."""
        self._promote_validated()
        while new := self._unscreened():
            self._announce_screening(new, len(self.context.tasks.training()))
            screen(self.context, new, "add")
        for version in self._promising():
            if not summary.winner_beside(self.library, version):
                self._validate(version)
                self._promote_validated()

    def _promising(self) -> list[Version]:
        """Return the candidates that passed their screening and wait for a test, the best first."""
        ranks = {}
        for version in self._untested():
            screened = version.screening
            if screened and screened.passed and not summary.winner_beside(self.library, version):
                ranks[version] = (-(screened.odds or 0), screened.losses - screened.wins)
        return sorted(ranks, key=ranks.__getitem__)

    def _announce_screening(self, versions: list[Version], tasks: int) -> None:
        trials = 2 * most_pairs(min(tasks, self.context.tasks.screened))
        if versions[0].state == "production":
            skills = f"{count(len(versions), 'skill')} in production"
        else:
            skills = count(len(versions), "candidate")
        price = forecast.price_of(self.context, trials)
        self.context.say(f"Screening {skills} with up to {count(trials, 'trial')}. {price}")

    def _pending(self) -> Iterator[Version]:
        for entry in self.library.entries.values():
            if version := entry.pending:
                yield version

    def _untested(self) -> Iterator[Version]:
        for version in self._pending():
            is_tested = any(measured.aim == self.context.aim for measured in version.measurements)
            if version.state == "candidate" and not is_tested and self._fits(version):
                yield version

    def _unscreened(self) -> list[Version]:
        unscreened = []
        for version in self._untested():
            if not version.screening or version.screening.aim != self.context.aim:
                unscreened.append(version)
        return unscreened

    def _fits(self, version: Version) -> bool:
        """Return whether a version can be put in, or taken out. One that clashes with the files holds up no other."""
        if version not in self._passed_over:
            standing = self.context.standing()
            try:
                if version.state == "production":
                    changed = self.context.without_skills(standing, [version.skill])
                else:
                    changed = self.context.with_skills(standing, [version.skill])
                if changed == standing:
                    raise SkillError("It is in production, but not among the checkout's agent files.")
            except SkillError as error:
                self._pass_over(version, error)
        return version not in self._passed_over

    def _validate(self, version: Version) -> None:
        try:
            validate(self.context, version)
        except (TooFewTasksError, SkillError) as error:
            self._pass_over(version, error)

    def _pass_over(self, version: Version, error: Exception) -> None:
        self._passed_over[version] = str(error)
        self.context.say(f"Passed over {version.skill.name}: {error}")

    def _to_promote(self) -> list[Version]:
        if not self._destination:
            return []
        validated = [version for version in self._pending() if version.state == "validated" and not version.rolled_back]
        return list(filter(self._fits, validated))

    def _promote_validated(self) -> None:
        """Promote what is validated. A version whose proof was with other agent files is first tested again."""
        self._promote_proven()
        for version in self._to_promote():
            if version.state == "validated":
                self._validate(version)
                self._promote_proven()

    def _promote_proven(self) -> None:
        # One version's proof may have been with another in place, so each promotion can make the next one possible.
        while version := next(filter(self._is_proven_here, self._to_promote()), None):
            assert self._destination
            name = version.skill.name
            try:
                changed = lifecycle.promote(self.context.git, self.library, name, self._destination)
            except SkillError as error:
                self._pass_over(version, error)
            else:
                self.context.say(f"Promoted {name}, in {', '.join(changed)}.")

    def _is_proven_here(self, version: Version) -> bool:
        """Return whether a version was proven for this objective, with this agent and the files as they stand."""
        is_alike = self._applies_here(version.measurements[-1])
        return is_alike and not lifecycle.is_stale(self.context.git, self.library, version)

    def _is_harmful_here(self, version: Version) -> bool:
        return version.is_harmful and version.measurement is not None and self._applies_here(version.measurement)

    def _applies_here(self, result: history.Measured | history.Screened) -> bool:
        """Return whether a result is for this agent, these files of the user's own, and this objective."""
        return result.context in self.context.set_up_keys() and result.aim == self.context.aim

    def _in_production(self) -> list[Version]:
        """Return the skills that this command watches over. The team's own are among them only if it was asked."""
        versions = filter(None, (entry.in_production for entry in self.library.entries.values()))
        watched = [version for version in versions if self._retests_own or not version.is_own]
        return list(filter(self.context.is_loaded, watched))

    def _to_screen_again(self) -> list[Version]:
        """Return the skills in production if any is due, since they are all screened at once."""
        unproven = [version for version in self._in_production() if not self._is_harmful_here(version)]
        if any(self._is_due(version) and self._fits(version) for version in unproven):
            return list(filter(self._fits, unproven))
        return []

    def _suspects(self) -> list[Version]:
        """Return the skills in production that looked harmful when they were screened, and wait for a test."""
        suspects = []
        for version in self._in_production():
            last = version.last_look
            if isinstance(last, history.Screened) and last.question == "remove" and last.passed:
                suspects.append(version)
        return suspects

    def _retest_production(self) -> None:
        due = self._to_screen_again()
        if due and self._can_attempt("remove"):
            self._announce_screening(due, len(self.context.tasks.held_out()))
            screen(self.context, due, "remove")
        for version in self._suspects():
            self._validate(version)
            self._deprecate_harmful()

    def _deprecate_harmful(self) -> None:
        for version in self._in_production():
            if self._destination and self._is_harmful_here(version) and not version.is_own:
                name = version.skill.name
                try:
                    changed = lifecycle.deprecate(self.library, name, self._destination)
                except SkillError as error:
                    self._pass_over(version, error)
                else:
                    self.context.say(f"Deprecated {name}: took it out of {', '.join(changed)}.")

    def _is_due(self, version: Version) -> bool:
        """Return whether the agent, objective or user's own files have changed, or enough new tasks have come."""
        last = version.last_look
        if not last:
            return True
        newer_tasks = [landmark.position(self.context.tasks.of_history) for landmark in self._newest_tasks_at(last)]
        since = min(newer_tasks, default=0)
        return not self._applies_here(last) or since >= self.context.config.evolve.retest_after

    def _newest_tasks_at(self, result: history.Measured | history.Screened) -> list[Landmark]:
        """Return the places in history that were the newest when a screening or an attempt began."""
        if isinstance(result, history.Measured):
            starts = self.library.events(history.Started)
            return [started.newest for started in starts if started.attempt == result.attempt]
        if result.newest:
            return [result.newest]
        return []
