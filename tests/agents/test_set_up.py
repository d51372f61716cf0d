"""What is decided about a preset without starting it."""

import json

import pytest

from pytest_autogpt import AutogptError, Output
from pytest_autogpt.agents.base import UnknownFormatError
from pytest_autogpt.agents.checks import check_set_up
from pytest_autogpt.agents.claude import settings
from pytest_autogpt.agents.claude.sanitise import for_editing, sanitise
from pytest_autogpt.agents.codex.settings import is_logged_in
from pytest_autogpt.agents.files.choice import AgentFiles
from pytest_autogpt.agents.registry import agent_named
from pytest_autogpt.core.config import Config
from pytest_autogpt.core.trees import File
from pytest_autogpt.evolution.skills import placement
from pytest_autogpt.evolution.skills.format import Skill

from support.presets import DIALECTS, skill, write

RULE = Skill(name="short", kind="rule", files={"SKILL.md": File(skill("short", "Keep it short.").encode())})


def agent(name):
    return agent_named(name, Config())


def tree(files):
    return {path: File(text.encode()) for path, text in files.items()}


def output(tmp_path, *events, exit_code=0, changed=True):
    stdout = "\n".join(map(json.dumps, events))
    places = {"snapshot": tmp_path, "scratch": tmp_path}
    return Output(
        stdout=stdout,
        stderr="",
        exit_code=exit_code,
        timed_out=False,
        changed=changed,
        changed_source=changed,
        **places,
    )


@pytest.mark.parametrize(
    ("name", "files", "warning"),
    [
        ("codex", {"AGENTS.md": "x" * 36_000}, "reads only the first 32,768 of the 36,000 bytes of AGENTS.md"),
        ("codex", {"AGENTS.md": "a", "AGENTS.override.md": "b"}, "it loads AGENTS.override.md instead"),
        ("claude", {"AGENTS.md": "a", "CLAUDE.md": "b"}, "Add the line @AGENTS.md to that file"),
        ("claude", {"AGENTS.md": "a", "CLAUDE.md": "@AGENTS.md"}, ""),
        ("claude", {"AGENTS.md": "a", "CLAUDE.md": "a"}, ""),
        ("claude", {".claude/skills/group/a/SKILL.md": skill("a")}, "lie directly in .claude/skills"),
        ("codex", {".agents/skills/group/a/SKILL.md": skill("a")}, ""),
        ("gemini", {"AGENTS.md": "a"}, "context.fileName in .gemini/settings.json does not name it"),
        ("gemini", {"AGENTS.md": "a", ".gemini/settings.json": '{"context": {"fileName": ["AGENTS.md"]}} // ours'}, ""),
        ("opencode", {"AGENTS.md": "a", "CLAUDE.md": "b"}, "does not load CLAUDE.md"),
    ],
)
def test_file_that_is_not_read_whole_gets_a_warning(tmp_path, name, files, warning):
    found = list(check_set_up(agent(name), Config(), AgentFiles(overlay=tree(files)), tmp_path))
    assert [warning in line for line in found] == [True] * bool(warning)


@pytest.mark.parametrize(
    ("name", "files", "path"),
    [
        ("codex", {"AGENTS.md": "Line.\n" * 6000}, "AGENTS.md"),
        ("codex", {"AGENTS.md": "a", "AGENTS.override.md": "b"}, "AGENTS.override.md"),
        ("gemini", {"GEMINI.md": "a"}, "GEMINI.md"),
        ("gemini", {"AGENTS.md": "a", ".gemini/settings.json": '{"context": {"fileName": "AGENTS.md"}}'}, "AGENTS.md"),
        ("opencode", {"CLAUDE.md": "a"}, "CLAUDE.md"),
        ("copilot", {"AGENTS.md": "a", "CLAUDE.md": "b"}, "AGENTS.md"),
    ],
)
def test_rule_goes_where_it_is_read_and_comes_out_again(name, files, path):
    before = tree(files)
    place = agent(name).place(before)
    after = placement.install(before, RULE, place)
    assert b"Keep it short." in after[path].data[:32768]
    assert placement.uninstall(after, RULE, place, {}) == before


def test_what_reaches_the_users_provider_is_kept_by_its_name(tmp_path, monkeypatch):
    kept = ["CLAUDE_CODE_USE_ANTHROPIC_AWS", "CLAUDE_CODE_USE_GATEWAY", "CLAUDE_CODE_USE_A_CLOUD_TO_COME"]
    kept += ["CLAUDE_CODE_SKIP_NEW_AUTH", "CLAUDE_GATEWAY_URL"]
    dropped = ["CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_MAX_OUTPUT_TOKENS", "CLAUDE_CODE_MESSAGING_TOKEN"]
    env, helpers = dict.fromkeys(kept + dropped, "1"), {"customHeadersHelper": "a", "proxyAuthHelper": "b"}
    write(
        tmp_path, {"settings.json": json.dumps({"env": env, "includeCoAuthoredBy": False, "language": "x", **helpers})}
    )
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path))
    assert settings.user_login() == helpers | {"env": dict.fromkeys(kept, "1")}


def test_provider_that_only_the_project_chooses_stops_the_run(tmp_path, monkeypatch):
    write(tmp_path, {".claude/settings.local.json": '{"env": {"CLAUDE_CODE_USE_BEDROCK": "1"}}'})
    with pytest.raises(AutogptError, match=r"another provider\. Export CLAUDE_CODE_USE_BEDROCK"):
        agent("claude").review_checkout(tmp_path)
    monkeypatch.setenv("CLAUDE_CODE_USE_BEDROCK", "1")
    agent("claude").review_checkout(tmp_path)


@pytest.mark.parametrize(
    "front",
    [
        "{kept}allowed-tools:\r\n- Bash\r\n",
        "'allowed-tools' : Bash\n{kept}hooks:\n  Stop: x\n",
        "{kept}? allowed-tools\n: Bash\n",
    ],
)
def test_front_matter_loses_only_what_would_grant_more(tmp_path, front):
    kept = "name: a\ndescription: Use when: a --- b\ngoes wrong: see below\ndisallowed-tools: Write\neffort: high\n"
    write(tmp_path, {".claude/skills/a/SKILL.md": f"---\n{front.format(kept=kept)}---\nBody."})
    assert "allowed-tools" in sanitise(tmp_path, for_editing)[0]
    assert (tmp_path / ".claude/skills/a/SKILL.md").read_text() == f"---\n{kept}---\nBody."


def test_access_token_is_a_login_to_codex():
    assert (is_logged_in({"CODEX_ACCESS_TOKEN": "made-up"}), is_logged_in({})) == (True, False)


@pytest.mark.parametrize(("reason", "cause"), [("five_hour_line_reached", "plan limit"), ("model_error", "outage")])
def test_claudes_other_outages_are_not_graded(tmp_path, reason, cause):
    reply = {"type": "assistant", "message": {"id": "1", "content": [{"type": "text", "text": "Hm."}]}}
    run = agent("claude").read(output(tmp_path, reply, {"type": "result", "terminal_reason": reason}))
    assert run.unavailable.startswith(cause)


@pytest.mark.parametrize("name", DIALECTS)
@pytest.mark.parametrize("ending", [{"changed": False}, {"exit_code": 1}])
def test_output_of_a_newer_version_is_not_taken_for_an_outage(tmp_path, name, ending):
    with pytest.raises(UnknownFormatError):
        agent(name).read(output(tmp_path, {"kind": "finished"}, **ending))
