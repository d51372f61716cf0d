"""Testing one skill on the held-out tasks, and recording what was measured."""

import secrets
from statistics import fmean

from pytest_autogpt.analysis import sequential
from pytest_autogpt.analysis.selection import usual_cost
from pytest_autogpt.analysis.stats import MARGIN
from pytest_autogpt.core.front_matter import SkillError
from pytest_autogpt.core.text import count, dollars
from pytest_autogpt.evolution import agent_files, leaks
from pytest_autogpt.evolution.arms import require_money
from pytest_autogpt.evolution.context import EvolutionContext
from pytest_autogpt.evolution.experiment import Experiment
from pytest_autogpt.evolution.held_out import HeldOutAttempt
from pytest_autogpt.evolution.report import describe_measurement
from pytest_autogpt.evolution.skills import history
from pytest_autogpt.evolution.skills.format import Skill
from pytest_autogpt.evolution.skills.library import Version
from pytest_autogpt.tasks.registry import real_fixes


def validate(context: EvolutionContext, version: Version, seed: str | None = None) -> history.Measured:
    """Test a version that is in production by taking it out, and any other by adding it.

    Candidates that were all written before the first of them is tested may be given one `seed`.
    """
    skill, standing, key = version.skill, context.standing(), context.set_up_keys()[0]
    question: history.Question = "remove" if version.state == "production" else "add"
    if question == "add":
        without, with_skill = standing, context.with_skill(skill)
    else:
        without, with_skill = agent_files.without_skill(standing, context.library, skill.name), standing
        _check_removal(context, skill, is_there=without != with_skill)

    subjects = context.set_up.keys.digests(without, with_skill)
    resumed = context.attempts.resumable(skill, subjects, context.tasks.in_use, context.aliases)
    attempt = resumed or _begin(context, skill, question, subjects[0], seed or secrets.token_hex(6))
    arms = (
        context.arms.arm("held-out", "", without, attempt.seed),
        context.arms.arm("held-out", skill.name, with_skill, attempt.id),
    )
    trials, each = 2 * attempt.repeats * len(attempt.tasks), usual_cost(arms[0].revision, context.store)
    context.say(
        f"{'Resuming' if resumed else 'Testing'} {skill.name}{' by taking it out' if question == 'remove' else ''}, "
        f"attempt {attempt.number}: {count(len(attempt.tasks), 'held-out task')}, {trials} trials "
        f"unless it stops early; estimated cost {dollars(None if each is None else each * trials)}; "
        f"{f'{dollars(context.budget.left)} of the budget left' if context.budget.cap else 'no cap'}."
    )
    experiment = Experiment(
        context.arms, attempt, arms, save=context.attempts.save, label=skill.name, weigh_costs=question == "add"
    )
    experiment.decide()

    measured = _measure(context, experiment, skill, question, agent_files.as_agent_files(standing).fingerprint(), key)
    context.library.record(measured)
    context.say(describe_measurement(measured))
    return measured


def _check_removal(context: EvolutionContext, skill: Skill, *, is_there: bool) -> None:
    if not is_there:
        raise SkillError(
            f"`{skill.name}` is in production, but not among the checkout's agent files. "
            f"Restore it, or run `autogpt skills rollback {skill.name}`."
        )
    if context.library.entry(skill.name).promotions[-1].place != context.place:
        raise SkillError(
            f"`{skill.name}` was promoted for another kind of agent than {context.set_up.agent.name}. "
            "Name that with --agent."
        )


def _begin(
    context: EvolutionContext, skill: Skill, question: history.Question, subject: str, seed: str
) -> HeldOutAttempt:
    first_cutoff = None if context.library.cutoffs else context.tasks.next_cutoff()
    held = context.tasks.held_out(first_cutoff)
    unfair = {
        *leaks.named_by(skill, [task.id for task in held], context.tasks.verifications),
        *leaks.Fixes(real_fixes(context.git, held)).copied_by(skill),
    }
    # These come first: an attempt that could not run must not be counted, nor a cutoff fixed for it.
    context.tasks.require(context.attempts.next_number(question, context.tasks), len(held) - len(unfair), len(unfair))
    context.set_up.agent.check()
    require_money(context.budget)
    if first_cutoff:
        context.tasks.fix_cutoff(first_cutoff)
    return context.attempts.begin(
        skill, question, context.tasks, unfair=unfair, subject=subject, seed=seed, repeats=context.config.evolve.repeats
    )


def _measure(
    context: EvolutionContext, experiment: Experiment, skill: Skill, question: history.Question, standing: str, key: str
) -> history.Measured:
    attempt, decided = experiment.attempt, experiment.gate
    assert decided.verdict
    gains = [pair.most if decided.verdict == "worse" else pair.least for pair in decided.pairs]
    costs = [pair.costs for pair in decided.pairs if pair.costs]
    old, new = map(context.arms.outcomes, experiment.arms)
    # A baseline that is shared may hold more tasks than this attempt came to.
    reached, began = {trial.task for trial in new.trials}, min((trial.started for trial in new.trials), default=0)
    own = [trial for trial in (*old.trials, *new.trials) if trial.task in reached or trial.started >= began]
    runs = [trial.run for trial in own if trial.run]
    prices = [run.cost_usd for run in runs if not run.unavailable or run.cost_usd]
    # Only the presets say which skills they load, and they also count their model calls.
    watched = [t.run for t in new.trials if t.scored and t.run and (t.run.skills or t.run.model_calls is not None)]
    effect, (low, high) = fmean(gains), decided.interval()
    needed = sequential.tasks_needed(
        max(abs(effect), MARGIN), sequential.error_share(attempt.number + 1), attempt.repeats
    )
    return history.Measured(
        name=skill.name,
        version=skill.version,
        attempt=attempt.id,
        question=question,
        number=attempt.number,
        verdict=decided.verdict,
        effect=round(effect, 6),
        interval=(round(min(low, effect), 6), round(max(high, effect), 6)),
        confidence=round(1 - 2 * decided.alpha, 6),
        tasks=len(gains),
        wins=sum(gain > 0 for gain in gains),
        losses=sum(gain < 0 for gain in gains),
        left_out=attempt.left_out,
        trials=len(runs),
        cost_usd=None if None in prices else round(sum(filter(None, prices)), 6),
        cost_ratio=round(sum(new for _, new in costs) / total, 4) if (total := sum(old for old, _ in costs)) else None,
        agent=context.set_up.agent.name,
        model=", ".join(sorted({run.model for run in runs if run.model})) or context.config.bench.model or None,
        agent_version=", ".join(sorted({run.version for run in runs if run.version})) or None,
        loaded=round(fmean(skill.name in run.skills for run in watched), 4)
        if watched and skill.kind == "skill"
        else None,
        tasks_needed=needed if decided.verdict == "inconclusive" else None,
        harness=standing,
        context=key,
        place=context.place,
    )
