"""Keeping a repository's stored tasks in step with its history and its config."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_autogpt.core.config import Config
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.git import Git
from pytest_autogpt.core.keys import digest
from pytest_autogpt.core.records import Snapshot, Task
from pytest_autogpt.core.settings import EnvironmentSettings
from pytest_autogpt.runners.registry import runner_for
from pytest_autogpt.runtime.context import WorkerContext
from pytest_autogpt.store import Store
from pytest_autogpt.tasks.funnel import Funnel, explain_no_tasks
from pytest_autogpt.tasks.history.files import last_release, other_checkouts
from pytest_autogpt.tasks.history.miner import resolve_tip
from pytest_autogpt.tasks.overlaps import with_overlaps
from pytest_autogpt.tasks.registry import list_sources, source_named
from pytest_autogpt.tasks.source import Found, MineOptions, Search

if TYPE_CHECKING:
    from pytest_autogpt.tasks.made.today import Today

LOG_INTERVAL_S = 10

PrepareHook = Callable[[Snapshot, Task], object]


@dataclass(frozen=True, kw_only=True)
class Mining:
    """How the stored tasks were found."""

    options: MineOptions
    inputs: str
    settings: str = ""
    """A key for those inputs that are not the history itself."""
    funnels: dict[str, Funnel] = field(default_factory=dict)
    """By source, in the config's order."""
    pinned_to: str = ""
    """The commit that tasks were made from, if any were."""


@dataclass(frozen=True, kw_only=True)
class Pinned:
    """The tasks that were made from one commit, by source."""

    commit: str
    found: dict[str, Found]


@dataclass(frozen=True, kw_only=True)
class Remine:
    """What ``autogpt bench mine`` asks for."""

    options: MineOptions
    refresh: bool = False


def current_tasks(
    git: Git,
    store: Store,
    config: Config,
    remine: Remine | None = None,
    prepare_hook: PrepareHook = lambda snapshot, task: None,
) -> tuple[list[Task], Mining]:
    """Return the tasks as their sources give them. Unless asked to, it mines only if something has changed."""
    last, settings = store.remembered("mining", Mining), config.bench
    options = remine.options if remine else last.options if last else MineOptions()
    layout = [runner_for(settings.test_cmd).name, settings.test_globs, settings.source_globs]
    settings_key = digest([layout, settings.prompts, options.title_only])
    shallow = Path(git.path, git.text("rev-parse", "--git-path", "shallow"))
    state = [resolve_tip(git, options.rev), shallow.read_text() if shallow.exists() else ""]
    inputs, earlier = digest([settings_key, state, config.bench.sources]), store.tasks()
    if last and not remine and last.inputs == inputs and earlier:
        _require_commit(git, last.pinned_to)
        return earlier, replace(last, funnels={name: last.funnels[name] for name in config.bench.sources})

    pinned = _pinned(git, store, config, options, refresh=bool(remine and remine.refresh))
    is_alike = last and last.settings == settings_key
    with _progress() as progress:
        search = Search(
            git=git,
            settings=settings,
            options=options,
            today=cache(partial(_today, git, pinned.commit, config, options, prepare_hook, progress)),
            progress=progress,
            known_prompts={task.id: task.prompt for task in earlier if not task.recipe} if is_alike else {},
        )
        found = {name: pinned.found.get(name) or source_named(name).find(search) for name in config.bench.sources}
    funnels, made = {name: each.funnel for name, each in found.items()}, _of_pinned_sources(found)
    tasks = [task for each in found.values() for task in _with_prompts(each, settings.prompts)]
    if not tasks:
        raise AutogptError(explain_no_tasks(funnels))
    tasks = with_overlaps(tasks) if made else tasks
    mining = Mining(
        options=options, inputs=inputs, settings=settings_key, funnels=funnels, pinned_to=pinned.commit if made else ""
    )
    store.save_tasks(tasks, mining=mining, **{"pinned": replace(pinned, found=pinned.found | made)} if made else {})
    _carry_verifications(git, store, earlier, tasks)
    return tasks, mining


def must_make_tasks(store: Store, config: Config, remine: Remine | None) -> bool:
    """Return whether `current_tasks` would make tasks, and so run the tests, which a user's hooks may prepare."""
    wanted = {name for name in config.bench.sources if source_named(name).is_pinned}
    if not wanted or (remine and remine.refresh):
        return bool(wanted)
    return not wanted.issubset((store.remembered("pinned", Pinned) or Pinned(commit="", found={})).found)


def _pinned(git: Git, store: Store, config: Config, options: MineOptions, *, refresh: bool) -> Pinned:
    sources = list(map(source_named, config.bench.sources))
    if any(source.is_pinned for source in sources) and not refresh and (stored := store.remembered("pinned", Pinned)):
        _require_commit(git, stored.commit)
        return stored
    return Pinned(commit=resolve_tip(git, options.rev), found={})


def _require_commit(git: Git, commit: str) -> None:
    if commit and not git.resolve(commit):
        raise AutogptError(
            f"The tasks from today's code were made from the commit {commit[:10]}, which this clone does not have. "
            "Fetch it, or run `autogpt bench mine --refresh` to make new ones, whose trials are paid for anew."
        )


def _of_pinned_sources(found: dict[str, Found]) -> dict[str, Found]:
    return {name: each for name, each in found.items() if source_named(name).is_pinned}


def _with_prompts(found: Found, prompts: str) -> list[Task]:
    full = found.full_prompts if prompts == "full" else {}
    return [replace(task, prompt=full[task.id]) if task.id in full else task for task in found.tasks]


def _today(
    git: Git, commit: str, config: Config, options: MineOptions, hook: PrepareHook, progress: Callable[[str], None]
) -> "Today":
    from pytest_autogpt.tasks.made.today import Today

    worker = WorkerContext(
        repository=git.path,
        settings=EnvironmentSettings.of(config),
        checkouts=tuple(map(Path, other_checkouts(git))),
        prepare_hook=hook,
        last_release=partial(last_release, git),
    )
    return Today(git, commit, config.bench, options, worker, progress)


def _carry_verifications(git: Git, store: Store, earlier: Sequence[Task], tasks: Sequence[Task]) -> None:
    """List the verifications of rewritten commits under their new ids, where the content is the same."""
    old_ids, rewritten = {task.id for task in earlier}, store.verified_tasks() - {task.id for task in tasks}
    gone = {(task.test_files, task.source_files) for task in earlier if task.id in rewritten and not task.recipe}
    for task in tasks:
        if task.id not in old_ids and not task.recipe and (task.test_files, task.source_files) in gone:
            store.copy_verifications(list_sources(git, task).content_key(task), task.id)


@contextlib.contextmanager
def _progress() -> Iterator[Callable[[str], None]]:
    """Show a line that the next replaces. A log gets one now and then. Commands redirect `sys.stderr`."""
    out, logged = sys.__stderr__ or sys.stderr, time.monotonic()

    def show(line: str) -> None:
        nonlocal logged
        if out.isatty():
            print(f"\r\x1b[K{line and f'autogpt: {line}'}", end="", file=out, flush=True)
        elif line and time.monotonic() - logged >= LOG_INTERVAL_S:
            logged = time.monotonic()
            print(f"autogpt: {line}", file=out, flush=True)

    try:
        yield show
    finally:
        show("")
