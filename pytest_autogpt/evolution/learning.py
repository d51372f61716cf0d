"""From training trials to candidates."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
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
from pytest_autogpt.evolution.leaks import Censor
from pytest_autogpt.evolution.learner import LearnerRun, run_learner, stored_run
from pytest_autogpt.evolution.skills import history
from pytest_autogpt.evolution.skills.format import Skill, parse_skill
from pytest_autogpt.tasks.giveaways import FixLines
from pytest_autogpt.tasks.registry import load_sources, real_fixes

_GOALS: dict[Objective, str] = {
    "tests": "to solve more of them, or to cost much less. Begin with the failures.",
    "accepted": (
        "to get more patches accepted: they pass the tests and every check that the maintainers hold a change to. "
        "Begin with the checks' findings. A patch is accepted only if it keeps all the rules at once, so put the "
        "rules that the agent often breaks into one note."
    ),
    "cost": "to cost less, and to solve as many. Begin with what the costly runs did that the cheap ones did not.",
    "time": "to take less time, and to solve as many. Begin with what the costly runs did that the cheap ones did not.",
}


def train(context: EvolutionContext, tasks: Sequence[Task]) -> list[Trial]:
    """Return one trial of each task, with the agent files as they stand."""
    arm = context.arms.arm(TRAINING, "", context.standing())
    if not tasks:
        raise AutogptError(f"No task is left for training, so there is nothing to learn from. {context.tasks.remedy()}")
    outcomes = context.arms.run_once_each("Training trials", arm, [task.id for task in tasks])
    trials = [outcomes.scored[task.id][0] for task in tasks if task.id in outcomes.scored]
    solved = sum(trial.passed for trial in trials)
    text = f"Training: the agent solved {solved} of {count(len(trials), 'task')}"
    if any(trial.checks for trial in trials):
        accepted = sum(bool(trial.accepted) for trial in trials)
        text += f", {accepted} with every check passed"
    context.say(f"{text}.")
    return trials


def stored_trials(context: EvolutionContext, *, any_agent: bool) -> list[Trial]:
    """Return the newest trial of each training task that a benchmark or a training run has paid for."""
    revisions = [revision for revision in context.store.revisions() if revision.purpose in ("", TRAINING)]
    chosen = [revision for revision in revisions if context.set_up.keys.is_agent_of(revision)]
    if any_agent and not chosen:
        real = [revision for revision in revisions if revision.setup.get("agent") not in DRY_RUNS]
        chosen = real[-1:]
    newest = {}
    for revision in chosen:
        for trial in outcomes_of(context.store, revision, context.aliases).trials:
            if trial.scored:
                newest[trial.task] = trial
    trials = [newest[task.id] for task in context.tasks.training() if task.id in newest]
    return trials[: context.config.evolve.train]


def learn(
    context: EvolutionContext, learner: SetUp, trials: Sequence[Trial], tried: Sequence[Task] = ()
) -> list[Skill]:
    """Return the candidates that were admitted. The `tried` tasks count as studied, even those that gave no trial."""
    training = context.tasks.training()
    standing = context.standing()
    diffs = real_fixes(context.git, training)
    answer = _ask_learner(context, learner, trials, diffs)
    proposals = _proposals(answer.written)
    kept_in = answer.files.folder
    if "spend_limit" in answer.run.flags and not proposals:
        answer.finish()
        raise OutOfMoneyError(context.budget)
    if answer.run.unavailable or (answer.run.timed_out and not proposals):
        answer.finish()
        cause = answer.run.unavailable or "it timed out"
        raise AutogptError(f"The learner could not work: {cause}\nSee {kept_in}")

    admitted, refused = _admit(context, proposals, standing, FixLines(diffs))
    if not proposals:
        context.say(f"The learner proposed nothing. What it wrote and said is in {kept_in}")
    elif refused:
        context.say(f"What it wrote and said is in {kept_in}")
    studied = {trial.task for trial in trials} | {task.id for task in tried}
    tasks = tuple(sorted(studied))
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
    return admitted


def _admit(
    context: EvolutionContext, proposals: Mapping[str, Tree], standing: Tree, fixes: FixLines
) -> tuple[list[Skill], dict[str, str]]:
    """Add the proposals that may be candidates. Return them, and why each of the others was refused."""
    admitted: list[Skill] = []
    refused = {}
    for name, proposed in proposals.items():
        try:
            skill = agent_files.bound(parse_skill(name, proposed), standing, context.library)
            if skill.part and skill.part not in {part.name for part in _parts(context)}:
                raise SkillError(f"{skill.part} is not among the parts that it may cut.")
            admission.check_learnt(skill, context.library, standing, fixes)
            context.with_skills(standing, [skill])
            if len(admitted) == context.config.evolve.candidates:
                raise SkillError(f"The learner was asked for at most {len(admitted)}.")
        except SkillError as error:
            refused[name] = str(error)
            context.say(f"Refused {name}: {error}")
        else:
            verb = "Edited" if name in context.library.entries else "New"
            context.library.add(skill, "learner")
            context.say(f"{verb} {skill.kind} {name}: {skill.description}")
            admitted.append(skill)
    return admitted, refused


def _ask_learner(
    context: EvolutionContext, learner: SetUp, trials: Sequence[Trial], diffs: Mapping[str, str]
) -> LearnerRun:
    """Have the learner study the trials, unless a command that was cut off has paid for just that."""
    requests = _request_keys(context, learner, trials)
    stored = stored_run(context.store, requests, learner)
    if stored:
        context.say(f"Reading what {learner.agent.name} wrote before the last command was cut off, at no cost.")
        return stored
    require_money(context.budget)
    context.progress(f"Asking {learner.agent.name} to study {count(len(trials), 'trial')}")
    prompt = _learner_prompt(context)
    evidence = Evidence(
        trials=trials,
        fixes=diffs,
        objective=context.config.objective(),
        checks=context.config.checks,
        agent_files=context.standing(),
        parts=_parts(context),
        censor=Censor(_held_out_lines(context)),
    )
    given = evidence.files(context.store, context.library)
    return run_learner(context.store, requests[0], learner, prompt, given, budget=context.budget)


def _request_keys(context: EvolutionContext, learner: SetUp, trials: Sequence[Trial]) -> list[str]:
    """Return the keys that a stored run on these trials may have. A new run gets the first."""
    studied = sorted(trial.id for trial in trials)
    keys = []
    for learner_set_up in learner.keys.forms():
        for agent_key in context.set_up_keys():
            request: list[object] = [learner_set_up, agent_key, studied]
            if context.aim:
                request.append(context.aim)
            keys.append(digest(request))
    return keys


def _learner_prompt(context: EvolutionContext) -> str:
    template = (files(__package__) / "instructions.md").read_text("utf-8")
    return template.format(
        goal=_GOALS[context.config.objective()],
        most=context.config.evolve.candidates,
        longest_rule=admission.LONGEST_RULE,
        longest_skill=admission.LONGEST_SKILL,
        most_edited=admission.MOST_WORDS_EDITED,
    )


def _parts(context: EvolutionContext) -> list[Part]:
    """Return the parts that the learner may cut: the instructions that this agent loads."""
    parts = parts_of(context.set_up.agent, read_agent_files(context.git, "current"), files_at(context.git, None))
    return [part for part in parts if part.is_prose]


def _held_out_lines(context: EvolutionContext) -> set[str]:
    """Return the lines of held-out tasks that a training task's snapshot may hold.

    A made task's answer may be older than any training task. And a made training task's snapshot has all of today's
    code, so then every line of a held-out task's files counts, unless a training file has it too.
    """
    held = context.tasks.held_out()
    made_for_training = [task for task in context.tasks.training() if task.recipe]
    if not made_for_training:
        made = [task for task in held if task.recipe]
        return FixLines(real_fixes(context.git, made)).lines()
    in_fixes = FixLines(real_fixes(context.git, held)).lines()
    today = load_sources(context.git, made_for_training[0]).after
    held_out_files = {path for task in held for path in task.source_files}
    hidden = _lines_of(today, held_out_files)
    shown = _lines_of(today, context.library.split().training_files)
    return (in_fixes | hidden) - shown


def _lines_of(tree: Tree, paths: Collection[str]) -> set[str]:
    lines: set[str] = set()
    for path in tree.keys() & paths:
        lines.update(line.strip() for line in tree[path].text.splitlines())
    return lines


def _proposals(written: Tree) -> dict[str, Tree]:
    proposals: dict[str, Tree] = defaultdict(dict)
    for path in sorted(written):
        _, name, *rest = path.split("/")
        proposals[name]["/".join(rest)] = written[path]
    return proposals
