"""Choosing the commits and merged branches that become tasks."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import UTC, datetime

from pytest_autogpt.core.config import Bench
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.git import Git
from pytest_autogpt.core.keys import digest
from pytest_autogpt.core.records import Task
from pytest_autogpt.core.serialization import making_many_records
from pytest_autogpt.tasks.funnel import Funnel
from pytest_autogpt.tasks.history import merges, noise
from pytest_autogpt.tasks.history.full_prompts import full_prompts
from pytest_autogpt.tasks.history.log import LONGEST_MESSAGE, Commit, History, read_history
from pytest_autogpt.tasks.history.messages import clean_message, prompt_from
from pytest_autogpt.tasks.history.noise import Candidate
from pytest_autogpt.tasks.layout import Layout
from pytest_autogpt.tasks.source import MineOptions

_BATCH = 1000


def resolve_tip(git: Git, rev: str) -> str:
    if tip := git.resolve(rev):
        return tip
    if rev == "HEAD":
        raise AutogptError(f"{git.path} has no commits. Tasks come from history: commit some work first.")
    raise AutogptError(f"`{rev}` is not a commit here. Give `autogpt bench mine` another --rev, or none.")


def mine(
    git: Git,
    settings: Bench,
    options: MineOptions,
    progress: Callable[[str], None] = lambda line: None,
    known_prompts: Mapping[str, str] = {},
) -> tuple[list[Task], Funnel]:
    """Return the tasks in a history, newest first. `known_prompts` is as in `Search`."""
    tip = resolve_tip(git, options.rev)
    with read_history(git, tip) as history, making_many_records():
        entries = git.entries(tip)
        layout = Layout(settings, entries, lambda paths: git.files({path: entries[path] for path in paths}))
        # Not left to git log, which would also hide the older commits of a branch that was merged since.
        since = 0
        if options.since:
            since = _timestamp_of(git, options.since)
        walk = _Walk(history, layout, options.max_files, since)
        chosen = _choose(git, walk, options, progress)
    tasks = [task for task, _ in chosen]
    if settings.prompts == "full":
        progress("reading changelogs")
        unknown = {}
        for task, candidate in chosen:
            if task.id not in known_prompts:
                unknown[task.id] = (task.prompt, candidate)
        prompts = {**known_prompts, **full_prompts(git, unknown, title_only=options.title_only)}
        tasks = [task.with_full_prompt(prompts[task.id]) for task in tasks]
    shallow = git.text("rev-parse", "--is-shallow-repository") == "true"
    funnel = Funnel(commits=walk.commits, tasks=len(tasks), dropped=dict(+walk.dropped), shallow=shallow)
    return tasks, funnel


def _timestamp_of(git: Git, date: str) -> int:
    """Return the time that git takes `date` to mean, in seconds since 1970."""
    option = git.text("rev-parse", f"--since={date}")
    return int(option.partition("=")[2])


def _choose(
    git: Git, walk: "_Walk", options: MineOptions, progress: Callable[[str], None]
) -> list[tuple[Task, Candidate]]:
    repeats = noise.Repeats(git)
    candidates = walk.candidates(repeats.add_revert)
    tasks: dict[str, tuple[Task, Candidate]] = {}
    repeated: list[Future[dict[str, str]]] = []
    seen = 0
    # Whatever waits for git to read files does so beside the walk.
    with ThreadPoolExecutor(2) as reader:
        while True:
            size = _batch_size(seen, len(tasks), options.limit)
            batch = list(itertools.islice(candidates, size))
            reformatted = reader.submit(noise.reformattings, git, batch, seen)
            seen += len(batch)
            # These are all made before the first wait for the reader.
            batch_tasks = [_task(candidate, walk.layout, options.title_only) for candidate in batch]
            for candidate, task in zip(batch, batch_tasks, strict=True):
                if candidate.commit.id in reformatted.result():
                    walk.dropped["formatting"] += 1
                elif task:
                    tasks[task.commit] = task, candidate
                    repeats.add(candidate)
                else:
                    walk.dropped["no_message"] += 1
            repeated.append(repeats.take(reader))
            is_full = len(tasks) == options.limit
            while repeated and (not batch or is_full):
                for commit, reason in repeated.pop(0).result().items():
                    if commit in tasks:
                        del tasks[commit]
                        walk.dropped[reason] += 1
            if not batch:
                return list(tasks.values())
            progress(f"mining, {walk.commits:,} commits read")


def _batch_size(seen: int, chosen: int, limit: int) -> int:
    size = _BATCH
    if not seen:
        size = noise.ALWAYS_READ
    if limit:
        return min(size, limit - chosen)
    return size


class _Walk:
    """Goes down the history, and does not look inside a merge that it took whole."""

    def __init__(self, history: History, layout: Layout, max_files: int, since: int) -> None:
        self.since = since
        self.history = history
        self.layout = layout
        self.max_files = max_files
        self.commits = 0
        self.dropped: Counter[str] = Counter()

    def candidates(self, on_revert: Callable[[Candidate], None]) -> Iterator[Candidate]:
        inside_tasks: set[str] = set()
        for commit in self.history:
            if self.since and int(commit.committed) < self.since:
                return
            self.commits += 1
            if commit.id in inside_tasks:
                self.dropped["in_task"] += 1
                continue
            if len(commit.parents) > 1:
                candidate = self._as_one_change(commit, inside_tasks)
                if not candidate:
                    self.dropped["merge"] += 1
                    continue
            else:
                candidate = self._sort(commit)
            if noise.says_it_reverts(candidate):
                on_revert(candidate)
            if objection := self._objection(candidate):
                self.dropped[objection] += 1
            elif noise.by_bots(candidate):
                self.dropped["bot"] += 1
            elif noise.says_it_reverts(candidate):
                self.dropped["revert"] += 1
            else:
                yield candidate

    def _sort(self, commit: Commit, most: int = 0) -> Candidate:
        """Sort a commit's files into source and tests. Stop at over `most`, since a merge may change thousands."""
        candidate = Candidate(commit, branch=[], source=[], tests=[])
        for change in commit.changes():
            role = self.layout.role(change.path)
            if role == "source":
                candidate.source.append(change)
            elif role == "test":
                candidate.tests.append(change)
            if most and len(candidate.source) + len(candidate.tests) > most:
                break
        return candidate

    def _objection(self, candidate: Candidate) -> str | None:
        if not candidate.commit.parents:
            return "root"
        if not candidate.source:
            return "no_source"
        if not _test_files(candidate, self.layout):
            return "no_tests"
        if self.max_files and len(candidate.changes) > self.max_files:
            return "too_big"
        if len(candidate.commit.message) > LONGEST_MESSAGE:
            return "long_message"
        return None

    def _as_one_change(self, merge: Commit, inside_tasks: set[str]) -> Candidate | None:
        """Return the merge as a candidate if its branch is one piece of work, and add that to `inside_tasks`."""
        if len(merge.parents) > 2 or merges.is_sync(merge):
            return None
        candidate = self._sort(merge, self.max_files)
        if self._objection(candidate):
            return None
        branch = self.history.branch_of(merge)
        if not branch or merges.holds_pull_requests(branch):
            return None
        # Any other merge yields its commits, unless the test and the fix only meet in the merge.
        if not merges.is_pull_request(merge) and any(map(self._could_be_task, branch)):
            return None
        for commit in reversed(branch):
            inside_tasks.add(commit.id)
            if len(commit.parents) == 1:
                candidate.branch.append(commit)
        return candidate

    def _could_be_task(self, commit: Commit) -> bool:
        return not self._objection(self._sort(commit))


