"""Add-ons as agent files and as parts."""

import json
from dataclasses import replace

import pytest

from pytest_autogpt.agents.add_ons.finding import add_ons_in
from pytest_autogpt.agents.add_ons.scripts import files_of, paths_surely_run
from pytest_autogpt.agents.add_ons.uses import Sign, labels_of, sign_of_hook, signs_in_steps, tallied
from pytest_autogpt.agents.files import names
from pytest_autogpt.agents.files.choice import AgentFiles
from pytest_autogpt.agents.files.discovery import discover
from pytest_autogpt.agents.files.loading import loaded_by
from pytest_autogpt.agents.files.parts import parts_of, trim
from pytest_autogpt.agents.registry import agent_named
from pytest_autogpt.agents.transcripts import call_step
from pytest_autogpt.checks.fetched import packages_fetched_by
from pytest_autogpt.core.config import Config
from pytest_autogpt.core.shell import calls_in
from pytest_autogpt.core.trees import File
from pytest_autogpt.core.work import AddOnUse

from support.add_ons import as_files, enabling, hook, marketplace, server, sub_agent
from support.presets import skill
from support.trees import tree_of

SETTINGS = ".claude/settings.json"
HOOKS = {"PostToolUse": hook('sh "$CLAUDE_PROJECT_DIR/scripts/tidy.sh" shop/cart.py'), "Stop": hook("true")}
TODAY = tree_of(
    as_files(
        {
            "CLAUDE.md": "Be brief.",
            SETTINGS: {"hooks": HOOKS, "permissions": {"deny": ["Bash(rm *)"]}, **enabling("plugins")},
            ".mcp.json": {"mcpServers": {"search": server(), "docs": {"command": "docs"}}},
            ".claude/agents/reviewer.md": sub_agent("reviewer"),
            ".claude/agents/README.md": "About them.",
            ".claude/commands/go.md": "Go.",
            "scripts/tidy.sh": '. "$(dirname "$0")/shared.sh"\n',
            "scripts/shared.sh": "today",
            "tools/server.py": "today",
            "shop/cart.py": "today",
            **marketplace("plugins", {"commands/neat.md": skill("neat")}),
        }
    )
)
OLD = tree_of({"shop/cart.py": "old", "scripts/shared.sh": "old"})
CURRENT = AgentFiles(mode="current", current=discover(TODAY))
SHELL = agent_named("claude-shell", Config())


def names_in(tree):
    return [add_on.name for add_on in add_ons_in(tree)]


def test_todays_add_ons_come_with_what_they_run_and_with_none_of_todays_code():
    snapshot = CURRENT.applied_to(OLD)
    assert snapshot == TODAY | {"shop/cart.py": OLD["shop/cart.py"]}
    assert CURRENT.applied_to(OLD, own={"scripts/shared.sh"})["scripts/shared.sh"].text == "old"


def test_add_ons_code_beside_the_fix_is_of_the_tasks_day():
    old = OLD | tree_of({"tools/server.py": "old", "plugins/tidy/src.js": "old"})
    own = {"tools/fixed.py", "plugins/tidy/src.js", "scripts/fixed.py"}
    snapshot = CURRENT.applied_to(old, own)
    assert snapshot["tools/server.py"].text == "old"
    assert [path for path in snapshot if path.startswith("plugins/tidy/")] == ["plugins/tidy/src.js"]
    assert snapshot["scripts/shared.sh"].text == "today"


def test_script_that_a_task_has_stays_when_its_hook_goes():
    assert AgentFiles(mode="none").applied_to(TODAY).keys() >= {"scripts/tidy.sh", "tools/server.py"}
    assert names_in(AgentFiles(mode="none").applied_to(TODAY)) == []


