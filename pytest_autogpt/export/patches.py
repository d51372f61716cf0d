"""Patches that are valid Unicode, as JSON needs, whatever the encoding of their files."""

from pytest_autogpt.core.checkout import create_repository
from pytest_autogpt.core.diffs import make_patch
from pytest_autogpt.core.trees import Tree
from pytest_autogpt.core.workspace import Workspace
from pytest_autogpt.export.tasks import NotExportableError


def text_patch(old: Tree, new: Tree, paths: set[str]) -> str:
    """Return the patch between two trees for `paths`. A file that is not UTF-8 goes as a binary one."""
    changed = {path for path in paths if old.get(path) != new.get(path)}
    readable = {path for path in changed if _is_utf8(old, path) and _is_utf8(new, path)}
    patch = make_patch(_only(old, readable), _only(new, readable))
    if others := changed - readable:
        patch += _binary_patch(_only(old, others), _only(new, others))
    try:
        return patch.decode()
    except UnicodeDecodeError:
        # git writes a link's target as text whatever it is told.
        raise NotExportableError("its patch has a link whose target is not UTF-8") from None


def _is_utf8(tree: Tree, path: str) -> bool:
    if path not in tree:
        return True
    try:
        tree[path].data.decode()
    except UnicodeDecodeError:
        return False
    return True


def _binary_patch(old: Tree, new: Tree) -> bytes:
    with Workspace.create() as scratch:
        git = create_repository(scratch.code, {"old": old, "new": new})
        (scratch.code / ".git/info/attributes").write_text("* binary\n")
        return git.run("diff-tree", "-p", "--binary", "--no-renames", "old", "new")


def _only(tree: Tree, paths: set[str]) -> Tree:
    return {path: tree[path] for path in paths if path in tree}
