"""From training trials to candidates."""

import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from importlib.resources import files
from pathlib import Path

from pytest_autogpt.agents.registry import DRY_RUNS
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.files import write_whole
from pytest_autogpt.core.front_matter import SkillError
from pytest_autogpt.core.records import Task, Trial
from pytest_autogpt.core.settings import EnvironmentSettings
from pytest_autogpt.core.text import count
from pytest_autogpt.core.trees import Tree
from pytest_autogpt.evolution import admission, evidence
from pytest_autogpt.evolution.context import EvolutionContext
from pytest_autogpt.evolution.engine import SetUp
from pytest_autogpt.evolution.leaks import Fixes
from pytest_autogpt.evolution.learner import LearnerRun, run_learner
from pytest_autogpt.evolution.skills import history
from pytest_autogpt.evolution.skills.format import Skill, parse_skill
from pytest_autogpt.execution.context import WorkerContext
from pytest_autogpt.tasks.registry import real_fixes

TRAINING = "training"


def train(lab: EvolutionContext, tasks: Sequence[Task]) -> list[Trial]:
    """One trial of each, with the harness as it stands."""
    arm = lab.arm(TRAINING, "", lab.harness())
    [outcomes] = lab.run_once_each("Training trials", [arm], [task.id for task in tasks])
    trials = [outcomes.scored[task.id][0] for task in tasks if task.id in outcomes.scored]
    lab.say(f"Training: the agent solved {sum(trial.passed for trial in trials)} of {count(len(trials), 'task')}.")
    return trials


def stored_trials(lab: EvolutionContext, *, any_agent: bool) -> list[Trial]:
    """The newest of each training task that a benchmark or training run has paid for."""
    revisions = [each for each in lab.store.revisions() if each.purpose in ("", TRAINING)]
    settings = lab.set_up.settings
    chosen = [each for each in revisions if all(each.setup.get(key) == settings.get(key) for key in ("agent", "model"))]
    if any_agent and not chosen:
        chosen = [each for each in revisions if each.setup.get("agent") not in DRY_RUNS][-1:]
    newest = {trial.task: trial for each in chosen for trial in lab.store.trials(each.id) if trial.scored}
    return [newest[task.id] for task in lab.split()[0] if task.id in newest][: lab.config.evolve.train]


def learn(lab: EvolutionContext, learner: SetUp, trials: Sequence[Trial], tried: Sequence[Task] = ()) -> list[Skill]:
    """Returns the candidates that were let in. The `tried` tasks count as studied, even those that gave no trial."""
    training, standing = lab.split()[0], lab.harness()
    diffs = real_fixes(lab.git, training)
    lab.progress(f"Asking {learner.agent.name} to study {count(len(trials), 'trial')}")
    errand = _ask(lab, learner, evidence.gather(trials, diffs, lab.store, lab.library, standing))
    kept_in = _keep(lab, errand)
    proposals = _proposals(errand.written)
    if "spend_limit" in errand.run.flags and not proposals:
        raise lab.purse.empty()
    if errand.run.unavailable or (errand.run.timed_out and not proposals):
        raise AutogptError(f"The learner could not work: {errand.run.unavailable or 'it timed out'}\nSee {kept_in}")

    fixes, accepted = Fixes(diffs), list[Skill]()
    for name, proposed in proposals.items():
        try:
            skill = parse_skill(name, proposed)
            admission.check_learnt(skill, lab.library, standing, fixes)
            lab.harness_with(skill)
            if len(accepted) == lab.config.evolve.candidates:
                raise SkillError(f"The learner was asked for at most {len(accepted)}.")
        except SkillError as error:
            lab.say(f"Refused {name}: {error}")
        else:
            verb = "Edited" if name in lab.library.entries else "New"
            lab.library.add(skill, "learner")
            lab.say(f"{verb} {skill.kind} {name}: {skill.description}")
            accepted.append(skill)
    if len(accepted) < max(1, len(proposals)):
        lab.say(f"{'' if proposals else 'The learner proposed nothing. '}What it wrote and said is in {kept_in}")
    tasks = tuple(sorted({*(trial.task for trial in trials), *(task.id for task in tried)}))
    lab.library.record(
        history.Learnt(learner=learner.agent.name, context=lab.context(), tasks=tasks, cost_usd=errand.run.cost_usd)
    )
    return accepted


def _ask(lab: EvolutionContext, learner: SetUp, given: Tree) -> LearnerRun:
    prompt = (files(__package__) / "instructions.md").read_text("utf-8")
    prompt = prompt.format(
        most=lab.config.evolve.candidates,
        longest_rule=admission.LONGEST_RULE,
        longest_skill=admission.LONGEST_SKILL,
        most_edited=admission.MOST_WORDS_EDITED,
    )
    config = replace(learner.config, bench=replace(learner.config.bench, trial_budget=lab.purse.left()))
    errand = run_learner(
        learner.agent,
        prompt,
        given,
        config,
        WorkerContext(
            repository=lab.git.path,
            settings=EnvironmentSettings.of(config),
            checkouts=tuple(map(Path, learner.checkouts)),
        ),
    )
    lab.purse.spent += errand.run.cost_usd or 0
    lab.purse.unpriced += errand.run.cost_usd is None
    return errand


def _proposals(written: Tree) -> dict[str, Tree]:
    found: dict[str, Tree] = defaultdict(dict)
    for path in sorted(path for path in written if path.startswith("candidates/")):
        _, name, *rest = path.split("/")
        found[name]["/".join(rest)] = written[path]
    return found


def _keep(lab: EvolutionContext, errand: LearnerRun) -> Path:
    """It was paid for, and a refused candidate can be mended by hand and added."""
    folder = lab.store.folder / "learning" / f"{time.strftime('%Y%m%d-%H%M%S')}-{len(lab.library.history.events)}"
    write_whole(folder / "transcript.txt", errand.transcript)
    for path, file in errand.written.items():
        if path.startswith("candidates/"):
            write_whole(folder / path, file.data[:1_000_000])
    return folder
