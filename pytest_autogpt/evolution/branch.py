"""Promoting onto a new branch. The checkout keeps its agent files, and later tests see them as if they had changed."""

from collections.abc import Collection
from pathlib import Path

from pytest_autogpt.core.checkout import commit_to_new_branch
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.git import Git, GitError, StoredFiles
from pytest_autogpt.core.trees import File, overlaid
from pytest_autogpt.evolution.agent_files import changes
from pytest_autogpt.evolution.lifecycle import Edit, on_disk
from pytest_autogpt.evolution.skills import history
from pytest_autogpt.evolution.skills.journal import real_path
from pytest_autogpt.evolution.skills.library import Library


class Branch:
    """One commit on top of HEAD, so it holds none of the checkout's uncommitted changes."""

    def __init__(self, git: Git, name: str) -> None:
        """Raise AutogptError now, before anything is paid for, if the commit could not be made."""
        self.name = name
        self._git = git
        _check_name(git, name)
        try:
            git.run("var", "GIT_AUTHOR_IDENT")
            git.run("var", "GIT_COMMITTER_IDENT")
        except GitError:
            raise AutogptError("git does not know who commits here. Set its user.name and user.email.") from None
        self._parent = git.text("rev-parse", "HEAD")
        self._committed = StoredFiles(git, git.entries(self._parent))
        self._changes: dict[str, File | None] = {}
        self._versions: set[tuple[str, str]] = set()

    @property
    def has_changes(self) -> bool:
        return bool(self._versions)

    def apply(self, library: Library, paths: Collection[str], edit: Edit) -> list[str]:
        """Make an edit twice: to the checkout's files in memory, and to the commit's."""
        root = self._git.path
        unwritten = {path: file for path, file in library.unwritten.items() if path in paths}
        old = overlaid(on_disk(root, paths), unwritten)
        new, _ = edit(old)
        in_checkout = changes(old, new)
        real = {path: real_path(root, path) for path in in_checkout}

        old = {}
        for path in paths:
            if file := self._file(real.get(path, path)):
                old[path] = file
        new, event = edit(old)
        in_commit = {real_path(root, path): file for path, file in changes(old, new).items()}

        assert isinstance(event, history.Promoted | history.Deprecated)
        self._changes |= in_commit
        self._versions.add((event.name, event.version))
        library.unwritten |= in_checkout
        library.pretend(event)
        return list(in_commit)

    def commit(self, library: Library, message: str) -> list[str]:
        """Make the branch, and return the paths that its commit changes."""
        events = [event for event in library.history.events if self._goes_along(event)]
        file, content = library.history.bundle(events)
        changed = self._changes | self._folders(library) | {self._relative(file): File(content)}
        commit_to_new_branch(self._git, self.name, self._parent, changed, message)
        return list(changed)

    def _file(self, path: str) -> File | None:
        if path in self._changes:
            return self._changes[path]
        return self._committed.get(path)

    def _goes_along(self, event: history.Event) -> bool:
        """A rollback needs a version's text, its proof and its promotion. The proof needs the split of the tasks."""
        if isinstance(event, history.TaskEvent):
            return not isinstance(event, history.Learnt)
        return (event.name, event.version) in self._versions and not isinstance(event, history.Screened)

    def _folders(self, library: Library) -> dict[str, File | None]:
        """Return the changes to each committed folder of a skill, where an old version would pass for an edit."""
        changed: dict[str, File | None] = {}
        for name, version in self._versions:
            folder = self._relative(library.folder(name))
            old = {path: self._committed[path] for path in self._committed if path.startswith(f"{folder}/")}
            if old:
                files = library.entries[name].versions[version].skill.files
                changed |= changes(old, {f"{folder}/{path}": file for path, file in files.items()})
        return changed

    def _relative(self, path: Path) -> str:
        return path.relative_to(self._git.path).as_posix()


def _check_name(git: Git, name: str) -> None:
    try:
        is_valid = git.text("check-ref-format", "--branch", name) == name
    except GitError:
        is_valid = False
    if not is_valid:
        raise AutogptError(f"`{name}` cannot name a branch. Give --branch a name such as new-skill.")
    for other in git.text("for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads").splitlines():
        if f"{other}/".startswith(f"{name}/") or name.startswith(f"{other}/"):
            raise AutogptError(f"The branch `{other}` exists, and is never overwritten. Give --branch another name.")
