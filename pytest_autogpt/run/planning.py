"""From a request to a plan. Nothing is spent here, and no agent or test is run unless tasks have to be made."""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from pytest_autogpt.agents.base import Agent
from pytest_autogpt.agents.checks import check_set_up
from pytest_autogpt.agents.command import CommandAgent
from pytest_autogpt.agents.files.parts import Part
from pytest_autogpt.agents.registry import DRY_RUNS, is_dry_run
from pytest_autogpt.checks.globs import why_blind
from pytest_autogpt.core.config import FOLDER, Bench, Config, config_path
from pytest_autogpt.core.config_file import load_config
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.git import Git
from pytest_autogpt.core.options import DEFAULT_LIMIT
from pytest_autogpt.core.records import Revision, Task
from pytest_autogpt.run import arms, fresh
from pytest_autogpt.run.events import Events
from pytest_autogpt.run.giveaways import (
    describe_giveaways,
    describe_withheld,
    fair_tasks,
    find_giveaways,
    find_withheld,
)
from pytest_autogpt.run.hooks import Hooks
from pytest_autogpt.run.identical import refuse_identical, refuse_unanswerable
from pytest_autogpt.run.judges import set_up_judges
from pytest_autogpt.run.mining import current_tasks
from pytest_autogpt.run.plan import Arm, Plan
from pytest_autogpt.run.request import RunRequest
from pytest_autogpt.run.settling import settled
from pytest_autogpt.run.variants import ResolvedVariant, misleading_options, requests_from_option, resolve
from pytest_autogpt.store import fingerprint
from pytest_autogpt.store.aliases import Aliases, task_aliases, task_edits
from pytest_autogpt.store.counted import counted_trials, default_variants, variant_histories
from pytest_autogpt.store.identity import CODE, context_of
from pytest_autogpt.store.revisions import SetUpKeys
from pytest_autogpt.store.store import Store
from pytest_autogpt.tasks.history.files import other_checkouts, with_commits
from pytest_autogpt.tasks.history.remotes import forge_hosts


@dataclass(frozen=True, kw_only=True)
class ArmAgent:
    agent: Agent
    keys: SetUpKeys


@dataclass(frozen=True, kw_only=True)
class Planned:
    """A plan, with what only the controller needs to know of it."""

    plan: Plan
    agents: list[ArmAgent]
    """One for each arm."""
    aliases: Aliases
    task_count: int
    """How many tasks there are, before hooks and the limit."""
    parts: list[Part]
    """The parts of an audit."""
    left_out: list[str]
    """Sentences on the tasks that are not run, because an arm would be given their answer."""
    warnings: list[str]


