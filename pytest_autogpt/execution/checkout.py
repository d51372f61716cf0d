"""Writing files into a new repository, byte for byte."""

import os
from pathlib import Path

from pytest_autogpt.core.git import Git
from pytest_autogpt.core.trees import SUBMODULE, Tree

# These also shield the agent's own git commands from the user's hooks, signing and line endings.
_CONFIG = f"""\
[core]
    repositoryformatversion = 0
    autocrlf = false
    compression = 0
    fsmonitor = false
    fsync = none
    hooksPath = {os.devnull}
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


def add_branches(git: Git, branches: dict[str, Tree]) -> None:
    stream = []
    for branch, tree in branches.items():
        stream.append(f"commit refs/heads/{branch}\n".encode())
        stream.append(b"committer Developer <developer@example.invalid> 946684800 +0000\ndata 8\nSnapshot\n")
        for name, file in tree.items():
            if file.mode == SUBMODULE:
                stream.append(b"M 160000 %s %s\n" % (b"1" * 40, _quoted(name)))
            else:
                header = b"M %s inline %s\ndata %d\n" % (file.mode.encode(), _quoted(name), len(file.data))
                stream += [header, file.data, b"\n"]
    git.run("fast-import", "--quiet", "--depth=0", stdin=b"".join(stream))


def check_out(tree: Tree, path: Path) -> None:
    create_repository(path, {"main": tree}).run("read-tree", "--reset", "-u", "main")


def _quoted(path: str) -> bytes:
    return b'"%s"' % os.fsencode(path).replace(b"\\", b"\\\\").replace(b'"', b'\\"').replace(b"\n", b"\\n")
