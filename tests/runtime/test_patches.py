import os
import shutil
import subprocess

from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_autogpt.core.checkout import check_out
from pytest_autogpt.core.diffs import apply_patch, make_patch
from pytest_autogpt.core.trees import EXECUTABLE, REGULAR, SYMLINK, File, overlaid
from pytest_autogpt.core.workspace import Workspace
from pytest_autogpt.runtime.manifest import changes_since, read_file, take_manifest

NAMES = ["a", "b.py", "sp ace", "-dash", "é", 'q"uo\\te', "ta\tb", "new\nline", "[*]", ":x", ".gitattributes", "\udcff"]
paths = st.lists(st.sampled_from(NAMES), min_size=1, max_size=3).map("/".join)
awkward_contents = st.sampled_from([b"", b"* text eol=crlf -diff\n", b"a\r\nb\r\n", b"a\nb \n", b"$Id$"])
contents = st.binary(max_size=30) | awkward_contents
regular_files = st.builds(File, contents, st.sampled_from([REGULAR, EXECUTABLE]))
links = st.builds(File, st.sampled_from([b"a", b"../gone", b"/etc"]), st.just(SYMLINK))
files = regular_files | links
edits = st.tuples(st.sampled_from(["write", "delete", "rename", "chmod"]), st.integers(0, 9), paths, files)


def edited(tree, steps):
    for kind, index, path, file in steps:
        if kind == "write" or not tree:
            tree = overlaid(tree, {path: file})
            continue
        old_path = sorted(tree)[index % len(tree)]
        old_file = tree[old_path]
        if kind == "chmod":
            mode = EXECUTABLE if old_file.mode == REGULAR else REGULAR
            tree = tree | {old_path: File(old_file.data, mode)}
            continue
        tree = overlaid(tree, {old_path: None})
        if kind == "rename":
            tree = overlaid(tree, {path: old_file})
    return tree


def replace_contents(root, tree):
    for child in root.iterdir():
        if child.is_dir() and not child.is_symlink():
            shutil.rmtree(child)
        else:
            child.unlink()
    for name, file in tree.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        if file.mode == SYMLINK:
            os.symlink(file.data, root / name)
        else:
            (root / name).write_bytes(file.data)
            (root / name).chmod(int(file.mode[-3:], 8))


def on_disk(root):
    tree = {}
    for path in root.rglob("*"):
        name = str(path.relative_to(root))
        file = read_file(path)
        if file and not name.startswith(".git/"):
            tree[name] = file
    return tree


@settings(max_examples=50, derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(paths, files), max_size=6), st.lists(edits, min_size=1, max_size=6))
def test_saved_patch_rebuilds_the_agents_tree(start, steps):
    before = edited({}, [("write", 0, path, file) for path, file in start])
    after = edited(before, steps)
    with Workspace.create() as agent, Workspace.create() as user:
        check_out(before, agent.code)
        assert on_disk(agent.code) == before
        seen = take_manifest(agent.code, before, [])
        replace_contents(agent.code, after)
        changes, _ = changes_since(seen, agent.code, before, [], [])
        patch = make_patch(before, overlaid(before, changes))

        assert apply_patch(before, patch) == after
        check_out(before, user.code)
        subprocess.run(["git", "apply", "--allow-empty", "--whitespace=nowarn"], input=patch, cwd=user.code, check=True)
        assert on_disk(user.code) == after


def test_caches_and_products_stay_out_but_ignored_source_stays_in():
    tree = {".gitignore": File(b"*.bin\n*.so\n*.log\nout/\n"), "shop/a.py": File(b"")}
    left_out = [
        "shop/__pycache__/a.pyc",
        "shop/a.so",
        "run.log",
        "out/x",
        "env/pyvenv.cfg",
        "build/lib/a.py",
        "made.py",
    ]
    kept = ["shop/table.bin", "shop/build/new.py", "notes.txt", "wanted.bin"]
    with Workspace.create() as workspace:
        check_out(tree, workspace.code)
        (workspace.code / "made.py").write_text("by setup_cmd")
        seen = take_manifest(workspace.code, tree, ["wanted.bin"])
        replace_contents(workspace.code, tree | dict.fromkeys(left_out + kept, File(b"x")))
        os.mkfifo(workspace.code / "pipe")
        with (workspace.code / "huge").open("wb") as huge:
            huge.truncate(60_000_000)
        changes, too_large = changes_since(seen, workspace.code, tree, ["wanted.bin"], ["shop"])
    assert sorted(changes) == sorted(kept)
    assert too_large == ["huge"]
