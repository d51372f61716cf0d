"""Running a screening: of candidates on training tasks, or of the skills in production on held-out ones.

It proves nothing, and saves attempts for the skills that are likely to pass. `analysis.screening` has the design.
"""

import secrets
from collections.abc import Collection, Sequence
from dataclasses import replace

from pytest_autogpt.analysis.checks import CheckScope
from pytest_autogpt.analysis.error_policy import ErrorPolicy
from pytest_autogpt.analysis.measures import AMOUNTS
from pytest_autogpt.analysis.outcomes import Outcomes, grading_differences
from pytest_autogpt.analysis.screening import SUSPECT_ODDS, Screen, Side
from pytest_autogpt.core.files import write_whole
from pytest_autogpt.core.front_matter import SkillError
from pytest_autogpt.core.keys import digest
from pytest_autogpt.core.records import Task, Trial
from pytest_autogpt.core.serialization import to_json
from pytest_autogpt.core.text import count
from pytest_autogpt.core.trees import Tree
from pytest_autogpt.evolution import agent_files, leaks
from pytest_autogpt.evolution.arms import OutOfMoneyError, too_many_errors
from pytest_autogpt.evolution.context import EvolutionContext
from pytest_autogpt.evolution.learning import stored_trials
from pytest_autogpt.evolution.screening_plan import ScreeningPlan, plan_file, stored_plan
from pytest_autogpt.evolution.sentences import describe_screening
from pytest_autogpt.evolution.skills import history
from pytest_autogpt.evolution.skills.library import Version
from pytest_autogpt.evolution.skills.split import Landmark
from pytest_autogpt.run.halves import Draw, random_half
from pytest_autogpt.run.plan import Arm
from pytest_autogpt.tasks.registry import real_fixes

TaskRepeat = tuple[str, int]
"""A task, and the number of its repeat. Each half of a screening has one trial of it."""

_OUTCOMES = {
    ("add", True): "It looks promising.",
    ("add", False): "It stays a candidate.",
    ("remove", True): "It looks harmful.",
    ("remove", False): "It stays.",
}


def screen(context: EvolutionContext, waiting: Sequence[Version], question: history.Question) -> None:
    """Screen at least one of the `waiting` versions, and as many as can be screened together."""
    file = plan_file(context.folder, question)
    subjects = [digest([key, context.aim]) for key in context.set_up.keys.digests(context.standing())]
    versions = _versions_by_key(context)
    plan = stored_plan(context.folder, question)
    if not plan or plan.subject not in subjects or not _can_resume(context, plan, waiting, question):
        plan = _new_plan(context, waiting, question, subjects[0])
        write_whole(file, to_json(plan).encode())
    screening = _Screening(context, plan, [versions[key] for key in plan.versions], question)
    screening.run()
    for version in waiting:
        if _key(version) in plan.versions:
            event = screening.result(version)
            context.record_result(event)
            outcome = _OUTCOMES[question, event.passed]
            context.say(f"{version.skill.name}: {describe_screening(event)} {outcome}")
    file.unlink()


def _can_resume(
    context: EvolutionContext, plan: ScreeningPlan, waiting: Sequence[Version], question: history.Question
) -> bool:
    """Return whether a plan still has half of its tasks and all of its versions, of which one is waiting."""
    usable = {task.id for task in _usable_tasks(context, question)}
    remaining = [task for task in plan.tasks if context.aliases.get(task, task) in usable]
    if 2 * len(remaining) < len(plan.tasks):
        return False
    if not any(_key(version) in plan.versions for version in waiting):
        return False
    return _versions_by_key(context).keys() >= set(plan.versions)


def _usable_tasks(context: EvolutionContext, question: history.Question) -> Sequence[Task]:
    if question == "add":
        return context.tasks.training()
    # Skills in production were learnt from the training tasks, and would look too good there.
    return context.tasks.held_out()


