"""Running a screening: of candidates on training tasks, or of the skills in production on held-out ones.

It proves nothing, and saves attempts for the skills that are likely to pass. `analysis.screening` has the design.
"""

import secrets
from collections.abc import Collection, Sequence
from dataclasses import replace

from pytest_autogpt.analysis.audit import parts_in
from pytest_autogpt.analysis.error_policy import ErrorPolicy
from pytest_autogpt.analysis.measures import AMOUNTS
from pytest_autogpt.analysis.outcomes import Outcomes, grading_differences
from pytest_autogpt.analysis.screening import SUSPECT_ODDS, Screen, Side
from pytest_autogpt.core.files import write_whole
from pytest_autogpt.core.front_matter import SkillError
from pytest_autogpt.core.keys import digest
from pytest_autogpt.core.records import Trial
from pytest_autogpt.core.serialization import to_json
from pytest_autogpt.core.text import count
from pytest_autogpt.evolution import agent_files, leaks
from pytest_autogpt.evolution.arms import OutOfMoneyError, too_many_errors
from pytest_autogpt.evolution.context import EvolutionContext
from pytest_autogpt.evolution.learning import stored_trials
from pytest_autogpt.evolution.screening_plan import ScreeningPlan, plan_file, stored_plan
from pytest_autogpt.evolution.sentences import describe_screening
from pytest_autogpt.evolution.skills import history
from pytest_autogpt.evolution.skills.library import Version
from pytest_autogpt.evolution.skills.split import Landmark
from pytest_autogpt.run.halves import Draw, Half
from pytest_autogpt.run.plan import Arm
from pytest_autogpt.tasks.registry import real_fixes

Round = tuple[str, int]
"""A task, and the number of its repeat."""

_OUTCOMES = {
    ("add", True): "It looks promising.",
    ("add", False): "It stays a candidate.",
    ("remove", True): "It looks harmful.",
    ("remove", False): "It stays.",
}


def screen(context: EvolutionContext, waiting: Sequence[Version], question: history.Question) -> None:
    """Screen at least one of the `waiting` versions, and as many as can be screened together."""
    file, standing = plan_file(context.folder, question), context.standing()
    subjects = [digest([key, context.aim]) for key in context.set_up.keys.digests(standing)]
    plan = stored_plan(context.folder, question)
    entries = context.library.entries.values()
    known = {_key(v): v for each in entries for v in (*each.versions.values(), each.own) if v}
    usable = {task.id for task in (context.tasks.training() if question == "add" else context.tasks.held_out())}
    has_tasks = plan and 2 * sum(context.aliases.get(task, task) in usable for task in plan.tasks) >= len(plan.tasks)
    is_of_use = plan and has_tasks and any(_key(version) in plan.versions for version in waiting)
    if not (plan and is_of_use and plan.subject in subjects and known.keys() >= set(plan.versions)):
        plan = _new_plan(context, waiting, question, subjects[0])
        write_whole(file, to_json(plan).encode())
    screening = _Screening(context, plan, [known[name] for name in plan.versions], question)
    screening.run()
    for version in waiting:
        if _key(version) in plan.versions:
            event = screening.result(version)
            context.record_result(event)
            context.say(f"{version.skill.name}: {describe_screening(event)} {_OUTCOMES[question, event.passed]}")
    file.unlink()


def _key(version: Version) -> str:
    return f"{version.skill.name}@{version.skill.version}"


def _new_plan(
    context: EvolutionContext, waiting: Sequence[Version], question: history.Question, subject: str
) -> ScreeningPlan:
    tasks, name = context.tasks, secrets.token_hex(6)
    if question == "remove":
        # They were learnt from the training tasks, and would look too good there.
        chosen, known = sorted((task.id for task in tasks.held_out()), key=lambda task: digest([name, task])), {}
    else:
        waiting, objective = _compatible(context, waiting), context.config.objective()
        trials = stored_trials(context, any_agent=False) if objective in ("tests", "accepted") else []
        known = {t.task: t.passed and not (objective == "accepted" and t.checks_failed) for t in trials}
        # A gain can show where the agent has failed.
        chosen = sorted((task.id for task in tasks.training()), key=lambda task: known.get(task, True))
    versions = list(map(_key, waiting))
    return ScreeningPlan(id=name, subject=subject, versions=versions, tasks=chosen[: tasks.screened], known=known)


def _compatible(context: EvolutionContext, waiting: Sequence[Version]) -> list[Version]:
    """Return candidates that can all be installed at once. Two cuts of one part cannot."""
    chosen, tree = [], context.standing()
    for version in waiting:
        try:
            tree = context.with_skills(tree, [version.skill])
        except SkillError:
            continue
        chosen.append(version)
    return chosen


