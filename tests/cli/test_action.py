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
    assert (job.failed, job.result, repo.agent_runs) == (False, "filled", 7), job.log

    propose(repo, {"docs/rules.md": "rest"})
    job = github.pull_request("change", **inputs)
    assert (job.failed, job.result, repo.agent_runs) == (True, "failed", 14), job.log
    assert "::error::current is proven worse than base." in job.log
    assert ("Use base" in job.summary, "Use base" in job.page) == (True, True)
    assert all(text in github.comments[100] for text in ("Use base", "https://example.invalid/page"))

    github.comments.append(f"> {github.comments[100]}")
    job = github.pull_request("change", **inputs | {"fail_on": ""})
    assert (job.failed, job.result, repo.agent_runs, len(github.comments)) == (False, "compared", 14, 102), job.log
    assert "Failed" not in github.comments[100]

    propose(repo, {"README.md": "No agent file"})
    assert github.pull_request("change", **inputs).result == "skipped"
    assert (len(github.comments), "changes no agent file" in github.comments[100]) == (102, True)
    assert (repo.agent_runs, set(repo.noted("secrets"))) == (14, {"False"})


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
    assert (job.failed, job.result, reason in job.summary) == (False, "skipped", True), job.log
    assert (repo.agent_runs, github.comments) == (0, [])


def test_a_change_that_the_agent_does_not_load_is_skipped(repo, github):
    deaf = "def pytest_autogpt_agent(name):\n    agent = CommandAgent('true {prompt}')\n    agent.reads = lambda path: 'CLAUDE' in path\n    return agent\n"
    repo.commit("Add an agent", {".autogpt/conftest.py": f"from pytest_autogpt import CommandAgent\n{deaf}"})
    propose(repo, {"GEMINI.md": "x"})
    job = github.pull_request("change", agent="mine")
    assert (job.failed, job.result, "They differ in GEMINI.md" in job.summary) == (False, "skipped", True), job.log


def test_a_budget_cut_is_told_and_a_refused_comment_is_only_a_warning(repo, github):
    propose(repo, {"docs/rules.md": "switch, please"})
    job = github.pull_request("change", agent=repo.agent(OBEYS), budget="4", workers="0", github_token="read-only")
    assert (job.failed, repo.agent_runs, "10 trials not started" in job.summary) == (False, 4, True), job.log
    assert "pull-requests: write" in job.log


def test_a_bad_input_fails_with_its_cause_in_the_comment(repo, github):
    propose(repo, {"CLAUDE.md": "x"})
    job = github.pull_request("change", agent="$(touch ran) @team")
    assert (job.failed, "There is no agent" in github.comments[0], "@team" in github.comments[0]) == (True, True, False)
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
