"""Reading agent files from the checkout, a commit or an overlay."""

import difflib
import os
import posixpath
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from pytest_autogpt.agents.files import markdown, names
from pytest_autogpt.agents.files.choice import AgentFiles, is_named
from pytest_autogpt.agents.files.discovery import Found, discover
from pytest_autogpt.core.config import FOLDER
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.git import Git, StoredFiles
from pytest_autogpt.core.records import AgentFilesMode
from pytest_autogpt.core.trees import EXECUTABLE, REGULAR, SYMLINK, File, Tree, folders_of

LARGEST_OVERLAY = 100_000_000

_SKIPPED = {".git", "__pycache__", ".DS_Store", FOLDER}


class Checkout(Mapping[str, File]):
    """The checkout's files that git does not ignore. Each is read when it is asked for."""

    def __init__(self, git: Git) -> None:
        self._root = git.path.resolve()
        listed = git.paths("ls-files", "-z", "--cached", "--others", "--exclude-standard")
        # git lists a nested worktree as one folder, with a slash.
        self._files: dict[str, File | None] = dict.fromkeys(
            path for path in listed if not path.endswith("/") and not path.startswith(f"{FOLDER}/")
        )
        self._known = {*self._files, *(folder for path in self._files for folder in folders_of(path))}
        for path in list(filter(names.is_agent_file, self._files)):
            # A submodule, or a link to what git does not list, is read through.
            if not self._link(path):
                del self._files[path]
                self._files |= dict(_read(self._root / path, path))

    def __getitem__(self, path: str) -> File:
        file = self._files[path] or self._link(path)
        if not file and not (self._root / path).is_file():
            raise KeyError(path)
        return file or _file(self._root / path)

    def __iter__(self) -> Iterator[str]:
        return iter(self._files)

    def __len__(self) -> int:
        return len(self._files)

    def _link(self, path: str) -> File | None:
        link = self._root / path
        if not link.is_symlink():
            return None
        target = os.path.normpath(link.parent / link.readlink())
        if os.path.exists(link) and os.path.relpath(target, self._root) not in self._known:
            return None
        return File(os.fsencode(os.path.relpath(target, link.parent)), SYMLINK)


def files_at(git: Git, ref: str | None) -> Mapping[str, File]:
    """Return the files of the commit `ref`, or with none the checkout's."""
    if ref is None:
        return Checkout(git)
    if not (commit := git.resolve(ref)):
        raise AutogptError(
            f"`{ref}` is no commit of this repository. Name a branch, tag or commit, and `git fetch` it if need be."
        )
    return StoredFiles(git, git.entries(commit))


def read_agent_files(
    git: Git, mode: AgentFilesMode, without: Sequence[str] = (), overlay: Path | None = None, ref: str | None = None
) -> AgentFiles:
    """`ref` is the commit whose files are the `current` ones, in place of the checkout's."""
    without = sorted({posixpath.normpath(path) + mark + title for path, mark, title in map(_split_name, without)})
    today = discover(files_at(git, ref)) if mode == "current" or (without and mode == "history") else Found()
    if without:
        ever = git.paths("log", "-z", "--format=", "--name-only", "--", *names.PATHSPECS) if mode == "history" else []
        # A misspelt name would pay for a second copy of the baseline.
        for name in without:
            _require_part(name, today, list(filter(names.is_agent_file, ever)))
    return AgentFiles(
        mode=mode,
        current=today if mode == "current" else Found(),
        without=tuple(without),
        overlay=_read_overlay(overlay, git.path) if overlay else {},
    )


def _split_name(name: str) -> tuple[str, str, str]:
    path, mark, title = name.partition("#")
    return path, mark, " ".join(title.split())


def _require_part(name: str, today: Found, earlier: Sequence[str]) -> None:
    paths = sorted({*today.files, *today.imported, *earlier})
    if any(is_named(name, each) for path in paths for each in today.links.chain(path)):
        return
    path, mark, title = name.partition("#")
    if not mark or path not in today.files:
        listed = ", ".join(paths[:10]) or "none"
        raise AutogptError(f"There is no agent file `{path}` to leave out. There are: {listed}.")
    titles = [markdown.TOP, *(each.title for each in markdown.headings(today.files[path].data))]
    if title not in titles:
        nearest = difflib.get_close_matches(title, titles, n=5, cutoff=0)
        raise AutogptError(f"{path} has no section `{title}` to leave out. The nearest are: {'; '.join(nearest)}.")


def _read_overlay(folder: Path, repository: Path) -> Tree:
    if not folder.is_dir():
        raise AutogptError(f"The overlay {folder} is not a folder. Name a folder of files to copy into snapshots.")
    files, size = {}, 0
    for path, file in _read(folder, "", refused=repository.resolve()):
        files[path] = file
        size += len(file.data)
        if size > LARGEST_OVERLAY:
            raise AutogptError(f"The overlay {folder} is over 100 MB. Keep only the agent's files in it.")
    if not files:
        raise AutogptError(f"The overlay {folder} is empty. Put the files to try in it, such as a CLAUDE.md.")
    return files


def _read(
    path: Path, name: str, refused: Path | None = None, above: tuple[str, ...] = ()
) -> Iterator[tuple[str, File]]:
    """Yield a file, or the files of a folder. Links are followed, since they would dangle in a snapshot."""
    real = os.path.realpath(path)
    if refused and refused.is_relative_to(real):
        raise AutogptError(
            f"The overlay holds the repository itself ({path}), and with it every answer. Use a folder "
            "with only the files to try, or --autogpt-agent-files=current for the checkout's own."
        )
    if path.is_file():
        yield name, _file(path)
    elif path.is_dir() and real not in above:
        for child in sorted(path.iterdir()):
            if child.name not in _SKIPPED:
                yield from _read(child, f"{name}/{child.name}".lstrip("/"), refused, (*above, real))


def _file(path: Path) -> File:
    return File(path.read_bytes(), EXECUTABLE if path.stat().st_mode & 0o100 else REGULAR)
