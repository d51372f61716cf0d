"""What each variant's agent would see, and refusing two variants that it could not tell apart."""

import itertools
from collections.abc import Sequence

from pytest_autogpt.agents.add_ons import scripts, settings
from pytest_autogpt.agents.base import Agent
from pytest_autogpt.agents.files.loading import add_ons_for, seen_by
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.git import Git
from pytest_autogpt.core.keys import digest
from pytest_autogpt.core.records import Task
from pytest_autogpt.core.trees import File, Tree, text_of
from pytest_autogpt.run.variants import ResolvedVariant
from pytest_autogpt.store import fingerprint
from pytest_autogpt.tasks.context import own_files
from pytest_autogpt.tasks.registry import list_sources

ENOUGH_TASKS = 20


class IndistinguishableError(AutogptError):
    """Two variants would give their agent just the same."""


def seen_on(git: Git, task: Task, variants: Sequence[ResolvedVariant]) -> list[Tree]:
    """Return, for each variant, the agent files and overlay that its agent would see on `task`."""
    listing = list_sources(git, task)
    project = listing.files_before(git)
    own = own_files(task, listing.changes)
    return [seen_by(variant.agent, variant.files, project, own) for variant in variants]


def refuse_identical(git: Git, tasks: Sequence[Task], variants: Sequence[ResolvedVariant]) -> None:
    """Raise an error if two variants have one agent and, on every task, the same files. Any verdict would be chance."""
    for one, other in itertools.combinations(variants, 2):
        if one.agent.declared_capabilities.is_dry_run or _agent_of(one) != _agent_of(other):
            continue
        tried = tasks
        if "history" not in (one.files.mode, other.files.mode):
            # Today's files differ between tasks only where a task has changed one of them.
            tried = tasks[:ENOUGH_TASKS]
        if all(_see_the_same(git, task, one, other) for task in tried):
            raise IndistinguishableError(
                f"The agent cannot tell {one.name} from {other.name}, so nothing was run: they are the same to it. "
                + _why(one, other)
            )


def refuse_unanswerable(variants: Sequence[ResolvedVariant]) -> None:
    """Raise an error if two versions of the agent files differ in an add-on that their agent would not apply."""
    for one, other in itertools.combinations(variants, 2):
        if one.agent.name != other.agent.name or {one.files.mode, other.files.mode} != {"current"}:
            continue
        first = _unapplied(one)
        second = _unapplied(other)
        if differing := first.items() ^ second.items():
            (name, _), why = min(differing)
            raise IndistinguishableError(
                f"{one.name} and {other.name} differ in {name}, which would not be applied, so nothing was run: {why}."
            )


def _unapplied(variant: ResolvedVariant) -> dict[tuple[str, str], str]:
    """Return why each such add-on is not applied, by its name and a key for all that it is made of."""
    given = variant.files.given({})
    reasons = {}
    for add_on in add_ons_for(variant.agent, given):
        if add_on.not_applied:
            texts = [text_of(given, path) for path in sorted(scripts.files_of([add_on], given))]
            reasons[add_on.name, digest([text.splitlines() for text in (add_on.text, *texts)])] = add_on.not_applied
    return reasons


def _see_the_same(git: Git, task: Task, one: ResolvedVariant, other: ResolvedVariant) -> bool:
    first, second = seen_on(git, task, [one, other])
    return _as_loaded(one.agent, first) == _as_loaded(other.agent, second)


def _as_loaded(agent: Agent, files: Tree) -> dict[str, bytes]:
    """Return what is left of the files once the agent is confined. Of settings only their meaning counts."""
    loaded = {}
    for path, file in files.items():
        confined, _ = agent.confine(path, file)
        if not (settings.is_settings(path) and agent.declared_capabilities.tracks_add_ons):
            loaded[path] = confined
        elif meaning := settings.meaning_of(path, confined):
            loaded[path] = File(meaning.encode())
    return _as_read(loaded)


def _as_read(files: Tree) -> dict[str, bytes]:
    """git may check a file out with other line ends than a commit has."""
    return {path: file.data.replace(b"\r\n", b"\n") for path, file in files.items()}


def _agent_of(variant: ResolvedVariant) -> tuple[object, ...]:
    agent = variant.agent
    bench = variant.config.bench
    model = bench.model if agent.receives("model") else ""
    effort = bench.effort if agent.receives("effort") else ""
    return (
        fingerprint.of_agent(agent, bench.agent),
        bench.agent_args,
        model,
        effort,
        bench.agent_hosts,
        variant.pass_env,
    )


def _why(one: ResolvedVariant, other: ResolvedVariant) -> str:
    for key in ("model", "effort"):
        if getattr(one.config.bench, key) != getattr(other.config.bench, key):
            return f"Put {{{key}}} in its command, so that it gets the {key}."
    first = _as_read(one.files.given({}))
    second = _as_read(other.files.given({}))
    unread = sorted(path for path in first.keys() | second.keys() if first.get(path) != second.get(path))
    if unread:
        return (
            f"They differ in {', '.join(unread[:5])}, but what {one.agent.name} loads does not. "
            "`autogpt doctor` lists what it loads."
        )
    if not first and "current" in (one.files.mode, other.files.mode):
        return "Neither has any agent files. Add a CLAUDE.md or AGENTS.md, or compare models with --model A --model B."
    return "They have the same agent, model and files. Change one of them."
