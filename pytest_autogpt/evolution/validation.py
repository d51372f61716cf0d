"""Testing one skill on the held-out tasks."""

import secrets
from functools import partial

from pytest_autogpt.core.front_matter import SkillError
from pytest_autogpt.core.trees import Tree
from pytest_autogpt.evolution import agent_files, forecast, leaks
from pytest_autogpt.evolution.arms import require_trials
from pytest_autogpt.evolution.context import EvolutionContext
from pytest_autogpt.evolution.experiment import Experiment
from pytest_autogpt.evolution.held_out import Baseline, HeldOutAttempt
from pytest_autogpt.evolution.measuring import measure
from pytest_autogpt.evolution.sentences import describe_measurement
from pytest_autogpt.evolution.skills import history
from pytest_autogpt.evolution.skills.library import Version
from pytest_autogpt.run.plan import Arm
from pytest_autogpt.tasks.giveaways import Giveaways
from pytest_autogpt.tasks.registry import real_fixes


def validate(context: EvolutionContext, version: Version) -> history.Measured:
    """Test a version that is in production by taking it out, and any other by adding it."""
    skill = version.skill
    standing = context.standing()
    key = context.set_up_keys()[0]
    question: history.Question
    if version.state != "production":
        question = "add"
        without = standing
        with_skill = context.with_skills(standing, [skill])
    else:
        question = "remove"
        without = context.without_skills(standing, [skill])
        with_skill = standing
        _check_removal(context, version, is_there=without != with_skill)

    subjects = context.set_up.keys.digests(without, with_skill)
    resumed = context.attempts.resumable(version, subjects, context.aim, context.tasks.in_use, context.aliases)
    attempt = resumed or _begin(context, version, question, subjects[0], standing)
    experiment = Experiment(
        context.arms,
        attempt,
        attempt.design,
        partial(_arms, context, skill.name, without, with_skill),
        save=context.attempts.save,
        label=skill.name,
    )
    context.say(forecast.of_attempt(context, experiment, skill.name, is_resumed=bool(resumed)))
    experiment.decide()

    fingerprint = agent_files.as_agent_files(standing).fingerprint()
    measured = measure(context, experiment, version, fingerprint, key)
    context.record_result(measured)
    context.say(describe_measurement(measured))
    return measured


def _arms(
    context: EvolutionContext, name: str, without: Tree, with_skill: Tree, attempt: HeldOutAttempt
) -> tuple[Arm, Arm]:
    """Return the arm without the skill and the arm with it. The one whose files stand in the checkout is shared."""
    arm = partial(context.arms.arm, "held-out")
    shared_salt = attempt.baseline.salt
    if attempt.shared_arm == "with":
        return arm(f"without-{name}", without, attempt.id), arm("", with_skill, shared_salt)
    return arm("", without, shared_salt), arm(name, with_skill, attempt.id)


def _check_removal(context: EvolutionContext, version: Version, *, is_there: bool) -> None:
    name = version.skill.name
    agent = context.set_up.agent.name
    if not is_there:
        raise SkillError(
            f"`{name}` is in production, but not among the checkout's agent files. "
            f"Restore it, or run `autogpt skills rollback {name}`."
        )
    if not context.is_loaded(version):
        where = "lies in the folder of" if version.is_own else "was promoted for"
        raise SkillError(f"`{name}` {where} another kind of agent than {agent}. Name that with --agent.")


def _begin(
    context: EvolutionContext, version: Version, question: history.Question, subject: str, standing: Tree
) -> HeldOutAttempt:
    tasks = context.tasks
    first_cutoff = []
    if not context.library.split().cutoffs:
        first_cutoff = tasks.next_cutoff()
    held = tasks.held_out(first_cutoff)
    number = context.attempts.next_number(question, tasks)
    fixes = real_fixes(context.git, held)
    given_away = leaks.given_away_by([version.skill], fixes, tasks.verifications)
    # With the answer in the files that both arms get, a task could show neither a gain nor harm.
    unfair = given_away[version.skill.name].union(Giveaways(context.git, held).in_files(standing))
    fair_count = len(held) - len(unfair)
    design = context.design(number, question)
    # These come first: an attempt that could not run must not be counted, nor a cutoff fixed for it.
    tasks.require(design, number, fair_count, len(unfair))
    context.set_up.agent.check()
    require_trials(context.budget)
    for cutoff in first_cutoff:
        context.record_result(cutoff)
        context.say(tasks.describe())
    days = context.config.evolve.baseline_days
    if design.objective == "time":
        # How long a run takes depends on the day's load, so times are compared only with those of the same hour.
        days = 0
    keys = context.set_up.keys.digests(standing)
    stricter = context.design(number, question, reuses_baseline=True)
    baseline = None
    if fair_count >= stricter.fewest_tasks():
        baseline = context.attempts.stored_baseline(keys, days)
    if baseline and _reports_model(context, standing, baseline[0]):
        design = stricter
    else:
        seed = secrets.token_hex(6)
        baseline = (Baseline.new(keys[0]), seed)
    return context.attempts.begin(
        version, design, tasks, unfair=unfair, subject=subject, aim=context.aim, baseline=baseline
    )


def _reports_model(context: EvolutionContext, standing: Tree, baseline: Baseline) -> bool:
    """A model that is not reported may have improved unseen, and any skill would get the credit."""
    arm = context.arms.arm("held-out", "", standing, baseline.salt)
    return any(trial.run and trial.run.model for trial in context.arms.outcomes(arm).trials)