def _versions_by_key(context: EvolutionContext) -> dict[str, Version]:
    versions = {}
    for entry in context.library.entries.values():
        for version in entry.versions.values():
            versions[_key(version)] = version
        if entry.own:
            versions[_key(entry.own)] = entry.own
    return versions


def _key(version: Version) -> str:
    return f"{version.skill.name}@{version.skill.version}"


def _new_plan(
    context: EvolutionContext, waiting: Sequence[Version], question: history.Question, subject: str
) -> ScreeningPlan:
    plan_id = secrets.token_hex(6)
    tasks = [task.id for task in _usable_tasks(context, question)]
    known: dict[str, bool] = {}
    if question == "remove":
        tasks.sort(key=lambda task: digest([plan_id, task]))
    else:
        waiting = _compatible(context, waiting)
        known = _known_successes(context)
        # A gain can show where the agent has failed.
        tasks.sort(key=lambda task: known.get(task, True))
    return ScreeningPlan(
        id=plan_id,
        subject=subject,
        versions=[_key(version) for version in waiting],
        tasks=tasks[: context.tasks.screened],
        known=known,
    )


def _known_successes(context: EvolutionContext) -> dict[str, bool]:
    """Return whether the stored trial of each training task met the objective, if that is a rate."""
    objective = context.config.objective()
    if objective not in ("tests", "accepted"):
        return {}
    trials = stored_trials(context, any_agent=False)
    if objective == "accepted":
        return {trial.task: trial.passed and not trial.checks_failed for trial in trials}
    return {trial.task: trial.passed for trial in trials}


