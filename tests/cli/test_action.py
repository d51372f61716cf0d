"""The GitHub Action's own steps, run by a scripted runner against a scripted server."""

import re
import subprocess

import pytest
import yaml

from support import shop
from support.actions import ACTION, ROOT, TOKEN, GitHub

pytestmark = pytest.mark.toolchains

OBEYS = f"""
note("secrets", {TOKEN!r} in str(os.environ))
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


def test_actionlint_passes_the_manuals_workflow_and_the_actions_steps(repo, tool):
    """actionlint reads only an action's inputs and outputs, so its steps are also made into a workflow."""
    example = re.search(r"```yaml\n(.*?)```", (ROOT / "docs/ci.md").read_text(), re.DOTALL)[1]
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    steps = {
        "on": {"workflow_call": {"inputs": inputs}},
        "jobs": {"steps": {"runs-on": "ubuntu-latest", "steps": ACTION["runs"]["steps"]}},
    }
    files = {
        "action.yml": (ROOT / "action.yml").read_text(),
        ".github/workflows/example.yml": re.sub(r"uses: \S+/pytest-autogpt@.*", "uses: ./", example),
        ".github/workflows/steps.yml": yaml.safe_dump(steps),
    }
    repo.write(files)
    assert "uses: ./" in files[".github/workflows/example.yml"]
    done = subprocess.run(
        [tool("actionlint"), "-shellcheck", tool("shellcheck")], cwd=repo.path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