def plan_run(request: RunRequest, hooks: Hooks, git: Git, store: Store, events: Events) -> Planned:
    config = request.options.applied_to(load_config(git.path))
    config = settled(git, config, events.settling)
    objective = config.objective(has_hook_checks=bool(hooks.find_checks(config)))
    config = replace(config, bench=replace(config.bench, objective=objective))
    _refuse_blind_checks(config, git)
    variants, warnings = _resolve_variants(request, config, hooks, git)
    plan = Plan(
        root=str(git.path),
        checkouts=other_checkouts(git),
        forges=forge_hosts(git),
        # What one variant may reach is not for the others.
        config=replace(config, bench=replace(variants[0].config.bench, agent_hosts=config.bench.agent_hosts)),
        arms=[],
        tasks=[],
        work=request.work,
        repeat=request.options.repeat or 1,
        keep=request.options.keep,
        regrades_all=request.regrades_all,
        retries=request.retries,
        renews=len(request.variants) > 1 or request.is_audit,
        stops_early=request.stopping_rule is not None,
        snapshot_hooks=fingerprint.of_plugins(hooks.plugins(), [fingerprint.SNAPSHOT_HOOK]),
        modules={file.name: file.read_text("utf-8", "replace") for file in (git.path / FOLDER).glob("*.py")},
        scripts=_scripts_of(variants),
    )
    if _may_pay_judges(request, variants):
        plan = replace(plan, judges=set_up_judges(plan.config, hooks, git))
    parts = []
    if request.is_audit:
        parts = arms.parts_to_audit(git, variants[0])

    store.check()
    mined, mining = current_tasks(git, store, plan.config, hooks=hooks, events=events)
    edits = task_edits(git, store)
    mined = edits.applied_to(mined)
    modified = _modified_by_hooks(mined, hooks)
    tasks = _chosen(modified, request)
    warnings += edits.warnings
    if request.tasks is None:
        warnings += _unused_sources(modified, tasks)
    refuse_unanswerable(variants)
    refuse_identical(git, tasks, variants)

    agents = []
    for variant in variants:
        keys = SetUpKeys.of(
            variant.config,
            variant.agent,
            hooks.plugins(),
            title_only=mining.options.title_only,
            tasks_edited=not set(tasks) <= set(mined),
        )
        if variant.pass_env:
            keys = replace(keys, current=keys.current | {"pass_env": sorted(variant.pass_env)})
        agents.append(ArmAgent(agent=variant.agent, keys=keys))
    chosen_arms = list(request.arms) or _make_arms(request, variants, agents, git, store, modified, tasks)
    if len(variants) == 1:
        agents *= len(chosen_arms)
    if request.options.fresh:
        warnings += fresh.describe_continued(store, chosen_arms)

    left_out = []
    if request.work == "trial" and not request.arms:
        if withheld := find_withheld(git, tasks, variants):
            tasks = [task for task in tasks if task.id not in withheld]
            left_out.append(describe_withheld(withheld))
            if not tasks:
                remedy = "Leave that add-on out or, if it is in the project, use --agent-files history."
                raise AutogptError(f"Nothing was run. {left_out[0]} {remedy}")
        chosen_arms = _with_giveaways(git, tasks, variants, chosen_arms)
        holders = {task: path for arm in chosen_arms for task, path in arm.giveaways.items()}
        if holders:
            tasks = fair_tasks(tasks, holders)
            left_out.append(describe_giveaways(holders, len(tasks)))

    aliases = task_aliases(git, store)
    if request.is_audit:
        chosen_arms = arms.with_halves(chosen_arms, parts, tasks, plan.repeat, store, aliases)
    graded_alike = tuple(request.revisions)
    if request.work == "regrade":
        tasks = _tasks_to_regrade(git, store, request.revisions, aliases, tasks, config.bench)
    elif request.work == "trial" and not chosen_arms[0].revision.purpose:
        graded_alike = _rivals_of(store, chosen_arms, is_sandboxed=config.bench.sandbox)
    if plan.stops_early:
        tasks = _stored_first(tasks, store, chosen_arms, aliases)
    errors = _errors_by_task(store, chosen_arms, aliases)
    plan = replace(plan, arms=chosen_arms, tasks=tasks, graded_alike=graded_alike, errors=errors)
    return Planned(
        plan=plan,
        agents=agents,
        aliases=aliases,
        task_count=len(mined),
        parts=parts,
        left_out=left_out,
        warnings=warnings,
    )


def _refuse_blind_checks(config: Config, git: Git) -> None:
    if not config.checks:
        return
    paths = git.paths("ls-files", "-z", "--cached", "--others", "--exclude-standard")
    for name, check in config.checks.items():
        if why := why_blind(check, paths):
            raise AutogptError(f"{config_path(git.path)} [checks.{name}]: {why}")


def _resolve_variants(
    request: RunRequest, config: Config, hooks: Hooks, git: Git
) -> tuple[list[ResolvedVariant], list[str]]:
    """Return the variants of the run, each checked as far as that costs nothing, and the warnings about them."""
    options = request.options.as_variant()
    requests = request.variants or requests_from_option(request.options.variant, config, git.path)
    variants = resolve(requests, options, config, git, hooks.find_agent)
    if not request.only_plans:
        for agent in {id(variant.agent): variant.agent for variant in variants}.values():
            agent.check()
    warnings = list(misleading_options(options, variants))
    for variant in variants:
        warnings += check_set_up(variant.agent, variant.config, variant.files, git.path)
    return variants, list(dict.fromkeys(warnings))


def _may_pay_judges(request: RunRequest, variants: Sequence[ResolvedVariant]) -> bool:
    if request.only_plans:
        return False
    if request.work == "trial":
        return any(variant.config.bench.agent not in DRY_RUNS for variant in variants)
    return request.work == "regrade"


def _scripts_of(variants: Sequence[ResolvedVariant]) -> dict[str, tuple[str, bytes]]:
    scripts = {}
    for variant in variants:
        if isinstance(variant.agent, CommandAgent):
            for word, path in variant.agent.scripts.items():
                scripts[word] = (str(path), path.read_bytes())
    return scripts


def _modified_by_hooks(mined: list[Task], hooks: Hooks) -> list[Task]:
    if not mined:
        raise AutogptError("Every task is excluded in .autogpt/tasks.toml. Take some out of that file.")
    tasks = list(mined)
    hooks.modify_tasks(tasks)
    if not tasks:
        raise AutogptError(f"pytest_autogpt_modify_tasks left none of the {len(mined)} tasks. Loosen that filter.")
    return tasks


