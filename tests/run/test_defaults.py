"""There is one set of defaults, whether or not `autogpt init` was run."""

import pytest

from pytest_autogpt.core.config_file import load_config

from support import shop
from support.repo import SHELL_TESTS

pytestmark = pytest.mark.usefixtures("_unsupervised")

ENTRY = "Totals now count every item in the cart, and not just one."


def with_changelog(repo, **bench):
    repo.steady().commit("Open", {"shop/cart.py": shop.BROKEN, "CHANGELOG.md": "# Changes\n\n"})
    test = {"tests/test_cart.sh": "grep -q quantity$ shop/cart.py\n"}
    fix = {"shop/cart.py": shop.MENDED, "CHANGELOG.md": f"# Changes\n\n- {ENTRY}\n"}
    repo.task = repo.commit("Fix the total", fix | test)
    repo.configure(**SHELL_TESTS | bench)
    return repo


@pytest.mark.parametrize("first", [["bench", "tasks"], ["compare", "--agent", "noop", "--", "--collect-only"], None])
def test_first_run_writes_just_what_init_does(repo, first):
    repo.start_shop({"ruff.toml": "line-length = 100\n"})
    repo.fix_shop()
    config = repo.path / ".autogpt/config.toml"
    repo.cli("init")
    by_init = config.read_text()
    config.unlink()
    if first:
        repo.module("pytest_autogpt.cli", *first)
    else:
        assert "as `autogpt init` does, with 1 check (ruff)" in repo.bench("noop", "--collect-only").output
    assert config.read_text() == by_init
    assert list(load_config(repo.path).checks) == ["ruff"]


def test_absent_keys_give_full_prompts_and_a_say_to_the_checks(repo):
    with_changelog(repo, tables={"checks": {"tidy": {"forbid": "print"}}})
    repo.bench(repo.agent(shop.MEND + "note('prompt', prompt)"))
    assert ENTRY in "".join(repo.noted("prompt"))
    assert repo.json("bench", "report")["objective"] == "accepted"


def test_run_names_the_trials_that_the_full_prompt_costs_and_the_line_that_keeps_them(repo):
    agent = with_changelog(repo, prompts="message").agent(shop.MEND)
    repo.bench(agent)
    repo.configure(**SHELL_TESTS)
    forecast = repo.bench(agent, "--collect-only").output
    assert f"1 stored trial will no longer replay ({repo.task})" in forecast
    assert 'prompts = "message"' in forecast
    assert repo.json("bench", "report")["variants"][0]["passed"] == 1

    repo.configure(**SHELL_TESTS, prompts="message")
    assert repo.bench(agent).reasons == ["solved"]
    assert repo.agent_runs == 1


def test_comparison_of_models_gives_todays_agent_files_and_a_plain_run_those_of_the_day(repo):
    with_changelog(repo).write({"AGENTS.md": "Today\n"})
    agent = repo.agent("note('files', Path('AGENTS.md').exists())") + " {model}"
    repo.cli("compare", "--agent", agent, "--model", "a", "--model", "b")
    repo.bench(agent)
    assert repo.noted("files") == ["True", "True", "False"]
