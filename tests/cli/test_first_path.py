"""From ``autogpt init`` to a priced question, by typing what each command says."""

import shlex
import threading

from pytest_autogpt.core import heartbeat

from support import shop

RULES = "# Shop\n\n## Style\n\nBe brief.\n\n## Layout\n\nPrices are in `shop/prices.py`.\n"


def next_command(output):
    [line] = [line for line in output.splitlines() if line.startswith("Next: autogpt ")]
    return shlex.split(line.partition(", which")[0])[2:]


def test_each_command_ends_with_the_next_and_only_the_last_spends(repo):
    repo.with_flags(2, agent=repo.agent(shop.SWITCH_ON + shop.spend(1))).write({"AGENTS.md": RULES})
    output = repo.cli("init")
    assert "The project has 2 tasks:" in output
    assert "tokens to a request: AGENTS.md" in output
    assert "AGENTS.md: shop/prices.py" in output
    assert "no rule has a check of its own" in output

    output = repo.cli(*next_command(output))
    output = repo.cli(*next_command(output))
    assert "suppose $0.25 to $1.00 a trial" in output
    assert repo.agent_runs == 0
    assert next_command(output) == ["compare", "-n", "4"]


def test_without_agent_files_the_question_is_about_models(repo):
    repo.with_flags(1, agent="claude")
    assert "no agent files that claude loads" in repo.cli("init")
    output = repo.cli(*next_command(repo.cli("bench", "run", "--agent", "oracle")))
    assert next_command(output)[3:] == ["--model", "A", "--model", "B"]


def test_the_first_config_names_an_agent_that_is_installed_and_has_a_shell(repo, monkeypatch):
    repo.start_shop()
    repo.write({"../bin/gemini": "#!/bin/sh\nexit 1\n"})
    (repo.folder / "bin/gemini").chmod(0o755)
    monkeypatch.setenv("PATH", f"{repo.folder}/bin:/usr/bin:/bin")
    assert "The agent is gemini." in repo.cli("init")
    assert 'agent = "gemini"' in (repo.path / ".autogpt/config.toml").read_text()


def test_a_long_step_says_what_it_is_doing(monkeypatch):
    monkeypatch.setattr(heartbeat, "QUIET_S", 0.01)
    heard = threading.Event()

    def listen(line):
        if line.startswith("Trying mypy, after "):
            heard.set()

    with heartbeat.heartbeat(listen, "Starting") as now_doing:
        now_doing("Trying mypy")
        assert heard.wait(30)