class _Screening:
    def __init__(
        self, context: EvolutionContext, plan: ScreeningPlan, versions: Sequence[Version], question: history.Question
    ) -> None:
        self._context, self._plan, self._question = context, plan, question
        self._skills = {version.skill.name: version.skill for version in versions}
        usable = context.tasks.training() if question == "add" else context.tasks.held_out()
        self._tasks = {task.id: task for task in usable}
        tasks = list(dict.fromkeys(t for task in plan.tasks if (t := context.aliases.get(task, task)) in self._tasks))
        self._screen = Screen(
            self._skills,
            tasks,
            context.config.objective(),
            known={context.aliases.get(task, task): success for task, success in plan.known.items()},
            seeks_harm=question == "remove",
        )
        diffs = real_fixes(context.git, [self._tasks[task] for task in tasks])
        self._unfair = leaks.given_away_by(self._skills.values(), diffs, context.tasks.verifications)
        self._standing = context.standing()
        self._arms = [context.arms.arm("screening", half, self._standing, plan.id) for half in ("half", "rest")]
        self._tallied = 0

    def run(self) -> None:
        while stage := self._screen.next_stage():
            if missing := [each for each, pair in self._pairs(stage).items() if not pair]:
                self._buy(missing, len(stage))
            for (task, _), pair in self._pairs(stage).items():
                if pair:
                    self._screen.add(task, *pair, [name for name, tasks in self._unfair.items() if task in tasks])
                    self._tallied += 1

    def result(self, version: Version) -> history.Screened:
        standing, is_removal = self._screen.standings[version.skill.name], self._question == "remove"
        tally = standing.objective
        return history.Screened(
            name=version.skill.name,
            version=version.skill.version,
            own=version.is_own,
            question=self._question,
            passed=standing.odds >= SUSPECT_ODDS if is_removal else standing.goes_on,
            tasks=len(self._screen.tasks_used - self._unfair[version.skill.name]),
            pairs=standing.pairs,
            wins=tally.losses if is_removal else tally.wins,
            losses=tally.wins if is_removal else tally.losses,
            cost_ratio=standing.cost_ratio,
            odds=round(standing.odds, 4),
            batch=self._plan.id,
            aim=self._context.aim,
            context=self._context.set_up_keys()[0],
            newest=Landmark.of(self._context.tasks.valid[0]),
        )

    def _buy(self, rounds: Sequence[Round], stage: int) -> None:
        runner, label = self._context.arms, f"Screening {count(len(self._skills), 'skill')}"

        def complete() -> int:
            return self._tallied + stage - len(rounds) + sum(map(bool, self._pairs(rounds).values()))

        def show(lost: Collection[str]) -> bool:
            self._context.progress(f"{label}: {complete()} of at most {count(self._screen.most_pairs, 'pair')}")
            return False

        arms = [self._with_draws(arm, side, rounds) for side, arm in enumerate(self._arms)]
        tasks = list(dict.fromkeys(task for task, _ in rounds))
        ran = runner.run(arms, tasks, max(repeat for _, repeat in rounds), show)
        # A skill that crashes the agent looks like an outage. Only a real one lets no further trial through.
        while ran.outage and ran.scored:
            ran = runner.run(arms, tasks, max(repeat for _, repeat in rounds), show)
        if ran.out_of_money:
            raise OutOfMoneyError(runner.budget)
        tried = ({(trial.task, trial.repeat) for trial in runner.outcomes(arm).trials} for arm in self._arms)
        is_cut_short = ran.outage and not all(each.issuperset(rounds) for each in tried)
        if is_cut_short or 2 * complete() < self._screen.pairs_asked:
            raise too_many_errors(ran, len(tasks))

    def _with_draws(self, arm: Arm, side: int, rounds: Sequence[Round]) -> Arm:
        context, draws = self._context, []
        for task, repeat in rounds:
            present = Half(tuple(self._skills), side).present(self._tasks[task], repeat)
            if self._question == "add":
                tree = context.with_skills(self._standing, [self._skills[name] for name in present])
            else:
                tree = context.without_skills(self._standing, [s for n, s in self._skills.items() if n not in present])
            changes = agent_files.changes(self._standing, tree)
            draws.append(Draw(task=task, repeat=repeat, parts=present, changes=changes))
        return replace(arm, draws=tuple(draws))

    def _pairs(self, rounds: Sequence[Round]) -> dict[Round, tuple[Side, Side] | None]:
        """Return the two sides of each round, or None where its trials are no evidence yet."""
        halves = [self._context.arms.outcomes(arm) for arm in self._arms]
        policy, scope = ErrorPolicy(halves), self._context.arms.scope(halves)
        needs_checks = self._context.config.objective() == "accepted"

        def side(half: Outcomes, trial: Trial) -> Side:
            return Side(
                skills=frozenset(parts_in(trial)),
                passed=bool(policy.sure_passes(half, [trial])),
                accepted=bool(policy.sure_passes(scope.accepted(half), [trial])),
                cost=AMOUNTS["cost"](trial) if trial.scored else None,
                time=AMOUNTS["time"](trial) if trial.scored else None,
            )

        def pair(task: str, repeat: int) -> tuple[Side, Side] | None:
            # An error that is not explained counts as a failure of the half that had it.
            found = [
                (half, trial)
                for half in halves
                for trial in half.of(task)
                if trial.repeat == repeat and (trial.scored or policy.is_second_try(half, trial))
            ]
            trials = [trial for _, trial in found]
            if (
                [half for half, _ in found] != halves
                or not any(t.scored for t in trials)
                or grading_differences(trials)
            ):
                return None
            if needs_checks and self._context.arms.scope([Outcomes("", trials)]).unsettled:
                return None
            one, other = (side(*each) for each in found)
            return (one, other) if one.skills ^ other.skills == self._skills.keys() else None

        return {each: pair(*each) for each in rounds}
