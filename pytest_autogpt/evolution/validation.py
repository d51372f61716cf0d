"""Testing one skill on the held-out tasks, and recording what was measured."""

import secrets
from statistics import fmean

from pytest_autogpt.analysis import sequential
from pytest_autogpt.analysis.comparison import MARGIN, usual_cost
from pytest_autogpt.core.front_matter import SkillError
from pytest_autogpt.core.keys import digest
from pytest_autogpt.core.text import count, dollars
from pytest_autogpt.evolution import agent_files, held_out, leaks
from pytest_autogpt.evolution.context import EvolutionContext
from pytest_autogpt.evolution.experiment import Experiment
from pytest_autogpt.evolution.report import describe_measurement
from pytest_autogpt.evolution.skills import history
from pytest_autogpt.evolution.skills.format import Skill
from pytest_autogpt.evolution.skills.library import Version
from pytest_autogpt.tasks.registry import real_fixes


def validate(lab: EvolutionContext, version: Version, seed: str | None = None) -> history.Measured:
    """A version in production is tested by taking it out, and any other by adding it.

    Candidates that were all written before the first of them is tested may be given one `seed`.
    """
    skill, standing, context = version.skill, lab.harness(), lab.context()
    question: history.Question = "remove" if version.state == "production" else "add"
    if question == "add":
        without, with_skill = standing, lab.harness_with(skill)
    else:
        without, with_skill = agent_files.without_skill(standing, lab.library, skill.name), standing
        _check_removal(lab, skill, is_there=without != with_skill)

    subject = digest([lab.set_up.settings, without, with_skill])
    resumed = held_out.unfinished(lab, skill, subject)
    attempt = resumed or _begin(lab, skill, question, subject, seed or secrets.token_hex(6))
    arms = (lab.arm("held-out", "", without, attempt.seed), lab.arm("held-out", skill.name, with_skill, attempt.id))
    trials, each = 2 * attempt.repeats * len(attempt.tasks), usual_cost(arms[0].revision, lab.store)
    lab.say(
        f"{'Resuming' if resumed else 'Testing'} {skill.name}{' by taking it out' if question == 'remove' else ''}, "
        f"attempt {attempt.number}: {count(len(attempt.tasks), 'held-out task')}, {trials} trials "
        f"unless it stops early; estimated cost {dollars(None if each is None else each * trials)}; "
        f"{f'{dollars(lab.purse.cap - lab.purse.spent)} of the budget left' if lab.purse.cap else 'no cap'}."
    )
    experiment = Experiment(lab, attempt, arms, label=skill.name, weigh_costs=question == "add")
    experiment.decide()

    measured = _measure(experiment, skill, question, agent_files.as_agent_files(standing).fingerprint(), context)
    lab.library.record(measured)
    lab.say(describe_measurement(measured))
    return measured


def _check_removal(lab: EvolutionContext, skill: Skill, *, is_there: bool) -> None:
    if not is_there:
        raise SkillError(
            f"`{skill.name}` is in production, but not among the checkout's agent files. "
            f"Restore it, or run `autogpt skills rollback {skill.name}`."
        )
    if lab.library.entry(skill.name).promotions[-1].place != lab.place:
        raise SkillError(
            f"`{skill.name}` was promoted for another kind of agent than {lab.set_up.agent.name}. "
            "Name that with --agent."
        )


def _begin(
    lab: EvolutionContext, skill: Skill, question: history.Question, subject: str, seed: str
) -> held_out.Attempt:
    first_cutoff = None if lab.library.cutoffs else lab.next_cutoff()
    held = lab.split(first_cutoff)[1]
    unfair = {
        *leaks.named_by(skill, [task.id for task in held], lab.verifications),
        *leaks.Fixes(real_fixes(lab.git, held)).copied_by(skill),
    }
    tasks = [task for task in held if task.id not in unfair]
    # These come first: an attempt that could not run must not be counted, nor a cutoff fixed for it.
    held_out.require_tasks(lab, held_out.next_number(lab, question), len(tasks), len(unfair))
    lab.set_up.agent.check()
    lab.purse.left()
    if first_cutoff:
        lab.fix_cutoff(first_cutoff)
    return held_out.begin(lab, skill, question, subject, tasks, held, seed)


def _measure(
    experiment: Experiment, skill: Skill, question: history.Question, standing: str, context: str
) -> history.Measured:
    lab, attempt, decided = experiment.lab, experiment.attempt, experiment.gate
    assert decided.verdict
    gains = [pair.most if decided.verdict == "worse" else pair.least for pair in decided.pairs]
    costs = [pair.costs for pair in decided.pairs if pair.costs]
    old, new = map(lab.outcomes, experiment.arms)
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
        agent=lab.set_up.agent.name,
        model=", ".join(sorted({run.model for run in runs if run.model})) or lab.config.bench.model or None,
        agent_version=", ".join(sorted({run.version for run in runs if run.version})) or None,
        loaded=round(fmean(skill.name in run.skills for run in watched), 4)
        if watched and skill.kind == "skill"
        else None,
        tasks_needed=needed if decided.verdict == "inconclusive" else None,
        harness=standing,
        context=context,
        place=lab.place,
    )
