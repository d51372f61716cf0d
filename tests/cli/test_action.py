"""The GitHub Action's own steps, run by a scripted runner against a scripted server."""

import re
import shlex
import subprocess

import pytest
import yaml

from pytest_autogpt.cli.action import machine

from support import school, shop
from support.actions import ACTION, ROOT, TOKEN, GitHub
from support.repo import SHELL_TESTS, eventually, is_running

pytestmark = pytest.mark.toolchains

OBEYS = f"""
note("secrets", {TOKEN!r} in str(os.environ) or "GITHUB_PATH" in os.environ)
if "switch" in Path("docs/rules.md").read_text():
    {shop.SWITCH_ON}{shop.spend(1)}"""


@pytest.fixture
def github(repo):
    repo.with_flags(7).git("add", ".autogpt/config.toml")
    repo.commit("Add rules", {"CLAUDE.md": "@docs/rules.md", "docs/rules.md": "switch"})
    with GitHub(repo) as server:
        yield server


def propose(repo, files):
    repo.git("checkout", "--quiet", "-B", "change", "main")
    repo.commit("A change", files)
    repo.git("checkout", "--quiet", "main")


def test_main_fills_the_cache_and_a_pull_request_pays_only_for_its_own_files(repo, github):
    inputs = {"agent": repo.agent(OBEYS), "workers": "2", "fail_on": "worse"}
    github.comments += ["A review"] * 100
    github.variables["OUR_INDEX"] = f"https://x:{TOKEN}@example.invalid"
    job = github.push(**inputs)
    assert job.failed is False, job.log
    assert job.result == "filled", job.log
    assert repo.agent_runs == 7, job.log

    propose(repo, {"docs/rules.md": "rest"})
    job = github.pull_request("change", **inputs)
    assert job.failed is True, job.log
    assert job.result == "failed", job.log
    assert repo.agent_runs == 14, job.log
    assert "::error::The baseline, base, is proven better." in job.log
    assert "Use base" in job.summary
    assert "Use base" in job.page
    assert "Use base" in github.comments[100]
    assert "https://example.invalid/page" in github.comments[100]

    github.comments.append(f"> {github.comments[100]}")
    job = github.pull_request("change", **inputs | {"fail_on": ""})
    assert job.failed is False, job.log
    assert job.result == "compared", job.log
    assert repo.agent_runs == 14, job.log
    assert len(github.comments) == 102, job.log
    assert "Failed" not in github.comments[100]

    propose(repo, {"README.md": "No agent file"})
    assert github.pull_request("change", **inputs).result == "skipped"
    assert len(github.comments) == 102
    assert "changes no agent file" in github.comments[100]
    assert repo.agent_runs == 14
    assert set(repo.noted("secrets")) == {"False"}


@pytest.mark.parametrize(
    ("options", "files", "reason"),
    [
        ({"source": "stranger/shop"}, {"CLAUDE.md": "x"}, "from a fork gets no secrets"),
        ({"event": "pull_request_target"}, {"CLAUDE.md": "x"}, "not on pull_request_target"),
        ({}, {"tests/data/AGENTS.md": "x"}, "changes no agent file"),
    ],
)
def test_skips_say_why_and_cost_nothing(repo, github, options, files, reason):
    propose(repo, files)
    job = github.pull_request("change", **options, agent=repo.agent(OBEYS))
    assert job.failed is False, job.log
    assert job.result == "skipped", job.log
    assert reason in job.summary, job.log
    assert repo.agent_runs == 0
    assert github.comments == []


def test_a_change_that_the_agent_does_not_load_is_skipped(repo, github):
    conftest = """\
from pytest_autogpt import CommandAgent
def pytest_autogpt_agent(name):
    agent = CommandAgent('true {prompt}')
    agent.reads = lambda path: 'CLAUDE' in path
    return agent
"""
    repo.commit("Add an agent", {".autogpt/conftest.py": conftest})
    propose(repo, {"GEMINI.md": "x"})
    job = github.pull_request("change", agent="mine")
    assert job.failed is False, job.log
    assert job.result == "skipped", job.log
    assert "They differ in GEMINI.md" in job.summary, job.log


def test_a_budget_cut_is_told_and_a_refused_comment_is_only_a_warning(repo, github):
    propose(repo, {"docs/rules.md": "switch, please"})
    job = github.pull_request("change", agent=repo.agent(OBEYS), budget="4", workers="0", github_token="read-only")
    assert job.failed is False, job.log
    assert repo.agent_runs == 4, job.log
    assert "10 trials not started" in job.summary, job.log
    assert "pull-requests: write" in job.log


