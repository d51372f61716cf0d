"""From training trials to candidates."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from importlib.resources import files

from pytest_autogpt.agents.files.parts import Part, parts_of
from pytest_autogpt.agents.files.reading import files_at, read_agent_files
from pytest_autogpt.agents.registry import DRY_RUNS
from pytest_autogpt.analysis.selection import outcomes_of
from pytest_autogpt.core.config import Objective
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.front_matter import SkillError
from pytest_autogpt.core.keys import digest
from pytest_autogpt.core.records import TRAINING, Task, Trial
from pytest_autogpt.core.text import count
from pytest_autogpt.core.trees import Tree
from pytest_autogpt.evolution import admission, agent_files
from pytest_autogpt.evolution.arms import OutOfMoneyError, require_money
from pytest_autogpt.evolution.context import EvolutionContext
from pytest_autogpt.evolution.engine import SetUp
from pytest_autogpt.evolution.evidence import Evidence
from pytest_autogpt.evolution.leaks import Censor, Fixes
from pytest_autogpt.evolution.learner import LearnerRun, run_learner, stored_run
from pytest_autogpt.evolution.skills import history
from pytest_autogpt.evolution.skills.format import Skill, parse_skill
from pytest_autogpt.tasks.registry import load_sources, real_fixes

_GOALS: dict[Objective, str] = {
    "tests": "to solve more of them, or to cost much less. Begin with the failures.",
    "accepted": (
        "to get more patches accepted: they pass the tests and every check that the maintainers hold a change to. "
        "Begin with the checks' findings. A patch is accepted only if it keeps all the rules at once, so put the "
        "rules that the agent often breaks into one note."
    ),
    "cost": "to cost less, and to solve as many. Begin with what the dear runs did that the cheap ones did not.",
    "time": "to take less time, and to solve as many. Begin with what the dear runs did that the cheap ones did not.",
}


def train(context: EvolutionContext, tasks: Sequence[Task]) -> list[Trial]:
    """Return one trial of each task, with the agent files as they stand."""
    arm = context.arms.arm(TRAINING, "", context.standing())
    if not tasks:
        raise AutogptError(f"No task is left for training, so there is nothing to learn from. {context.tasks.cure()}")
    outcomes = context.arms.run_once_each("Training trials", arm, [task.id for task in tasks])
    trials = [outcomes.scored[task.id][0] for task in tasks if task.id in outcomes.scored]
    solved = f"the agent solved {sum(trial.passed for trial in trials)} of {count(len(trials), 'task')}"
    accepted = sum(bool(trial.accepted) for trial in trials)
    context.say(f"Training: {solved}{f', {accepted} with every check passed' * any(t.checks for t in trials)}.")
    return trials


def stored_trials(context: EvolutionContext, *, any_agent: bool) -> list[Trial]:
    """Return the newest trial of each training task that a benchmark or a training run has paid for."""
    revisions = [revision for revision in context.store.revisions() if revision.purpose in ("", TRAINING)]
    chosen = [revision for revision in revisions if context.set_up.keys.is_agent_of(revision)]
    if any_agent and not chosen:
        chosen = [each for each in revisions if each.setup.get("agent") not in DRY_RUNS][-1:]
    newest = {
        t.task: t for each in chosen for t in outcomes_of(context.store, each, context.aliases).trials if t.scored
    }
    return [newest[task.id] for task in context.tasks.training() if task.id in newest][: context.config.evolve.train]


def learn(
    context: EvolutionContext, learner: SetUp, trials: Sequence[Trial], tried: Sequence[Task] = ()
) -> list[Skill]:
    """Return the candidates that were admitted. The `tried` tasks count as studied, even those that gave no trial."""
    training, standing = context.tasks.training(), context.standing()
    diffs = real_fixes(context.git, training)
    answer = _ask(context, learner, trials, diffs)
    proposals, kept_in = _proposals(answer.written), answer.files.folder
    if "spend_limit" in answer.run.flags and not proposals:
        answer.finish()
        raise OutOfMoneyError(context.budget)
    if answer.run.unavailable or (answer.run.timed_out and not proposals):
        answer.finish()
        raise AutogptError(f"The learner could not work: {answer.run.unavailable or 'it timed out'}\nSee {kept_in}")

    fixes, accepted, refused = Fixes(diffs), list[Skill](), {}
    for name, proposed in proposals.items():
        try:
            skill = agent_files.bound(parse_skill(name, proposed), standing, context.library)
            if skill.part and skill.part not in {part.name for part in _parts(context)}:
                raise SkillError(f"{skill.part} is not among the parts that it may cut.")
            admission.check_learnt(skill, context.library, standing, fixes)
            context.with_skills(standing, [skill])
            if len(accepted) == context.config.evolve.candidates:
                raise SkillError(f"The learner was asked for at most {len(accepted)}.")
        except SkillError as error:
            refused[name] = str(error)
            context.say(f"Refused {name}: {error}")
        else:
            verb = "Edited" if name in context.library.entries else "New"
            context.library.add(skill, "learner")
            context.say(f"{verb} {skill.kind} {name}: {skill.description}")
            accepted.append(skill)
    if len(accepted) < max(1, len(proposals)):
        context.say(f"{'' if proposals else 'The learner proposed nothing. '}What it wrote and said is in {kept_in}")
    tasks = tuple(sorted({*(trial.task for trial in trials), *(task.id for task in tried)}))
    context.library.record(
        history.Learnt(
            learner=learner.agent.name,
            context=context.set_up_keys()[0],
            tasks=tasks,
            cost_usd=answer.run.cost_usd,
            changes=tuple(task.change for task in training if task.id in tasks and task.change),
            aim=context.aim,
            refused=refused,
        )
    )
    answer.finish()
    return accepted


def _ask(context: EvolutionContext, learner: SetUp, trials: Sequence[Trial], diffs: Mapping[str, str]) -> LearnerRun:
    """Have the learner study the trials, unless a command that was cut off has paid for just that."""
    studied = sorted(trial.id for trial in trials)
    aim = [context.aim] if context.aim else []
    requests = [
        digest([set_up, key, studied, *aim]) for set_up in learner.keys.forms() for key in context.set_up_keys()
    ]
    if stored := stored_run(context.store, requests, learner):
        context.say(f"Reading what {learner.agent.name} wrote before the last command was cut off, at no cost.")
        return stored
    require_money(context.budget)
    context.progress(f"Asking {learner.agent.name} to study {count(len(trials), 'trial')}")
    prompt = (
        (files(__package__) / "instructions.md")
        .read_text("utf-8")
        .format(
            goal=_GOALS[context.config.objective()],
            most=context.config.evolve.candidates,
            longest_rule=admission.LONGEST_RULE,
            longest_skill=admission.LONGEST_SKILL,
            most_edited=admission.MOST_WORDS_EDITED,
        )
    )
    given = Evidence(
        trials=trials,
        fixes=diffs,
        objective=context.config.objective(),
        agent_files=context.standing(),
        parts=_parts(context),
        censor=Censor(_held_out_lines(context)),
    ).files(context.store, context.library)
    return run_learner(context.store, requests[0], learner, prompt, given, budget=context.budget)


def _parts(context: EvolutionContext) -> list[Part]:
    """Return the parts that the learner may cut: the instructions that this agent loads."""
    parts = parts_of(context.set_up.agent, read_agent_files(context.git, "current"), files_at(context.git, None))
    return [part for part in parts if part.kind != "skill"]


def _held_out_lines(context: EvolutionContext) -> set[str]:
    """Return the lines of held-out tasks that a training task's snapshot may hold.

    A made task's answer may be older than any training task. And a made training task's snapshot has all of today's
    code, so then every line of a held-out task's files counts, unless a training file has it too.
    """
    held, made_for_training = context.tasks.held_out(), [task for task in context.tasks.training() if task.recipe]
    lines = Fixes(real_fixes(context.git, [task for task in held if task.recipe or made_for_training])).lines()
    for task in made_for_training[:1]:
        today = load_sources(context.git, task).after
        hidden, shown = (
            {line.strip() for path in today.keys() & paths for line in today[path].text.splitlines()}
            for paths in ({path for each in held for path in each.source_files}, context.library.split().training_files)
        )
        lines = (lines | hidden) - shown
    return lines


def _proposals(written: Tree) -> dict[str, Tree]:
    found: dict[str, Tree] = defaultdict(dict)
    for path in sorted(written):
        _, name, *rest = path.split("/")
        found[name]["/".join(rest)] = written[path]
    return found
