"""What of a snapshot counts as the agent's work."""

from pathlib import Path

import pytest

from pytest_autogpt.run import large_files

from support import runs, shop
from support.repo import PLAIN_TESTS
from support.trials import NewestTask

pytestmark = pytest.mark.usefixtures("_unsupervised")


def test_line_that_set_up_edits_beside_the_agents_is_not_in_the_patch(repo):
    set_up = "sed -i.bak 's/quantity):$/quantity):  # built/' shop/cart.py && ! grep -q 'built.*built' shop/cart.py"
    task = NewestTask(repo.with_task(setup_cmd=set_up, regression="none", **PLAIN_TESTS))
    fix = "write('shop/cart.py', Path('shop/cart.py').read_text().replace('return price', 'return price * quantity'))"
    attempt = task.attempt(repo.agent(fix))
    assert b"built" not in attempt.patch
    assert task.grade(attempt).passed


def test_edit_in_a_submodule_that_set_up_filled_is_named(repo):
    repo.start_shop()
    repo.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},vendor/lib")
    repo.git("commit", "--quiet", "--message", "Add a library")
    repo.fix_shop()
    repo.configure(setup_cmd="mkdir -p vendor/lib && echo old > vendor/lib/code.py", **PLAIN_TESTS)
    output = repo.bench(repo.agent(shop.FIDDLE + "write('vendor/lib/code.py', 'new')")).output
    assert "The agent's edits to vendor/lib/code.py are not graded" in output


def test_edit_to_code_that_set_up_made_is_named_and_one_to_a_cache_is_not(repo):
    set_up = "mkdir vendor node_modules && touch vendor/old.py node_modules/a.js"
    task = NewestTask(repo.with_task(setup_cmd=set_up, **PLAIN_TESTS))
    edits = "for path in ('vendor/old.py', 'vendor/new.py', 'vendor/run.log', 'node_modules/a.js'): write(path, 'x')"
    [note] = task.attempt(repo.agent(edits)).run.notes
    assert note.startswith("The agent's edits to vendor/new.py, vendor/old.py are not graded")


def test_very_deep_folder_is_collected_and_removed(repo):
    deep = "for _ in range(1100):\n    os.mkdir('a')\n    os.chdir('a')\n"
    repo.with_task(regression="none")
    assert runs.bench(repo, repo.agent(shop.MEND + deep)).reasons == ["solved"]
    assert not Path(repo.noted("runs")[0]).exists()


def test_checks_see_a_file_that_is_too_large_for_the_patch(repo, monkeypatch):
    monkeypatch.setattr(large_files, "LARGEST_PATCH", 1000)
    checks = {"by-pattern": {"forbid": "TODO"}, "by-command": {"run": "! grep -Hn TODO {files}"}}
    repo.with_task(regression="none", tables={"checks": checks})
    [trial] = runs.bench(repo, repo.agent(shop.MEND + "append('shop/cart.py', '# TODO\\n' + '#\\n' * 1000)")).trials
    assert list(trial.large_files) == ["shop/cart.py"]
    assert trial.passed
    assert set(trial.checks_failed) == set(checks)


def test_changes_too_large_for_the_patch_are_stored_beside_it_and_graded(repo, monkeypatch):
    monkeypatch.setattr(large_files, "LARGEST_PATCH", 1000)
    monkeypatch.setattr(large_files, "CHUNK", 700)
    needs_table = (
        "def total(price, quantity):\n    return price * quantity * len(open('shop/table.bin').read()) // 5000\n"
    )
    repo.with_task({"shop/old.bin": b"\0" * 5000}, regression="none", **PLAIN_TESTS)
    edits = f"write('shop/cart.py', {needs_table!r}); write('shop/table.bin', bytes(5000)); os.remove('shop/old.bin')"
    agent = repo.agent(edits)
    [trial] = runs.bench(repo, agent).trials
    assert trial.passed
    assert trial.large_files["shop/table.bin"].size == 5000
    assert trial.large_files["shop/old.bin"] is None
    [patch] = repo.path.rglob("patch.diff")
    assert b".bin b/" not in patch.read_bytes()

    graded_again = runs.bench(repo, agent, test_timeout=99)
    assert graded_again.regraded == 1
    assert graded_again.reasons == ["solved"]