def test_a_bad_input_fails_with_its_cause_in_the_comment(repo, github):
    propose(repo, {"CLAUDE.md": "x"})
    job = github.pull_request("change", agent="$(touch ran) @team")
    assert job.failed is True
    assert "There is no agent" in github.comments[0]
    assert "@team" not in github.comments[0]
    assert not list(repo.folder.rglob("ran"))


def test_trials_outlive_the_cache_and_a_pull_request_goes_on_seeing_mains(repo, github):
    inputs = {"agent": repo.agent(OBEYS), "workers": "0", "args": "--all-tasks"}
    propose(repo, {"docs/rules.md": "switch, please"})
    github.pull_request("change", **inputs, limit="2")
    assert repo.agent_runs == 4
    github.push(**inputs, limit="5")
    assert repo.agent_runs == 4 + 5

    github.caches.clear()
    github.add_artifact("agent-benchmark-trials", "main", repo.path / "CLAUDE.md", repository=2)
    job = github.pull_request("change", **inputs, limit="5")
    assert job.result == "compared", job.log
    assert repo.agent_runs == 4 + 5 + 3

    github.caches.clear()
    github.is_down = True
    saved = len(github.artifacts)
    assert github.push(**inputs, limit="5").failed is True
    assert repo.agent_runs == 4 + 5 + 3
    assert len(github.artifacts) == saved


def test_the_cache_of_version_0_2_is_taken_over(repo, github):
    agent = repo.agent(OBEYS)
    repo.cli("compare", "--against=HEAD", "--only-base", "--agent", agent, "--limit=2")
    paths = ".autogpt/data\n~/.cache/pytest-autogpt\n"
    github.caches.append(("main", "autogpt-agent-benchmark--1-1", paths, repo.path / ".autogpt/data"))
    assert github.push(agent=agent, workers="0", limit="2").result == "filled"
    assert repo.agent_runs == 2


@pytest.mark.parametrize("workers", ["0", "2"])
def test_a_cancelled_job_stops_spending_and_its_trials_are_saved(repo, github, workers):
    waits = "if len(noted('runs')) > 3 and not noted('again'):\n    note('waiting', os.getpid())\n    time.sleep(100)\n"
    inputs = {"agent": repo.agent(waits + OBEYS), "workers": workers}
    github.cancels_when = lambda: bool(repo.noted("waiting"))
    job = github.push(**inputs)
    assert job.cancelled is True
    assert "did not finish" in job.summary
    assert eventually(lambda: not any(map(is_running, repo.noted("waiting"))), seconds=20)
    finished = len(repo.noted("secrets"))
    assert finished >= 2

    github.cancels_when = None
    github.caches.clear()
    repo.write({"../notes/again": "yes"})
    assert github.push(**inputs).result == "filled"
    assert len(repo.noted("secrets")) == 7


def test_it_runs_sealed_where_user_namespaces_are_forbidden(repo, github, tool):
    repo.configure(**SHELL_TESTS, runtime="sealed")
    repo.git("commit", "--quiet", "--all", "--message", "Seal the trials")
    propose(repo, {"docs/rules.md": "rest"})
    github.wrapper = [tool("bwrap"), "--dev-bind", "/", "/", "--unshare-user", "--disable-userns", "--cap-drop", "ALL"]
    inputs = {"agent": repo.agent(OBEYS), "workers": "0", "limit": "2"}
    job = github.pull_request("change", **inputs)
    assert job.result == "compared", job.log
    assert "sealed by Landlock" in job.summary
    assert repo.noted("sudo") == ["sudo -n sysctl -w kernel.apparmor_restrict_unprivileged_userns=0"]

    github.variables["RUNNER_ENVIRONMENT"] = "self-hosted"
    assert github.schedule(command="trend", **inputs).result == "watched"
    assert len(repo.noted("sudo")) == 1


