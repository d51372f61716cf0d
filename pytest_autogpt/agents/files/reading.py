"""Reading agent files from the checkout, a commit or an overlay."""

import difflib
import os
import posixpath
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from pytest_autogpt.agents.files import markdown, names
from pytest_autogpt.agents.files.choice import AgentFiles, is_named, split_name
from pytest_autogpt.agents.files.discovery import Found, discover, layered
from pytest_autogpt.agents.files.imports import follow_imports
from pytest_autogpt.core.config import FOLDER
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.git import Git, StoredFiles
from pytest_autogpt.core.records import AgentFilesMode
from pytest_autogpt.core.trees import EXECUTABLE, REGULAR, SUBMODULE, SYMLINK, File, Tree, with_folders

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
        self._known = with_folders(self._files)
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
    entries, outside = git.entries(commit), dict[str, File]()
    stored, known = StoredFiles(git, dict(entries)), with_folders(entries)
    # These are read through, as the checkout's are, or an unchanged one would seem to be new.
    for path, (mode, name) in [(path, entries[path]) for path in filter(names.is_agent_file, entries)]:
        if mode == SUBMODULE:
            del entries[path]
            if (git.path / path / ".git").exists():
                inner = Git(git.path / path)
                outside |= {f"{path}/{each}": file for each, file in inner.files(inner.entries(name)).items()}
        elif mode == SYMLINK:
            target = posixpath.normpath(posixpath.join(posixpath.dirname(path), os.fsdecode(stored[path].data)))
            if target not in known and os.path.exists(git.path / target):
                del entries[path]
                outside |= dict(_read(git.path / target, path))
    return layered(outside, StoredFiles(git, entries))


def read_agent_files(
    git: Git, mode: AgentFilesMode, without: Sequence[str] = (), overlay: Path | None = None, ref: str | None = None
) -> AgentFiles:
    """`ref` is the commit whose files are the `current` ones, in place of the checkout's."""
    without = sorted(set(map(_normalised, without)))
    added = _read_overlay(overlay, git.path) if overlay else {}
    project = files_at(git, ref) if mode == "current" or (without and mode == "history") else {}
    today = discover(project)
    if without:
        ever = git.paths("log", "-z", "--format=", "--name-only", "--", *names.PATHSPECS) if mode == "history" else []
        # A misspelt name would pay for a second copy of the baseline.
        for name in without:
            _require_part(name, today, list(filter(names.is_agent_file, ever)))
    if mode != "current":
        return AgentFiles(mode=mode, without=tuple(without), overlay=added)
    warnings = [f"At {ref}: {line}" for line in today.warnings] if ref else list(today.warnings)
    if not (today.files or ref):
        warnings.append("The checkout has no agent files that git does not ignore, so `current` is the same as `none`.")
    # The overlay's imports get what they would if it were copied into the checkout.
    imported = follow_imports(added, layered(added, project), today.links.real).files
    documents = {path: file for path, file in imported.items() if names.is_document(path) and path not in added}
    today = replace(today, files=documents | today.files, warnings=tuple(warnings))
    return AgentFiles(mode=mode, current=today, without=tuple(without), overlay=added)


def _normalised(name: str) -> str:
    path, title = split_name(name)
    return posixpath.normpath(path) + ("" if title is None else "#" + " ".join(title.split()))


def _require_part(name: str, today: Found, earlier: Sequence[str]) -> None:
    paths = sorted({*today.files, *today.imported, *earlier})
    if any(is_named(name, each) for path in paths for each in today.links.chain(path)):
        return
    path, title = split_name(name)
    if title is None or path not in today.files:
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
