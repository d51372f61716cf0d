"""Keeping a repository's stored tasks in step with its history and its config."""

import contextlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_autogpt.core.config import Bench, Config
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.git import Git
from pytest_autogpt.core.keys import digest
from pytest_autogpt.core.records import Task
from pytest_autogpt.core.tags import Tag, settings_of
from pytest_autogpt.run.events import Events, Mining
from pytest_autogpt.run.hooks import Hooks
from pytest_autogpt.store.store import Store
from pytest_autogpt.tasks.funnel import Funnel, explain_no_tasks
from pytest_autogpt.tasks.history.miner import resolve_tip
from pytest_autogpt.tasks.overlaps import with_overlaps, without_sure_duplicates
from pytest_autogpt.tasks.registry import list_sources, source_named
from pytest_autogpt.tasks.source import MineOptions, Search, SourceTasks

if TYPE_CHECKING:
    from pytest_autogpt.run.todays_tests import TodaysTests


@dataclass(frozen=True, kw_only=True)
class LastMining:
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
    found: dict[str, SourceTasks]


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
    *,
    hooks: Hooks | None = None,
    events: Events | None = None,
) -> tuple[list[Task], LastMining]:
    """Return the tasks as their sources give them. Unless asked to, it mines only if something has changed."""
    bench = config.bench
    last = store.remembered("mining", LastMining)
    if remine:
        options = remine.options
    elif last:
        options = last.options
    else:
        options = MineOptions()
    settings_key = digest([settings_of(bench, Tag.MINING), options.title_only])
    inputs = digest([settings_key, _state_of_history(git, options.rev)])
    earlier = store.tasks()
    if last and earlier and not remine and last.inputs == inputs:
        _require_commit(git, last.pinned_to)
        return earlier, replace(last, funnels={name: last.funnels[name] for name in bench.sources})

    pinned = _pinned(git, store, bench, options, refresh=bool(remine and remine.refresh))
    known_prompts = {}
    if last and last.settings == settings_key:
        known_prompts = {task.id: task.prompt for task in earlier if not task.recipe}
    events = events or Events()
    cleanup = contextlib.ExitStack()

    @cache
    def tests() -> "TodaysTests":
        # Only made tasks need tests to be run, and mining a history should not wait for this import.
        from pytest_autogpt.run.todays_tests import TodaysTests

        return cleanup.enter_context(contextlib.closing(TodaysTests(git, config, hooks or Hooks(), events)))

    search = Search(
        git=git,
        settings=bench,
        options=options,
        pinned_commit=pinned.commit,
        trace_suite=lambda whole, tree: tests().trace_suite(whole, tree),
        run_tests=lambda task, sources: tests().run_without_fix(task, sources),
        progress=lambda text: events.emit(Mining(text)),
        known_prompts=known_prompts,
    )
    try:
        by_source = {name: pinned.found.get(name) or source_named(name).find(search) for name in bench.sources}
    finally:
        cleanup.close()
        events.emit(Mining(""))

    tasks = without_sure_duplicates([task for given in by_source.values() for task in _with_prompts(given, bench)])
    kept = Counter(task.source for task in tasks)
    funnels = {
        name: given.funnel.without(len(given.tasks) - kept[name], "overlap") for name, given in by_source.items()
    }
    if not tasks:
        raise AutogptError(explain_no_tasks(funnels))
    mining = LastMining(options=options, inputs=inputs, settings=settings_key, funnels=funnels)
    made = {name: given for name, given in by_source.items() if source_named(name).is_pinned}
    if made:
        tasks = with_overlaps(tasks)
        mining = replace(mining, pinned_to=pinned.commit)
        store.save_tasks(tasks, mining=mining, pinned=replace(pinned, found=pinned.found | made))
    else:
        store.save_tasks(tasks, mining=mining)
    _carry_verifications(git, store, earlier, tasks)
    return tasks, mining


def must_make_tasks(store: Store, config: Config, remine: Remine | None) -> bool:
    """Return whether `current_tasks` would make tasks, and so run the tests, which a user's hooks may prepare."""
    wanted = {name for name in config.bench.sources if source_named(name).is_pinned}
    pinned = store.remembered("pinned", Pinned)
    if pinned and not (remine and remine.refresh):
        wanted -= pinned.found.keys()
    return bool(wanted)


def _state_of_history(git: Git, rev: str) -> list[str]:
    shallow = Path(git.path, git.text("rev-parse", "--git-path", "shallow"))
    boundary = shallow.read_text() if shallow.exists() else ""
    return [resolve_tip(git, rev), boundary]


def _pinned(git: Git, store: Store, bench: Bench, options: MineOptions, *, refresh: bool) -> Pinned:
    sources = [source_named(name) for name in bench.sources]
    if any(source.is_pinned for source in sources) and not refresh:
        stored = store.remembered("pinned", Pinned)
        if stored:
            _require_commit(git, stored.commit)
            return stored
    return Pinned(commit=resolve_tip(git, options.rev), found={})


def _require_commit(git: Git, commit: str) -> None:
    if commit and not git.resolve(commit):
        raise AutogptError(
            f"The tasks from today's code were made from the commit {commit[:10]}, which this clone does not have. "
            "Fetch it, or run `autogpt bench mine --refresh` to make new ones, whose trials are paid for anew."
        )


def _with_prompts(given: SourceTasks, bench: Bench) -> list[Task]:
    tasks = []
    for task in given.tasks:
        if bench.prompts == "full" and task.id in given.full_prompts:
            task = task.with_full_prompt(given.full_prompts[task.id])
        tasks.append(task)
    return tasks


def _carry_verifications(git: Git, store: Store, earlier: Sequence[Task], tasks: Sequence[Task]) -> None:
    """List the verifications of rewritten commits under their new ids, where the content is the same."""
    earlier_ids = {task.id for task in earlier}
    rewritten = store.verified_tasks() - {task.id for task in tasks}
    files_of_rewritten = {
        (task.test_files, task.source_files) for task in earlier if task.id in rewritten and not task.recipe
    }
    for task in tasks:
        is_new = task.id not in earlier_ids and not task.recipe
        if is_new and (task.test_files, task.source_files) in files_of_rewritten:
            store.copy_verifications(list_sources(git, task).content_key(task), task.id)
