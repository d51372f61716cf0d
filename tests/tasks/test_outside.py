"""Submodules, Git LFS, partial clones and limits."""

import hashlib

import pytest

from pytest_autogpt.core.git import Git
from pytest_autogpt.run import coordinator

from support import shop
from support.repo import PLAIN_TESTS, Repo
from support.trials import NewestTask


@pytest.fixture
def with_submodule(repo, tmp_path):
    (tmp_path / "lib").mkdir()
    library = Repo(tmp_path / "lib")
    library.commit("Start", {"sums.py": "def times(a, b):\n    return a * b\n"})
    repo.start_shop()
    repo.git("-c", "protocol.file.allow=always", "submodule", "add", "--quiet", str(library.path), "vendored")
    repo.git("commit", "--quiet", "--message", "Take the library")
    uses_library = shop.MENDED.replace("price * quantity", "times(price, quantity)")
    repo.fix_shop({"shop/cart.py": "from vendored.sums import times\n" + uses_library})
    repo.configure(**PLAIN_TESTS)
    return repo


def test_a_submodule_comes_from_the_clone_and_edits_in_it_are_graded(with_submodule):
    task = NewestTask(with_submodule)
    inside = f"write('vendored/sums.py', {shop.MENDED!r}); write('shop/cart.py', 'from vendored.sums import *')"
    assert task.verdict(inside).passed


def test_a_submodule_that_was_removed_since_is_still_found(with_submodule):
    with_submodule.git("rm", "--quiet", "vendored")
    with_submodule.git("commit", "--quiet", "--message", "Drop the library")
    assert NewestTask(with_submodule).verification.valid


def test_lfs_content_comes_from_the_clone(repo):
    key = hashlib.sha256(b"12").hexdigest()
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{key}\nsize 2\n"
    repo.with_task({"tests/expected.txt": pointer, ".gitattributes": "*.bin filter=lfs\n"}, **PLAIN_TESTS)
    assert "git lfs fetch" in NewestTask(repo).verification.advice
    repo.write({f".git/lfs/objects/{key[:2]}/{key[2:4]}/{key}": "12"})
    assert NewestTask(repo).verdict(shop.MEND).passed


def test_a_blobless_clone_fetches_a_snapshot_in_one_go(repo, tmp_path):
    repo.with_task().git("config", "uploadpack.allowFilter", "true")
    clone = Git(tmp_path / "blobless")
    repo.git("clone", "--quiet", "--no-checkout", "--filter=blob:none", repo.path.as_uri(), str(clone.path))
    before = len(list(clone.path.glob(".git/objects/pack/*.pack")))
    assert clone.files(clone.entries("HEAD"))["shop/cart.py"].text == shop.MENDED
    assert len(list(clone.path.glob(".git/objects/pack/*.pack"))) == before + 1


def test_a_huge_message_loses_only_its_own_task(repo):
    repo.with_flags(1)
    (repo.folder / "message").write_text("Switch it on\n\n" + "(see #1 " * 400_000)
    repo.switch_on(1)
    repo.git("commit", "--quiet", "--amend", "--file", str(repo.folder / "message"))
    output = repo.cli("bench", "mine")
    assert "1  of them have a message of over 100,000 characters" in output
    assert "1  tasks" in output


def test_a_file_over_the_limit_is_named_before_any_is_read(repo, monkeypatch):
    task = NewestTask(repo.with_task({"assets/film.bin": "x" * 2000})).task
    monkeypatch.setattr(coordinator, "LARGEST_FILE", 1000)
    listing = coordinator.RepositoryReader(Git(repo.path)).listing(task)
    assert listing.too_large == "assets/film.bin"
    assert listing.before == {}