def test_each_add_on_is_one_part_that_goes_alone():
    parts = {part.name: part.kind for part in parts_of(SHELL, CURRENT, TODAY)}
    assert parts == {
        "CLAUDE.md": "file",
        ".claude/agents/reviewer.md": "sub-agent",
        ".claude/commands/go.md": "command",
        f"{SETTINGS}#hooks.PostToolUse": "hook",
        f"{SETTINGS}#hooks.Stop": "hook",
        f"{SETTINGS}#enabledPlugins.tidy@ours": "plugin",
        f"{SETTINGS}#permissions": "permissions",
        ".mcp.json#search": "server",
        ".mcp.json#docs": "server",
    }
    for name in names_in(TODAY):
        rest = [other for other in names_in(TODAY) if other != name]
        assert names_in(replace(CURRENT, without=(name,)).applied_to(OLD)) == rest
        cut = replace(CURRENT, parts_left_out=(name,)).applied_to(OLD)
        assert names_in(cut) == rest
        overlay, without = trim(CURRENT, [name])
        assert replace(CURRENT, overlay=overlay, without=tuple(without)).applied_to(OLD) == cut


def test_hook_takes_its_scripts_with_it():
    snapshot = replace(CURRENT, without=(f"{SETTINGS}#hooks",)).applied_to(OLD)
    assert "scripts/tidy.sh" not in snapshot
    assert snapshot["scripts/shared.sh"].text == "old"


def test_claude_has_only_the_parts_that_need_no_shell():
    parts = [part.name for part in parts_of(agent_named("claude", Config()), CURRENT, TODAY)]
    assert sorted(parts) == [".claude/commands/go.md", f"{SETTINGS}#permissions", "CLAUDE.md"]


def test_overlay_adds_a_server_to_the_projects_and_replaces_one_of_the_same_name():
    overlay = tree_of(as_files({".mcp.json": {"mcpServers": {"docs": {"command": "b"}, "new": {"command": "c"}}}}))
    servers = json.loads(replace(CURRENT, overlay=overlay).applied_to(OLD)[".mcp.json"].text)["mcpServers"]
    assert {name: table["command"] for name, table in servers.items()} == {"search": "python", "docs": "b", "new": "c"}


def test_overlay_that_brings_a_server_leaves_the_other_settings():
    project = tree_of(as_files({".gemini/settings.json": {"context": {"fileName": "AGENTS.md"}}, "AGENTS.md": "A"}))
    overlay = tree_of(as_files({".gemini/settings.json": {"mcpServers": {"new": {"command": "c"}}}}))
    assert "AGENTS.md" in loaded_by(agent_named("gemini", Config()), AgentFiles(overlay=overlay).given(project), {})


@pytest.mark.parametrize(
    ("path", "text", "name"),
    [
        (".codex/config.toml", '[mcp_servers.a]\ncommand = "x"\n[mcp_servers.b]\nenabled = false', "mcp_servers.a"),
        (".gemini/settings.json", '// Ours\n{"mcpServers": {"a": {"httpUrl": "x"}}}', "mcpServers.a"),
        ("opencode.jsonc", '{"mcp": {"a": {"command": ["x"]},},}', "mcp.a"),
        (".github/hooks/a.json", '\ufeff{"hooks":\r\n{"preToolUse": [{"bash": "x"}]}}', "hooks.preToolUse"),
    ],
)
def test_other_agents_add_ons_are_left_out_alike(path, text, name):
    project = tree_of({path: text})
    assert names_in(project) == [f"{path}#{name}"]
    assert names_in(AgentFiles(without=(f"{path}#{name}",)).applied_to(project)) == []
    assert AgentFiles(mode="none").applied_to(project) == {}


@pytest.mark.parametrize("text", ["{", "[]", '{"hooks": 3}', '{"hooks": {"Stop": [1, {"hooks": [null]}]}}', "[" * 9999])
def test_broken_settings_give_nothing_to_run(text):
    for add_on in add_ons_in(tree_of({SETTINGS: text, ".mcp.json": text.replace("hooks", "mcpServers")})):
        assert add_on.not_applied or not any(hook.command for hook in add_on.hooks)


