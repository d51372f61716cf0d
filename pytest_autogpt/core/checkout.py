"""Writing files into a new repository, byte for byte."""

import os
import shutil
import weakref
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from pytest_autogpt.core.git import Git
from pytest_autogpt.core.trees import SUBMODULE, File, Tree
from pytest_autogpt.core.workspace import Workspace

# These also shield the agent's own git commands from the user's hooks, signing and line endings.
_CONFIG = f"""\
[core]
    repositoryformatversion = 0
    autocrlf = false
    compression = 0
    fsmonitor = false
    fsync = none
    hooksPath = {os.devnull}
    packedGitLimit = 64m
    packedGitWindowSize = 16m
    protectNTFS = false
[commit]
    gpgSign = false
[fastimport]
    unpackLimit = 0
[gc]
    auto = 0
[user]
    name = Developer
    email = developer@example.invalid
"""
_NO_CONVERSION = "* -text !eol -filter -ident -working-tree-encoding !diff\n"


def create_repository(path: Path, branches: dict[str, Tree]) -> Git:
    """Create a repository with one commit on each branch, and nothing checked out."""
    for folder in ("objects", "refs", "info"):
        (path / ".git" / folder).mkdir(parents=True)
    (path / ".git/HEAD").write_text("ref: refs/heads/main\n")
    (path / ".git/config").write_text(_CONFIG)
    (path / ".git/info/attributes").write_text(_NO_CONVERSION)
    git = Git(path, isolated=True)
    if branches:
        add_branches(git, branches)
    return git


def add_branches(git: Git, branches: dict[str, Tree], pack: "Pack | None" = None) -> None:
    if pack:
        shutil.copytree(pack.folder, git.path / ".git/objects/pack")
    git.feed(_commits(branches, pack), "fast-import", "--quiet", "--depth=0")


def commit_to_new_branch(git: Git, branch: str, parent: str, changes: Mapping[str, File | None], message: str) -> None:
    """Commit changes to `parent` as the user. No work tree, index or hook is involved, and no branch is moved."""
    text = message.encode(errors="replace")
    commands = [
        b"commit refs/heads/%s\n" % os.fsencode(branch),
        b"author " + git.run("var", "GIT_AUTHOR_IDENT"),
        b"committer " + git.run("var", "GIT_COMMITTER_IDENT"),
        b"data %d\n%s\nfrom %s\n" % (len(text), text, parent.encode()),
    ]
    for path, file in changes.items():
        if file is None:
            commands.append(b"D %s\n" % _quoted(path))
        else:
            commands += _inline(path, file)
    git.run("branch", "--no-track", branch, parent)
    git.feed(commands, "fast-import", "--quiet")


class Pack:
    """Files that are already git objects. Making those is the slowest part of a checkout, and copying them is quick."""

    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        workspace = Workspace.create()
        self.remove = weakref.finalize(self, workspace.remove)
        self.folder = workspace.code / ".git/objects/pack"

        paths = [path for path, file in tree.items() if file.mode != SUBMODULE]
        marks = workspace.root / "marks"
        git = create_repository(workspace.code, {})
        git.feed(_blobs(tree, paths), "fast-import", "--quiet", "--depth=0", f"--export-marks={marks}")
        self._ids: dict[str, bytes] = {}
        for line in marks.read_bytes().splitlines():
            mark, object_id = line.split()
            number = int(mark.removeprefix(b":"))
            self._ids[paths[number - 1]] = object_id

    def id_of(self, path: str, file: File) -> bytes | None:
        if self.tree.get(path) != file:
            return None
        return self._ids.get(path)


def _blobs(tree: Tree, paths: list[str]) -> Iterator[bytes]:
    for number, path in enumerate(paths, 1):
        data = tree[path].data
        yield b"blob\nmark :%d\ndata %d\n" % (number, len(data))
        yield data
        yield b"\n"


def _commits(branches: dict[str, Tree], pack: Pack | None) -> Iterator[bytes]:
    for branch, tree in branches.items():
        yield f"commit refs/heads/{branch}\n".encode()
        yield b"committer Developer <developer@example.invalid> 946684800 +0000\ndata 8\nSnapshot\n"
        for name, file in tree.items():
            if file.mode == SUBMODULE:
                yield b"M 160000 %s %s\n" % (b"1" * 40, _quoted(name))
            elif pack and (object_id := pack.id_of(name, file)):
                yield b"M %s %s %s\n" % (file.mode.encode(), object_id, _quoted(name))
            else:
                yield from _inline(name, file)


def _inline(path: str, file: File) -> Iterator[bytes]:
    data = file.data
    yield b"M %s inline %s\ndata %d\n" % (file.mode.encode(), _quoted(path), len(data))
    yield data
    yield b"\n"


@dataclass(frozen=True)
class Uncommitted:
    """Says that a checkout's files are a change to `base`, which is committed."""

    base: Tree
    is_staged: bool


def check_out(tree: Tree, path: Path, pack: Pack | None = None, uncommitted: Uncommitted | None = None) -> None:
    """Make a repository of `tree`. It also gets any objects of `pack` that `tree` lacks."""
    git = create_repository(path, {})
    if not uncommitted:
        add_branches(git, {"main": tree}, pack)
        git.run("read-tree", "--reset", "-u", "main")
        return
    add_branches(git, {"main": uncommitted.base, "change": tree}, pack)
    git.run("read-tree", "--reset", "-u", "change")
    git.run("update-ref", "-d", "refs/heads/change")
    if not uncommitted.is_staged:
        git.run("reset", "--quiet", "--intent-to-add")


def _quoted(path: str) -> bytes:
    escaped = os.fsencode(path).replace(b"\\", b"\\\\")
    escaped = escaped.replace(b'"', b'\\"')
    escaped = escaped.replace(b"\n", b"\\n")
    return b'"%s"' % escaped