def _task(candidate: Candidate, layout: Layout, title_only: bool) -> Task | None:
    commit = candidate.commit
    prompt = prompt_from([commit.message], title_only=title_only)
    summary = prompt
    if not prompt:
        messages = [branch_commit.message for branch_commit in candidate.branch]
        prompt = prompt_from(messages, title_only=title_only)
        summary = _first_fix_message(candidate.branch, layout) or prompt
    if not prompt:
        return None
    title = summary.partition("\n")[0]
    source_files = tuple(change.path for change in candidate.source)
    return Task(
        id=commit.id[:10],
        commit=commit.id,
        parent=commit.parents[0],
        date=datetime.fromtimestamp(int(commit.committed), UTC).isoformat(),
        title=title,
        prompt=prompt,
        test_files=_test_files(candidate, layout),
        source_files=source_files,
        change=digest("\n".join([commit.authored, commit.author, title, *source_files])),
    )


def _test_files(candidate: Candidate, layout: Layout) -> tuple[str, ...]:
    """Return the files that a candidate adds or edits, and that the test command can be given."""
    return tuple(change.path for change in candidate.tests if change.new and layout.is_runnable(change.path))


def _first_fix_message(branch: list[Commit], layout: Layout) -> str:
    """Return the message of the first commit that changes source and has one."""
    for commit in branch:
        changes_source = any(layout.role(change.path) == "source" for change in commit.changes())
        if changes_source and (message := clean_message(commit.message)):
            return message
    return ""