@pytest.mark.parametrize(
    ("command", "script"),
    [
        ('"$CLAUDE_PROJECT_DIR"/tools/a.sh', "tools/a.sh"),
        ('python3 "$(git rev-parse --show-toplevel)/tools/a.py" shop/cart.py', "tools/a.py"),
        ("uv run --script ${CLAUDE_PROJECT_DIR:-.}/tools/a.py", "tools/a.py"),
        ("cd tools && node --no-warnings a.js", "tools/a.js"),
        ('cd "$CLAUDE_PROJECT_DIR/web" && "$CLAUDE_PROJECT_DIR"/tools/a.sh', "tools/a.sh"),
        ("(cd web && npm run lint); ./tools/a.sh", "tools/a.sh"),
        ("node --import tsx/esm tools/a.js", "tools/a.js"),
        ("bash -euo pipefail ${CLAUDE_PROJECT_DIR:-${PWD}}/tools/a.sh", "tools/a.sh"),
        ("uv --directory tools run a.py", "tools/a.py"),
        ('R=$(pwd); "$R/tools/a.sh"', "tools/a.sh"),
        ("bash -ec 'cat shop/cart.py'; perl -ne 's/a/b/'", None),
        ("ruff format shop/cart.py; python -m pytest shop/cart.py", None),
    ],
)
def test_only_what_a_hook_runs_is_its_script(command, script):
    project = tree_of(dict.fromkeys(["tools/a.sh", "tools/a.py", "tools/a.js", "shop/cart.py"], ""))
    project |= tree_of(as_files({SETTINGS: {"hooks": {"Stop": hook(command)}}}))
    assert files_of(add_ons_in(project), project) == {script} - {None}
    assert set(paths_surely_run(add_ons_in(project)[0].hooks[0].command)) <= {script}


@pytest.mark.parametrize(
    ("command", "requirements"),
    [
        ("npx -y @made-up/server@latest --headless", ["@made-up/server@latest"]),
        ("npx --package=a -p b start", ["a", "b"]),
        ("uvx --from a==1.0 --with b start", ["a==1.0", "b"]),
        ("uvx a@latest", ["a"]),
        ("uvx a==1.0 start", ["a==1.0"]),
        ("npx --loglevel error a", ["a"]),
        ("npx --registry=https://corp.invalid a", []),
        ("uvx --index https://corp.invalid a", []),
        ("uvx --from . start", []),
        ("npx ./server.js", []),
        ("uv run start", []),
    ],
)
def test_packages_that_a_server_needs(command, requirements):
    assert [package.name for package in packages_fetched_by(calls_in(command)[0])] == requirements


def test_uses_go_to_the_server_with_the_longest_fitting_name():
    project = tree_of(as_files({".mcp.json": {"mcpServers": {"web": {}, "web.search": {}, "idle": {}}}}))
    uses = [AddOnUse(name=one.name, kind="server", labels=labels_of(one), started=True) for one in add_ons_in(project)]
    steps = [call_step(tool, {}) for tool in ("web_get", "web_search_find", "web_search_find", "read")]
    signs = list(signs_in_steps([*steps, call_step("idle_a", {}, outcome="refused")], uses, "{}_"))
    assert [tallied(use, signs).uses for use in uses] == [1, 2, 0]
    assert tallied(uses[0], [Sign("server:web", "not started", "No.")]).failed_to_start


@pytest.mark.parametrize(
    ("status", "error", "outcome"),
    [
        (2, "Never push.", "used"),
        (2, "python3: can't open file 'a.py': [Errno 2] No such file or directory", "not started"),
        (127, "sh: 1: ruff: not found", "not started"),
        (127, "sh: 1: afplay: not found", "used"),
        (1, "Traceback", "failed"),
    ],
)
def test_what_a_hooks_status_means(status, error, outcome):
    assert sign_of_hook("a", status, error).outcome == outcome


def test_instructions_in_another_case_go_with_the_rest(monkeypatch):
    project = {"claude.md": File(b"a"), "Agents.md": File(b"b")}
    claude = agent_named("claude", Config())
    assert AgentFiles(mode="none").applied_to(project) == {}
    monkeypatch.setattr(names, "IGNORES_CASE", False)
    assert loaded_by(claude, project, {}) == {}
    monkeypatch.setattr(names, "IGNORES_CASE", True)
    assert "claude.md" in loaded_by(claude, project, {})
