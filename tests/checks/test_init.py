"""What `autogpt init` keeps, once real fixes have tried it."""

import pytest

from pytest_autogpt.core.config import Config, config_path
from pytest_autogpt.core.config_file import load_config
from pytest_autogpt.core.git import Git
from pytest_autogpt.run.project_checks import find_checks

MAKEFILE = "lint:\n\t! grep -rn TODO shop\nstyle:\n\t! grep -rn 'quantity$$' shop\ntypes:\n\tno-such-checker\n"


@pytest.mark.parametrize(
    ("entries", "globs"),
    [
        (["CHANGES.rst", "CHANGES.md", "CHANGES.md", ""], [("CHANGES.md", "CHANGES.rst")]),
        (["changelog.d/1.md", ".changeset/b.md", "changelog.d/3.md"], [("changelog.d/", ".changeset/")]),
        (["NEWS", "", ""], []),
        (["app/news/views.py", "app/history.py"], []),
    ],
)
def test_changelog_habit_is_read_from_history(repo, entries, globs):
    repo.start_shop()
    for number, entry in enumerate(entries):
        files = {f"shop/f{number}.py": "ON = 1\n", f"tests/test_f{number}.py": "def test(): pass\n"}
        if entry:
            files[entry] = f"Entry {number}\n"
        repo.commit(f"Add feature {number}", files)
    assert [suggested.check.changed for suggested in find_checks(Git(repo.path), Config()).checks] == globs


def test_fixes_from_before_a_command_existed_do_not_vote_against_it(repo):
    def add_feature(number):
        files = {f"shop/f{number}.py": "ON = 1\n", f"tests/test_f{number}.py": "def test(): pass\n"}
        repo.commit(f"Add feature {number}", files)

    repo.start_shop()
    add_feature(1)
    add_feature(2)
    repo.commit("Add a linter", {"Makefile": "lint:\n\t! grep -rn TODO shop\n"})
    untried = find_checks(Git(repo.path), Config())
    assert untried.checks == []
    assert "had no `lint` yet" in untried.left_out["`make lint`"]

    add_feature(3)
    assert [suggested.check.run for suggested in find_checks(Git(repo.path), Config()).checks] == ["make lint"]


def test_a_config_that_git_ignores_is_pointed_out(repo):
    repo.start_shop()
    assert "git ignores the config" not in repo.cli("init")
    repo.write({".gitignore": ".*\n"})
    assert "git add --force .autogpt/config.toml" in repo.cli("init")


def test_only_commands_that_real_fixes_pass_are_written_and_a_config_is_never_changed(repo):
    repo.start_shop({"Makefile": MAKEFILE, "ruff.toml": ""})
    repo.fix_shop()
    output = repo.cli("init")
    config = load_config(repo.path)
    assert config.bench.objective == "accepted"
    assert [check.run for check in config.checks.values()] == ["make lint"]
    assert "`make style`: real fixes fail it: shop/cart.py" in output
    assert "no-such-checker" in output

    mine = "[bench]\n# ours\nenv = 'current'\n[checks.lint]\nforbid = 'x'\n"
    repo.write({".autogpt/config.toml": mine})
    assert '[checks.lint-2]  # Makefile runs it\nrun = "make lint"' in repo.cli("init")
    assert config_path(repo.path).read_text() == mine
