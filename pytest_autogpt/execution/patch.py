"""Patches between trees, in the form that ``git apply`` takes."""

from pytest_autogpt.core.git import Git, GitError
from pytest_autogpt.core.trees import File, Tree
from pytest_autogpt.execution.checkout import add_branches, create_repository
from pytest_autogpt.execution.workspace import Workspace


def make_patch(old: Tree, new: Tree) -> bytes:
    changed = {path for path in old.keys() | new.keys() if old.get(path) != new.get(path)}
    if not changed:
        return b""
    with Workspace.create() as scratch:
        git = create_repository(scratch.code, {"old": _only(old, changed), "new": _only(new, changed)})
        return git.run("diff-tree", "-p", "--binary", "--no-renames", "old", "new")


def apply_patch(tree: Tree, patch: bytes) -> Tree:
    """Return `tree` with `patch` applied. No patched file is written to disk, so a patch cannot reach outside."""
    if not patch:
        return dict(tree)
    with Workspace.create() as scratch:
        git = create_repository(scratch.code, {})
        rows = git.paths("apply", "--numstat", "-z", stdin=patch)
        # Read backwards too, for the old names of renamed files.
        rows += git.paths("apply", "--numstat", "-z", "-R", stdin=patch) if b"\nrename " in patch else []
        touched = {row.split("\t", 2)[-1] for row in rows}
        add_branches(git, {"main": _only(tree, touched)})
        git.run("read-tree", "main")
        git.run("apply", "--cached", "--whitespace=nowarn", stdin=patch)
        staged = (row.partition("\t") for row in git.paths("ls-files", "--stage", "-z"))
        patched = git.files({path: (info[:6], info.split()[1]) for info, _, path in staged})
    return {path: file for path, file in tree.items() if path not in touched} | patched


def rebased(edited: File, base: File, onto: File) -> File | None:
    """Apply the change from `base` to `edited` to the file `onto`. Return None if that conflicts."""
    with Workspace.create() as scratch:
        for name, file in {"onto": onto, "base": base, "edited": edited}.items():
            (scratch.tmp / name).write_bytes(file.data)
        try:
            return File(Git(scratch.tmp, isolated=True).run("merge-file", "-p", "onto", "base", "edited"), edited.mode)
        except GitError:
            return None


def _only(tree: Tree, paths: set[str]) -> Tree:
    return {path: tree[path] for path in paths if path in tree}