def _chosen(tasks: list[Task], request: RunRequest) -> list[Task]:
    """Return the tasks that are asked for by id, or else the first ones.

    One change from two sources counts once against the limit, since only one of its tasks will be run.
    """
    if request.tasks is not None:
        by_id = {task.id: task for task in tasks}
        return [by_id[name] for name in request.tasks if name in by_id]
    limit = DEFAULT_LIMIT if request.options.limit is None else request.options.limit
    counts = Counter[str]()
    source_of_change: dict[str, str] = {}
    chosen = []
    for task in tasks:
        group = task.source if request.limits_each_source else ""
        if source_of_change.get(task.change, task.source) != task.source:
            chosen.append(task)
        elif not limit or counts[group] < limit or task.id in request.named_tasks:
            counts[group] += 1
            source_of_change[task.change] = task.source
            chosen.append(task)
    return chosen


def _unused_sources(tasks: Sequence[Task], chosen: Sequence[Task]) -> Iterator[str]:
    for source in sorted({task.source for task in tasks} - {task.source for task in chosen}):
        yield f"The limit leaves out every task of the source {source}. Raise it, or list that source earlier."


def _make_arms(
    request: RunRequest,
    variants: Sequence[ResolvedVariant],
    agents: Sequence[ArmAgent],
    git: Git,
    store: Store,
    all_tasks: Sequence[Task],
    tasks: Sequence[Task],
) -> list[Arm]:
    stored = store.revisions()
    keys = [arm_agent.keys for arm_agent in agents]

    def with_salt(salt: str | None) -> list[Arm]:
        if request.is_audit:
            return arms.audit_arms(variants[0], keys[0], stored, salt)
        return arms.variant_arms(git, (tasks or all_tasks)[0], variants, keys, stored, salt)

    continued = with_salt(None)
    if request.options.fresh:
        return with_salt(fresh.salt_for(store, continued))
    return continued


def _with_giveaways(
    git: Git, tasks: Sequence[Task], variants: Sequence[ResolvedVariant], chosen_arms: Sequence[Arm]
) -> list[Arm]:
    # An audit's two arms are halves of one variant.
    giveaways = itertools.cycle(find_giveaways(git, tasks, variants))
    return [replace(arm, giveaways=next(giveaways)) for arm in chosen_arms]


def _rivals_of(store: Store, chosen_arms: Sequence[Arm], *, is_sandboxed: bool) -> tuple[Revision, ...]:
    """Return the revisions that a report would set beside the arms, and that this run may grade."""
    own = {arm.revision.variant for arm in chosen_arms}
    if all(map(is_dry_run, own)):
        return ()
    histories = variant_histories(store)
    rivals = []
    for name in default_variants(histories, store.archived()):
        revision = histories[name][-1]
        # A patch that was made in the sandbox never runs outside it.
        may_run = is_sandboxed or not revision.setup["sandbox"]
        if may_run and name not in own and not is_dry_run(name) and not revision.purpose:
            rivals.append(revision)
    return tuple(rivals)


def _tasks_to_regrade(
    git: Git, store: Store, revisions: Sequence[Revision], aliases: Aliases, todays: Sequence[Task], bench: Bench
) -> list[Task]:
    """Return the tasks on which these revisions' patches are graded.

    That is today's task, with any edits by hooks, if a patch applies to it. If not, it is the task that the patch was
    made for.
    """
    by_id = {task.id: task for task in todays}
    chosen: dict[str, Task] = {}
    for revision in revisions:
        for trial in counted_trials(store, revision, aliases):
            if not (trial.run and trial.is_paid_for):
                continue
            task = by_id.get(trial.task)
            if task and trial.stored_task:
                context = context_of(git, task, bench, hide_tests=revision.hides_tests)
                if not context or context.code_key != trial.inputs[CODE]:
                    task = None
            task = task or store.task_of(trial)
            chosen[task.id] = task
    return with_commits(git, sorted(chosen.values(), key=lambda task: task.date, reverse=True))


def _stored_first(tasks: Sequence[Task], store: Store, chosen_arms: Sequence[Arm], aliases: Aliases) -> list[Task]:
    """Put first the tasks that every arm has run, so that they are read before a newer commit is paid for."""
    scored = []
    for arm in chosen_arms:
        scored.append({trial.task for trial in counted_trials(store, arm.revision, aliases) if trial.scored})
    of_all = set.intersection(*scored)
    return sorted(tasks, key=lambda task: task.id not in of_all)


def _errors_by_task(store: Store, chosen_arms: Sequence[Arm], aliases: Aliases) -> dict[str, int]:
    errors = Counter[str]()
    for arm in chosen_arms:
        trials = counted_trials(store, arm.revision, aliases)
        scored = {(trial.task, trial.repeat) for trial in trials if trial.scored}
        errors.update(trial.task for trial in trials if trial.verdict and (trial.task, trial.repeat) not in scored)
    return dict(errors)
