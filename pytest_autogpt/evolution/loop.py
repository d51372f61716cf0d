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
from pytest_autogpt.evolution.task_split import TooFewTasksError
from pytest_autogpt.evolution.validation import validate
from pytest_autogpt.store.folders import read_record


class _Round(NamedTuple):
    """The last round in which the learner ran. It is kept until the command has run to its end."""

    number: int
    agent_files: str


class Evolution:
    def __init__(self, context: EvolutionContext, learner: SetUp, *, promote: bool) -> None:
        self.context, self.library, self.learner = context, context.library, learner
        self.may_promote = promote and not context.is_dry_run
        self._passed_over: dict[Version, str] = {}
        # A run that goes on from a pause reports on what came before it too.
        self._unfinished = context.folder / "since"
        newest = self.library.history.events[-1].time if self.library.history.events else ""
        self._since = self._unfinished.read_text() if self._unfinished.exists() else newest

    def run(self, rounds: int) -> None:
        context, split = self.context, self.context.tasks.next_split()
        # This comes before anything is paid for: candidates that can never be tested are worth nothing.
        context.tasks.require(context.design(1), 1, len(context.tasks.held_out(split)))
        context.fix_split(split)
        write_whole(self._unfinished, self._since.encode())
        events = len(self.library.history.events)
        if self._unscreened():
            context.say("Some candidates are waiting.")
            self._say(self._forecast(0))
        self._test_candidates()
        self._run_rounds(rounds)
        self._retest_production()
        self._unfinished.unlink()
        if len(self.library.history.events) == events:
            context.say("Nothing new to learn from or to test.")

    def fates(self) -> list[summary.Fate]:
        return summary.fates(self.library, self._since, self._passed_over)

    def _forecast(self, training: int) -> Iterator[str]:
        return forecast.of_round(self.context, training, retests=any(map(self._is_due, self._in_production())))

    def _say(self, lines: Iterator[str]) -> None:
        for line in lines:
            self.context.say(f"  {line}")

    def _run_rounds(self, rounds: int) -> None:
        context, marker = self.context, self.context.folder / "last-round"
        newest = context.tasks.training()[: context.config.evolve.train]
        if not newest:
            context.say(f"No task is left for training, so there is nothing to learn from. {context.tasks.remedy()}")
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
            if not tasks or not self._can_attempt("add"):
                break
            context.say(f"Round {number} of {rounds}")
            self._say(self._forecast(len(tasks)))
            learning.learn(context, self.learner, learning.train(context, tasks), tasks)
            last = _Round(number, standing)
            write_whole(marker, to_json(last).encode())
            self._test_candidates()
        marker.unlink(missing_ok=True)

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
        keys, aim, aliases = self.context.set_up_keys(), self.context.aim, self.context.aliases
        studied = (each for each in self.library.events(history.Learnt) if each.context in keys and each.aim == aim)
        seen = {key for each in studied for key in (*(aliases.get(task, task) for task in each.tasks), *each.changes)}
        return [task for task in tasks if seen.isdisjoint((task.id, task.change))]

    def _test_candidates(self) -> None:
        """Screen the candidates, and test those that pass, the best first."""
        self._promote_validated()
        while new := self._unscreened():
            self._announce_screening(new, len(self.context.tasks.training()))
            screen(self.context, new, "add")
        promising = [(v.screening, v) for v in self._untested() if v.screening and v.screening.passed]
        for _, version in sorted(promising, key=lambda each: (-(each[0].odds or 0), each[0].losses - each[0].wins)):
            if not summary.winner_beside(self.library, version):
                self._validate(version)
                self._promote_validated()

    def _announce_screening(self, versions: list[Version], tasks: int) -> None:
        trials = 2 * most_pairs(min(tasks, self.context.tasks.screened))
        what = f"{count(len(versions), 'skill')} in production" if versions[0].state == "production" else ""
        self.context.say(
            f"Screening {what or count(len(versions), 'candidate')} with up to {count(trials, 'trial')}. "
            f"{forecast.price_of(self.context, trials)}"
        )

    def _untested(self) -> Iterator[Version]:
        for version in filter(None, (entry.pending for entry in self.library.entries.values())):
            is_tested = any(each.aim == self.context.aim for each in version.measurements)
            if version.state == "candidate" and not is_tested and self._fits(version):
                yield version

    def _unscreened(self) -> list[Version]:
        return [each for each in self._untested() if not each.screening or each.screening.aim != self.context.aim]

    def _fits(self, version: Version) -> bool:
        """Return whether a version can be put in, or taken out. One that clashes with the files holds up no other."""
        if version not in self._passed_over:
            change = self.context.without_skills if version.state == "production" else self.context.with_skills
            standing = self.context.standing()
            try:
                if change(standing, [version.skill]) == standing:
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
        """Return whether a version was proven for this objective, with this agent and the files as they stand."""
        is_alike = self._applies_here(version.measurements[-1])
        return is_alike and not lifecycle.is_stale(self.context.git, self.library, version)

    def _is_harmful_here(self, version: Version) -> bool:
        return version.is_harmful and version.measurement is not None and self._applies_here(version.measurement)

    def _applies_here(self, result: history.Measured | history.Screened) -> bool:
        """Return whether a result is for this agent, these files of the user's own, and this objective."""
        return result.context in self.context.set_up_keys() and result.aim == self.context.aim

    def _in_production(self) -> list[Version]:
        found = filter(None, (entry.in_production for entry in self.library.entries.values()))
        return list(filter(self.context.is_loaded, found))

    def _retest_production(self) -> None:
        """Screen all the skills in production at once if any is due, and test by removal those that look harmful."""
        context, in_use = self.context, self._in_production()
        unproven = [version for version in in_use if not self._is_harmful_here(version)]
        if any(self._is_due(version) and self._fits(version) for version in unproven) and self._can_attempt("remove"):
            due = list(filter(self._fits, unproven))
            self._announce_screening(due, len(context.tasks.held_out()))
            screen(context, due, "remove")
        for version in in_use:
            last, name = version.last_look, version.skill.name
            if isinstance(last, history.Screened) and last.question == "remove" and last.passed:
                self._validate(version)
            if self._is_harmful_here(version) and self.may_promote and not version.is_own:
                try:
                    changed = lifecycle.deprecate(context.git, self.library, name)
                except SkillError as error:
                    self._pass_over(version, error)
                else:
                    context.say(f"Deprecated {name}: took it out of {', '.join(changed)}.")

    def _is_due(self, version: Version) -> bool:
        """Return whether the agent, objective or user's own files have changed, or enough new tasks have come."""
        if not (last := version.last_look):
            return True
        if isinstance(last, history.Screened):
            marks = [last.newest] if last.newest else []
        else:
            marks = [each.newest for each in self.library.events(history.Started) if each.attempt == last.attempt]
        since = min((mark.position(self.context.tasks.of_history) for mark in marks), default=0)
        return not self._applies_here(last) or since >= self.context.config.evolve.retest_after