def _compatible(context: EvolutionContext, waiting: Sequence[Version]) -> list[Version]:
    """Return candidates that can all be installed at once. Two cuts of one part cannot."""
    chosen = []
    tree = context.standing()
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
        self._context = context
        self._plan = plan
        self._question = question
        self._skills = {version.skill.name: version.skill for version in versions}
        self._tasks = {task.id: task for task in _usable_tasks(context, question)}
        planned = [context.aliases.get(task, task) for task in plan.tasks]
        tasks = [task for task in dict.fromkeys(planned) if task in self._tasks]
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
            missing = [task_repeat for task_repeat, pair in self._pairs(stage).items() if not pair]
            if missing:
                self._buy(missing, len(stage))
            for (task, _), pair in self._pairs(stage).items():
                if pair:
                    given_away_by = [name for name, tasks in self._unfair.items() if task in tasks]
                    self._screen.add(task, *pair, given_away_by)
                    self._tallied += 1

    def result(self, version: Version) -> history.Screened:
        standing = self._screen.standings[version.skill.name]
        tally = standing.objective
        if self._question == "remove":
            passed = standing.odds >= SUSPECT_ODDS
            wins = tally.losses
            losses = tally.wins
        else:
            passed = standing.goes_on
            wins = tally.wins
            losses = tally.losses
        return history.Screened(
            name=version.skill.name,
            version=version.skill.version,
            own=version.is_own,
            question=self._question,
            passed=passed,
            tasks=len(self._screen.tasks_used - self._unfair[version.skill.name]),
            pairs=standing.pairs,
            wins=wins,
            losses=losses,
            cost_ratio=standing.cost_ratio,
            odds=round(standing.odds, 4),
            batch=self._plan.id,
            aim=self._context.aim,
            context=self._context.set_up_keys()[0],
            newest=Landmark.of(self._context.tasks.valid[0]),
        )

    def _buy(self, missing: Sequence[TaskRepeat], stage_size: int) -> None:
        runner = self._context.arms
        label = f"Screening {count(len(self._skills), 'skill')}"

        def count_complete() -> int:
            stored = stage_size - len(missing)
            bought = [pair for pair in self._pairs(missing).values() if pair]
            return self._tallied + stored + len(bought)

        def show_progress(lost: Collection[str]) -> bool:
            most = count(self._screen.most_pairs, "pair")
            self._context.progress(f"{label}: {count_complete()} of at most {most}")
            return False

        arms = [self._with_draws(arm, side, missing) for side, arm in enumerate(self._arms)]
        tasks = list(dict.fromkeys(task for task, _ in missing))
        repeats = max(repeat for _, repeat in missing)
        ran = runner.run(arms, tasks, repeats, show_progress)
        # A skill that crashes the agent looks like an outage. Only a real one lets no further trial through.
        while ran.outage and ran.scored:
            ran = runner.run(arms, tasks, repeats, show_progress)
        if ran.out_of_money:
            raise OutOfMoneyError(runner.budget)
        is_cut_short = ran.outage and not self._both_halves_tried(missing)
        if is_cut_short or 2 * count_complete() < self._screen.pairs_asked:
            raise too_many_errors(ran, len(tasks))

    def _both_halves_tried(self, task_repeats: Sequence[TaskRepeat]) -> bool:
        for arm in self._arms:
            tried = {(trial.task, trial.repeat) for trial in self._context.arms.outcomes(arm).trials}
            if not tried.issuperset(task_repeats):
                return False
        return True

    def _with_draws(self, arm: Arm, side: int, task_repeats: Sequence[TaskRepeat]) -> Arm:
        draws = []
        for task, repeat in task_repeats:
            present = random_half(list(self._skills), side, self._tasks[task], repeat)
            changes = agent_files.changes(self._standing, self._files_with(present))
            draws.append(Draw(task=task, repeat=repeat, parts=present, changes=changes))
        return replace(arm, draws=tuple(draws))

    def _files_with(self, present: Sequence[str]) -> Tree:
        """Return the agent files that have just these of the screened skills."""
        if self._question == "add":
            added = [self._skills[name] for name in present]
            return self._context.with_skills(self._standing, added)
        absent = [skill for name, skill in self._skills.items() if name not in present]
        return self._context.without_skills(self._standing, absent)

    def _pairs(self, task_repeats: Sequence[TaskRepeat]) -> dict[TaskRepeat, tuple[Side, Side] | None]:
        """Return the two sides of each task's repeat, or None where its trials are no evidence yet."""
        halves = [self._context.arms.outcomes(arm) for arm in self._arms]
        policy = ErrorPolicy(halves)
        scope = self._context.arms.scope(halves)
        return {task_repeat: self._pair(task_repeat, halves, policy, scope) for task_repeat in task_repeats}

    def _pair(
        self, task_repeat: TaskRepeat, halves: Sequence[Outcomes], policy: ErrorPolicy, scope: CheckScope
    ) -> tuple[Side, Side] | None:
        trials = []
        for half in halves:
            counted = _counted_trials(half, task_repeat, policy)
            if len(counted) != 1:
                return None
            trials.append(counted[0])
        if not any(trial.scored for trial in trials) or grading_differences(trials):
            return None
        needs_checks = self._context.config.objective() == "accepted"
        if needs_checks and self._context.arms.scope([Outcomes("", trials)]).unsettled:
            return None
        one = _side(halves[0], trials[0], policy, scope)
        other = _side(halves[1], trials[1], policy, scope)
        if one.skills ^ other.skills != self._skills.keys():
            return None
        return one, other


def _counted_trials(half: Outcomes, task_repeat: TaskRepeat, policy: ErrorPolicy) -> list[Trial]:
    task, repeat = task_repeat
    trials = [trial for trial in half.of(task) if trial.repeat == repeat]
    # An error that is not explained counts as a failure of the half that had it.
    return [trial for trial in trials if trial.scored or policy.is_second_try(half, trial)]


def _side(half: Outcomes, trial: Trial, policy: ErrorPolicy, scope: CheckScope) -> Side:
    return Side(
        skills=frozenset(trial.parts),
        passed=bool(policy.sure_passes(half, [trial])),
        accepted=bool(policy.sure_passes(scope.accepted(half), [trial])),
        cost=AMOUNTS["cost"](trial) if trial.scored else None,
        time=AMOUNTS["time"](trial) if trial.scored else None,
    )
