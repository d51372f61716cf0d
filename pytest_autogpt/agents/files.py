"""Choosing a snapshot's agent files (instructions and skills): the commit's, today's or none, then an overlay."""

import hashlib
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pytest_autogpt.agents.registry import PRESETS
from pytest_autogpt.core.config import FOLDER
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.git import Git
from pytest_autogpt.core.keys import digest
from pytest_autogpt.core.records import AgentFilesMode
from pytest_autogpt.core.trees import EXECUTABLE, REGULAR, SYMLINK, File, Tree, folders_of, follow, overlaid

LARGEST_OVERLAY = 100_000_000

_INSTRUCTIONS = sorted({name for preset in PRESETS for name in preset.declared_capabilities.instruction_files})
_FOLDERS = sorted({name for preset in PRESETS for name in preset.declared_capabilities.folders})
_AGENT_FILE = re.compile(
    rf"(^|/)(({'|'.join(map(re.escape, _INSTRUCTIONS))})$|({'|'.join(map(re.escape, _FOLDERS))})(/|$))"
)
_PATHSPECS = (*(f"*{name}" for name in _INSTRUCTIONS), *(f"*{name}*" for name in _FOLDERS))
_SKIPPED = {".git", "__pycache__", ".DS_Store", FOLDER}


def is_agent_file(path: str) -> bool:
    """Return whether any known agent loads `path` as instructions, a skill or settings."""
    return bool(_AGENT_FILE.search(path))


@dataclass(frozen=True, kw_only=True)
class AgentFiles:
    """The files that a variant gives its agent."""

    mode: AgentFilesMode = "history"
    current: Tree = field(default_factory=dict)
    without: tuple[str, ...] = ()
    overlay: Tree = field(default_factory=dict)

    def fingerprint(self) -> str:
        """Return a key for the content that is added, wherever it was read from."""
        files = (self._kept(self.current) | self.overlay).items()
        content = {path: [file.mode, hashlib.sha256(file.data).hexdigest()] for path, file in files}
        return digest(content) if content else ""

    def words(self) -> tuple[str, ...]:
        texts = (file.text for file in (self._kept(self.current) | self.overlay).values() if b"\0" not in file.data)
        return tuple(sorted({word for text in texts for word in re.findall(r"[^\W\d]\w{2,60}", text)}))

    def applied_to(self, tree: Tree) -> Tree:
        code = {path: file for path, file in tree.items() if not is_agent_file(path)}
        chosen = dict(_historical(tree)) if self.mode == "history" else self.current
        return overlaid(overlaid(code, self._kept(chosen)), self.overlay)

    def _kept(self, files: Tree) -> Tree:
        return {path: file for path, file in files.items() if not any(_names(w, path) for w in self.without)}


def read_agent_files(git: Git, mode: AgentFilesMode, without: Sequence[str], overlay: Path | None) -> AgentFiles:
    without = sorted({os.path.normpath(name) for name in without})
    current = _read_checkout(git) if mode == "current" else {}
    if without:
        # A misspelt name would pay for a second copy of the baseline.
        ever = git.paths("log", "-z", "--format=", "--name-only", "--", *_PATHSPECS) if not current else []
        available = [path for path in [*current, *ever] if mode != "none" and is_agent_file(path)]
        for name in without:
            if not any(_names(name, path) for path in available):
                listed = ", ".join(sorted(set(available))[:10]) or "none"
                raise AutogptError(f"There is no agent file `{name}` to leave out. There are: {listed}.")
    return AgentFiles(
        mode=mode,
        current=current,
        without=tuple(without),
        overlay=_read_overlay(overlay, git.path) if overlay else {},
    )


def _names(name: str, path: str) -> bool:
    """Return whether `name` is `path`, a folder above it, or the name of its skill."""
    return name == path or name in folders_of(path) or f"/skills/{name}/" in path


def _historical(tree: Tree) -> Iterator[tuple[str, File]]:
    """Yield the agent files of `tree`. Links become copies, so that replacing one file never changes another."""
    for path in filter(is_agent_file, tree):
        if tree[path].mode != SYMLINK:
            yield path, tree[path]
        elif target := follow(tree, path):
            for other in (each for each in tree if each == target or each.startswith(target + "/")):
                if file := tree.get(follow(tree, other) or ""):
                    yield path + other.removeprefix(target), file


def _read_checkout(git: Git) -> Tree:
    files: Tree = {}
    listed = git.paths("ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", *_PATHSPECS)
    for path in filter(is_agent_file, listed):
        # git lists a nested worktree as one folder, with a slash.
        if not path.endswith("/") and not path.startswith(f"{FOLDER}/"):
            files |= dict(_read(git.path / path, path))
    return files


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
    path: Path, name: str, refused: Path | None = None, above: tuple[Path, ...] = ()
) -> Iterator[tuple[str, File]]:
    """Yield a file, or the files of a folder. Links are followed, since they would dangle in a snapshot."""
    real = path.resolve()
    if refused and refused.is_relative_to(real):
        raise AutogptError(
            f"The overlay holds the repository itself ({path}), and with it every answer. Use a folder "
            "with only the files to try, or --autogpt-agent-files=current for the checkout's own."
        )
    if path.is_file():
        yield name, File(path.read_bytes(), EXECUTABLE if path.stat().st_mode & 0o100 else REGULAR)
    elif path.is_dir() and real not in above:
        for child in sorted(path.iterdir()):
            if child.name not in _SKIPPED:
                yield from _read(child, f"{name}/{child.name}".lstrip("/"), refused, (*above, real))
