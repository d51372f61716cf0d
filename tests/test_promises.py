"""What users may rely on. Things are added to these lists and samples, and never taken away."""

import dataclasses
import inspect
import re
import shutil
import sqlite3
from pathlib import Path

import pytest

import pytest_autogpt
from pytest_autogpt.agents.registry import PRESETS
from pytest_autogpt.analysis.measures import AMOUNTS
from pytest_autogpt.core.checks import Check
from pytest_autogpt.core.config import Bench, Builtin, Evolve, Price, Variant
from pytest_autogpt.core.options import OPTIONS
from pytest_autogpt.plugin import fixtures, hookspecs

from support.school import listed, states

ROOT = Path(__file__).parents[1]
NAMES = {
    "Agent": "name command read check prepare reads fingerprint",
    "AgentRun": "cost_usd unavailable retry model version input_tokens cached_tokens output_tokens model_calls denied "
    "skills final_message flags notes duration_s exit_code timed_out",
    "Attempt": "patch run prompt transcript stderr",
    "AutogptError": "",
    "Change": "task before after",
    "Command": "argv stdin env readable",
    "CommandAgent": "name command read check prepare reads fingerprint",
    "Job": "prompt prompt_file snapshot scratch model effort args budget_usd test_cmd off_limits readable writable",
    "Output": "stdout stderr exit_code timed_out changed snapshot scratch",
    "Snapshot": "path env",
    "Task": "id commit parent date title prompt test_files source_files",
    "Trial": "id variant revision task repeat started run verdict passed scored flags accepted checks_failed",
    "Verdict": "reason passed scored detail failures failure_count regression_check graded_by flags restored",
}
HOOKS = {
    "pytest_autogpt_agent": "config name",
    "pytest_autogpt_checks": "config",
    "pytest_autogpt_modify_tasks": "config tasks",
    "pytest_autogpt_prepare_snapshot": "config task snapshot",
    "pytest_autogpt_prompt": "config task prompt",
    "pytest_autogpt_trial_finished": "config task trial folder replayed",
}
FIXTURES = "autogpt_agent autogpt_attempt autogpt_snapshot autogpt_task"
PLUGIN_OPTIONS = (
    "agent agent-arg agent-files budget effort fresh keep limit min-pass-rate model overlay repeat runtime sandbox timeout "
    "trial-budget variant without"
)
PRESET_NAMES = "claude claude-shell codex gemini copilot opencode builtin builtin-team oracle noop"
MEASURES = "cost tokens time patch_size tool_calls"
CONFIG = {
    Bench: "agent model effort agent_args timeout budget trial_budget test_cmd setup_cmd install_cmd services_cmd test_timeout env regression "
    "regression_seconds hide_tests prompts sources test_globs source_globs runtime image dockerfile devcontainer engine pass_env test_hosts agent_hosts sandbox sandbox_readable "
    "sandbox_writable objective margin "
    "judge judge_model",
    Check: "run changed untouched forbid pattern own_tests ask require_command forbid_command paths when rule says "
    "timeout judge judge_model",
    Builtin: "base_url api_key_env retries max_steps max_tokens max_depth context_tokens reply_tokens workers",
    Evolve: "learner learner_model budget limit train candidates screen repeats retest_after baseline_days",
    Variant: "agent model effort agent_args agent_files without overlay agent_hosts pass_env",
    Price: "input output cached_input cache_write",
}


def attributes(kind):
    return (
        {*dir(kind), *(each.name for each in dataclasses.fields(kind))} if dataclasses.is_dataclass(kind) else dir(kind)
    )


def test_the_public_interface_is_just_this():
    assert pytest_autogpt.__all__ == list(NAMES)
    for name, wanted in NAMES.items():
        assert set(wanted.split()) <= set(attributes(getattr(pytest_autogpt, name))), name
    hooks = {name: hook for name, hook in vars(hookspecs).items() if name.startswith("pytest_")}
    assert {name: " ".join(inspect.signature(hook).parameters) for name, hook in hooks.items()} == HOOKS
    assert sorted(name for name in vars(fixtures) if name.startswith("autogpt_")) == FIXTURES.split()
    assert ([each.name for each in PRESETS], list(AMOUNTS)) == (PRESET_NAMES.split(), MEASURES.split())
    assert sorted(OPTIONS) == PLUGIN_OPTIONS.split()
    assert {kind: " ".join(kind.__annotations__) for kind in CONFIG} == CONFIG


def test_the_reference_lists_it():
    text = (ROOT / "docs/reference.md").read_text()
    for name, wanted in NAMES.items():
        row = re.search(rf"^\| `{name}` \|.*", text, re.MULTILINE)[0]
        assert name == "CommandAgent" or all(f"`{word}`" in row for word in wanted.split()), name
    assert all(f"`{name}({arguments.replace(' ', ', ')})`" in text for name, arguments in HOOKS.items())
    assert all(f"`{name}`" in text for name in FIXTURES.split())


@pytest.mark.parametrize("with_database", [True, False])
def test_format_1_opens_whole(repo, with_database):
    """The sample is what a scripted `evolve --promote` left, less its screening and held-out trials."""
    repo.start_shop()
    folder = shutil.copytree(ROOT / "tests/stored/format-1", repo.path / ".autogpt")
    (folder / "promoted.txt").rename(repo.path / "AGENTS.md")
    if with_database:
        database = sqlite3.connect(folder / "data/store.sqlite")
        database.executescript((folder / "data/store.sql").read_text())
        database.close()

    [row] = repo.json("bench", "report")["variants"]
    assert (row["name"], row["valid"], row["passed"], row["cost_usd"]) == ("training", 2, 1, 1)
    shown = "".join(repo.cli("bench", "show", trial.name[:10]) for trial in folder.glob("data/trials/*/*/*/"))
    assert "+ON = True" in shown
    assert ("Not verified yet" in shown) != with_database

    assert states(repo) == {"hint": "production", "idle": "deprecated"}
    assert (listed(repo)["hint"]["effect"], listed(repo)["hint"]["measurement"]["cost_usd"]) == (1, 7)
    repo.cli("skills", "rollback")
    assert not (repo.path / "AGENTS.md").exists()


def test_skill_history_of_format_2_opens_whole(repo):
    """The sample is what a scripted `evolve --promote` left to be committed."""
    repo.start_shop()
    folder = shutil.copytree(ROOT / "tests/stored/format-2", repo.path / ".autogpt")
    (folder / "promoted.txt").rename(repo.path / "AGENTS.md")
    assert states(repo) == {"hint": "production", "idle": "candidate"}
    assert listed(repo)["hint"]["measurement"]["measures"]["cost"]["with_skill"] == 0.5
    repo.cli("skills", "rollback")
    assert not (repo.path / "AGENTS.md").exists()