def test_a_schedule_watches_the_trend_on_an_enterprise_server(repo, github):
    github.variables["GITHUB_SERVER_URL"] = "https://git.example.invalid"
    inputs = {"command": "trend", "agent": repo.agent(OBEYS), "workers": "0", "limit": "3", "fail_on": "worse"}
    github.after_checkout = lambda clone: repo.cli("bench", "mine", cwd=clone)
    for _ in range(2):
        job = github.schedule(**inputs)
        assert job.result == "watched", job.log
        assert "This is the first point" in job.summary
    assert repo.agent_runs == 3
    assert "Each measure over time" in (job.folder / "shop" / job.outputs["page"]).read_text()
    assert github.artifacts == []
    assert sum("environments" in key for _, key, _, _ in github.caches) == 1


def test_evolve_opens_one_pull_request(repo):
    school.build(repo).git("add", ".autogpt/config.toml")
    repo.git("commit", "--quiet", "--message", "Add the config")
    teacher = school.learner(repo, hint=school.skill("hint"))
    inputs = {
        "command": "evolve",
        "agent": school.agent(repo),
        "workers": "0",
        "args": shlex.join(["--learner", teacher]),
    }
    with GitHub(repo) as github:
        job = github.schedule(**inputs)
        assert job.result == "evolved", job.log
        runs = repo.agent_runs
        github.caches.clear()
        repo.commit("Move on", {"README.md": "More"})
        assert github.schedule(**inputs).outputs["pull-request"] == job.outputs["pull-request"]
        [request] = github.pulls
        request["state"] = "closed"
        job = github.schedule(**inputs)
    assert job.outputs["pull-request"] == ""
    assert "deprecated" in repo.cli("skills", "list", cwd=job.folder / "shop")
    assert repo.agent_runs == runs
    assert request["title"] == "Add the skill hint: Use on any change"
    assert school.HINT in request["body"]
    assert repo.git("show", f"{request['head']}:.agents/skills/hint/SKILL.md") == school.skill("hint").strip()
    assert TOKEN not in "".join(repo.noted("evidence"))


def test_a_token_that_the_checkout_left_in_a_file_is_refused(repo, github):
    github.after_checkout = lambda clone: repo.git("-C", clone, "config", "http.https://github.com/.extraheader", TOKEN)
    job = github.push(agent=repo.agent(OBEYS))
    assert "persist-credentials: false" in job.log
    assert repo.agent_runs == 0


def test_what_is_missing_is_installed(tmp_path, monkeypatch):
    for name in ("sudo", "npm", "python", "codex"):
        (tmp_path / name).write_text(f'#!/bin/sh\necho {name} "$@" >> {tmp_path}/calls\n')
        (tmp_path / name).chmod(0o755)
    variables = {
        "PATH": tmp_path,
        "RUNNER_TEMP": "/temp",
        "GITHUB_PATH": tmp_path / "path",
        "GITHUB_ACTION_PATH": "/action",
    }
    for name, value in (variables | {"RUNNER_ENVIRONMENT": "github-hosted"}).items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.setattr("sys.platform", "linux")
    monkeypatch.setattr("sys.executable", "python")
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    machine.set_up_seal()
    machine.install_agents({"claude", "claude-shell", "codex", "builtin-team", "mine {prompt}"})
    assert (tmp_path / "calls").read_text().splitlines() == [
        "sudo -n apt-get update -qq",
        "sudo -n apt-get install -y -qq bubblewrap",
        "python -m pip install --quiet /action[builtin]",
        "npm install --prefix /temp/autogpt-agents --no-audit --no-fund @anthropic-ai/claude-code",
    ]
    assert (tmp_path / "path").read_text() == "/temp/autogpt-agents/node_modules/.bin\n"


def test_actionlint_passes_the_manuals_workflow_and_the_actions_steps(repo, tool):
    """actionlint reads only an action's inputs and outputs, so its steps are also made into a workflow."""
    examples = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/ci.md").read_text(), re.DOTALL)
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    steps = {
        "on": {"workflow_call": {"inputs": inputs}},
        "jobs": {"steps": {"runs-on": "ubuntu-latest", "steps": ACTION["runs"]["steps"]}},
    }
    files = {
        "action.yml": (ROOT / "action.yml").read_text(),
        ".github/workflows/steps.yml": yaml.safe_dump(steps),
    }
    for number, example in enumerate(examples):
        files[f".github/workflows/{number}.yml"] = re.sub(r"uses: \S+/pytest-autogpt@.*", "uses: ./", example)
    repo.write(files)
    assert "uses: ./" in files[".github/workflows/1.yml"]
    done = subprocess.run(
        [tool("actionlint"), "-shellcheck", tool("shellcheck")], cwd=repo.path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
