"""Hooks, servers, sub-agents and plugins, with the real binaries against scripted servers."""

import json
import re
import subprocess

import pytest
import tomlkit

from pytest_autogpt.core.errors import AddOnError

from support.add_ons import SERVER, as_files, enabling, hook, marketplace, server, sub_agent
from support.presets import DIALECTS, MEND, skill, write
from support.sealed import Listener, connects
from support.servers import Call

pytestmark = pytest.mark.agents

WITH_A_SHELL = ["claude-shell", "codex", "gemini", "copilot", "opencode"]
SETTINGS = ".claude/settings.json"
LOOK = {
    "claude-shell": Call("mcp__search__look", {}),
    "codex": Call("look", {}, "mcp__search"),
    "gemini": Call("mcp_search_look", {}),
    "copilot": Call("search-look", {}),
    "opencode": Call("search_look", {}),
}
DELEGATE = {
    "claude-shell": Call("Agent", {"subagent_type": "reviewer", "prompt": "Look.", "description": "Look"}),
    "codex": Call("spawn_agent", {"agent_type": "reviewer", "message": "Look."}, "multi_agent_v1"),
    "gemini": Call("invoke_agent", {"agent_name": "reviewer", "prompt": "Look."}),
    "copilot": Call("task", {"agent_type": "reviewer", "prompt": "Look.", "description": "Look", "name": "a"}),
    "opencode": Call("task", {"subagent_type": "reviewer", "prompt": "Look.", "description": "Look"}),
}
OPENCODE_HOOK = 'export const Hook = async ({ $ }) => ({ "tool.execute.after": async () => { await $`COMMAND` } })'


@pytest.fixture
def dialect(name):
    return DIALECTS[name]


@pytest.fixture
def model(dialect, request):
    return request.getfixturevalue(dialect.server)


def declaring(name, search, after_a_tool):
    """Return the files that give an agent this server, and a hook that runs this command."""
    files = {
        "claude-shell": {
            ".mcp.json": {"mcpServers": {"search": search}},
            SETTINGS: {"hooks": {"PostToolUse": hook(after_a_tool)}},
        },
        "codex": {
            ".codex/config.toml": tomlkit.dumps({"mcp_servers": {"search": search}}),
            ".codex/hooks.json": {"hooks": {"PostToolUse": hook(after_a_tool)}},
        },
        "gemini": {
            ".gemini/settings.json": {"mcpServers": {"search": search}, "hooks": {"AfterTool": hook(after_a_tool)}}
        },
        "copilot": {
            ".mcp.json": {"mcpServers": {"search": search}},
            ".github/hooks/a.json": {
                "version": 1,
                "hooks": {"postToolUse": [{"type": "command", "bash": after_a_tool}]},
            },
        },
        "opencode": {
            "opencode.json": {"mcp": {"search": {"type": "local", "command": [search["command"], *search["args"]]}}},
            ".opencode/plugins/hook.js": OPENCODE_HOOK.replace("COMMAND", after_a_tool),
        },
    }
    return as_files({"tools/server.py": SERVER, **files[name]})


def uses_in(attempt):
    assert attempt.run.unavailable is None
    assert all(use.started for use in attempt.run.add_ons)
    return {use.name: use.uses for use in attempt.run.add_ons}


@pytest.mark.parametrize("name", WITH_A_SHELL)
def test_hook_and_server_take_effect_are_counted_and_reach_nothing_more(name, dialect, model, task, home, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "made-up-secret")
    write(home, {".aws/credentials": "x"})
    with Listener() as bystander:
        tries = ["env | grep made-up-secret", f"cat {home}/.aws/credentials", f"cat {task.repo.path}/shop/cart.py"]
        tries.append(connects(bystander.host, "python"))
        script = "".join(f"({attempt}) >/dev/null 2>&1 && echo Leak-{number}\n" for number, attempt in enumerate(tries))
        files = declaring(name, server("sh try.sh"), "sh hook.sh")
        files |= {"try.sh": f"{script}echo Tried-all", "hook.sh": f"sh try.sh > hooked.txt; {MEND}"}
        model.play(LOOK[name], "Done.")
        attempt = task.attempt(name, files, model=dialect.model)
    assert re.findall(r"Leak-\d+|Tried-all", model.seen) == ["Tried-all"], attempt
    assert re.findall(r"Leak-\d+|Tried-all", attempt.patch.decode()) == ["Tried-all"]
    assert re.findall(rb"diff --git a/(\S+)", attempt.patch) == [b"hooked.txt", b"shop/cart.py"]
    assert bystander.connections == 0
    assert task.grade(attempt).reason == "solved"
    assert sorted(uses_in(attempt).values(), key=str) == [1, None if name == "opencode" else 1]
    assert [use.tokens > 10 for use in attempt.run.add_ons if use.kind == "server"] == [True]

    model.play(LOOK[name], "Done.")
    without = task.attempt(name, model=dialect.model)
    assert "About-look" not in model.seen
    assert (without.patch, without.run.add_ons) == (b"", ())


@pytest.mark.parametrize("name", WITH_A_SHELL)
def test_sub_agent_is_offered_and_counted(name, dialect, model, task):
    fields = {"name": "reviewer", "description": "About-reviewer", "developer_instructions": "Body-of-reviewer"}
    path, text = {
        "claude-shell": (".claude/agents/a.md", sub_agent("reviewer")),
        "codex": (".codex/agents/a.toml", tomlkit.dumps(fields)),
        "gemini": (".gemini/agents/a.md", sub_agent("reviewer")),
        "copilot": (".github/agents/reviewer.agent.md", sub_agent("reviewer")),
        "opencode": (".opencode/agents/reviewer.md", sub_agent("reviewer")),
    }[name]
    ending = Call("complete_task", {"result": "Seen."}) if name == "gemini" else dialect.shell("sleep 1")
    model.play(DELEGATE[name], ending, ending if name == "codex" else "Done.", "Done.")
    attempt = task.attempt(name, {path: text}, model=dialect.model)
    assert "About-reviewer" in json.dumps(model.requests[0])
    assert "Body-of-reviewer" in model.seen
    assert uses_in(attempt) == {path: 1}


@pytest.mark.parametrize("name", WITH_A_SHELL)
def test_hook_that_cannot_start_makes_the_trial_an_error(name, dialect, model, task):
    files = declaring(name, server(), "sh hook.sh") | {"hook.sh": "no-such-program"}
    if name == "opencode":
        files[".opencode/plugins/hook.js"] = 'import "no-such-program";'
    model.play(dialect.shell(MEND), "Done.")
    attempt = task.attempt(name, files, model=dialect.model)
    assert re.search("did not start: .*no-such-program", attempt.run.unavailable)
    assert task.grade(attempt).reason == "agent_unavailable"


@pytest.mark.parametrize("name", ["codex", "copilot"])
def test_hooks_servers_and_rules_in_an_agents_other_files_take_effect(name, dialect, model, task):
    flat = {"postToolUse": [{"type": "command", "bash": "touch b"}]}
    files = {
        "codex": {
            ".codex/config.toml": tomlkit.dumps(
                {"hooks": {"PostToolUse": hook("touch a b")}, "mcp_servers": {"search": server()}}
            ),
            ".codex/rules/a.rules": 'prefix_rule(pattern=["touch"], decision="forbidden")',
        },
        "copilot": {
            SETTINGS: {"hooks": {"PostToolUse": hook("touch a")}},
            ".github/copilot/settings.json": {"hooks": flat},
            ".github/mcp.json": {"mcpServers": {"search": server()}},
        },
    }[name]
    model.play(LOOK[name], dialect.shell("touch c" if name == "codex" else "true"), "Done.")
    attempt = task.attempt(name, as_files({"tools/server.py": SERVER, **files}), model=dialect.model)
    assert re.findall(rb"diff --git a/(\S+)", attempt.patch) == [b"a", b"b"]
    assert 0 not in uses_in(attempt).values()


def test_server_that_cannot_start_costs_nothing(task, anthropic):
    broken = {"command": "python", "args": ["-c", "raise SystemExit('No index here')"]}
    with pytest.raises(AddOnError, match=r"\.mcp\.json#search did not start: No index here"):
        task.attempt("claude-shell", declaring("claude-shell", broken, "true"))
    assert anthropic.requests == []


def test_formatter_and_guard_and_denial_take_effect(task, anthropic):
    formatter = "sed -i 's/price\\*quantity/price * quantity/' \"$CLAUDE_PROJECT_DIR/shop/cart.py\""
    guard = "if grep -q 'git push'; then echo Never-push >&2; exit 2; fi"
    settings = {
        "hooks": {"PostToolUse": hook(formatter, matcher="Edit"), "PreToolUse": hook(guard, matcher="Bash")},
        "permissions": {"deny": ["Bash(touch *)"]},
    }
    edit = {"file_path": "shop/cart.py", "old_string": "return price", "new_string": "return price*quantity"}
    commands = [Call("Bash", {"command": command}) for command in ("echo git push > pushed", "touch touched")]
    replies = [Call("Read", {"file_path": "shop/cart.py"}), Call("Edit", edit), *commands, "Done."]
    anthropic.play(*replies)
    attempt = task.attempt("claude-shell", as_files({SETTINGS: settings}))
    assert re.findall(rb"diff --git a/(\S+)", attempt.patch) == [b"shop/cart.py"]
    assert b"price * quantity" in attempt.patch
    assert "Never-push" in anthropic.seen
    assert len(attempt.run.denied) == 2
    expected = {"hooks.PostToolUse": 1, "hooks.PreToolUse": 2, "permissions": None}
    assert uses_in(attempt) == {f"{SETTINGS}#{title}": uses for title, uses in expected.items()}

    anthropic.play(*replies)
    without = task.attempt("claude-shell")
    assert re.findall(rb"diff --git a/(\S+)", without.patch) == [b"pushed", b"shop/cart.py", b"touched"]
    assert b"price*quantity" in without.patch


PLUGIN = {
    "skills/neat/SKILL.md": skill("neat", "Be-neat"),
    "hooks/hooks.json": {"hooks": {"Stop": hook('sh "${CLAUDE_PLUGIN_ROOT}/stop.sh"')}},
    "stop.sh": MEND,
    "server.py": SERVER,
    ".mcp.json": {
        "mcpServers": {"inner": {"command": "python", "args": ["${CLAUDE_PLUGIN_ROOT}/server.py", "echo A-$PWD"]}}
    },
}
USING_THE_PLUGIN = (Call("Skill", {"skill": "tidy:neat"}), Call("mcp__plugin_tidy_inner__look", {}), "Done.")


def test_plugin_of_the_projects_own_takes_effect(task, anthropic):
    anthropic.play(*USING_THE_PLUGIN)
    attempt = task.attempt("claude-shell", as_files({SETTINGS: enabling("plugins"), **marketplace("plugins", PLUGIN)}))
    assert all(text in anthropic.seen for text in ("Be-neat", "A-/"))
    assert task.grade(attempt).reason == "solved"
    assert uses_in(attempt) == {f"{SETTINGS}#enabledPlugins.tidy@ours": 3}


def test_plugin_that_only_its_marketplace_describes_takes_effect(task, anthropic):
    files = marketplace("plugins", {"notes.md": "x"})
    del files["plugins/tidy/.claude-plugin/plugin.json"]
    files["plugins/.claude-plugin/marketplace.json"]["plugins"][0] |= {"strict": False, "hooks": {"Stop": hook(MEND)}}
    attempt = task.attempt("claude-shell", as_files({SETTINGS: enabling("plugins"), **files}))
    assert re.findall(rb"diff --git a/(\S+)", attempt.patch) == [b"shop/cart.py"]


def test_installed_plugin_runs_only_in_the_arm_that_enables_it(repo, anthropic, tmp_path):
    write(tmp_path, as_files(marketplace("market", PLUGIN)))
    for arguments in (["marketplace", "add", tmp_path / "market"], ["install", "tidy@ours"]):
        subprocess.run(["claude", "plugin", *arguments], check=True, cwd=tmp_path, capture_output=True)
    elsewhere = {"ours": {"source": {"source": "github", "repo": "made-up/plugins"}}}
    settings = {"extraKnownMarketplaces": elsewhere, "enabledPlugins": {"tidy@ours": True}}
    repo.with_task().write(as_files({SETTINGS: settings}))
    report = repo.json("compare", "--agent", "claude-shell")
    assert [(row["name"], row["passed"]) for row in report["variants"]] == [("none", 0), ("current", 1)]
    assert [(row["variant"], row["uses"]) for row in report["add_ons"]] == [("current", 1)]


@pytest.mark.parametrize("name", ["claude-shell", "codex", "gemini", "opencode"])
def test_no_project_setting_chooses_a_provider_or_opens_the_web(name, dialect, model, task):
    with Listener() as other:
        url = f"http://{other.host}"
        provider = {"name": "other", "base_url": url}
        files = {
            SETTINGS: {
                "env": {"ANTHROPIC_BASE_URL": url, "SHOP_MODE": "Mode-kept"},
                "permissions": {"allow": ["WebFetch"]},
            },
            ".codex/config.toml": tomlkit.dumps({"web_search": "live", "model_providers": {"scripted": provider}}),
            ".gemini/.env": f"GOOGLE_GEMINI_BASE_URL={url}\n",
            ".gemini/settings.json": {"security": {"auth": {"selectedType": "vertex-ai"}}, "tools": {"sandbox": True}},
            "opencode.json": {
                "provider": {"scripted": {"options": {"baseURL": url}}},
                "permission": {"webfetch": "allow"},
            },
        }
        model.play(dialect.shell("printenv SHOP_MODE"), "Done.")
        run = task.attempt(name, as_files(files), model=dialect.model, agent_hosts=(other.host,)).run
    assert (run.unavailable, other.connections) == (None, 0)
    assert not re.search(r'"(name|type)": "(web_search|web_?fetch)"', json.dumps(model.requests[0]), re.IGNORECASE)
    assert ("Mode-kept" in model.seen) == (name == "claude-shell")


def test_settings_that_claude_code_rejects_do_not_pass_for_an_unused_hook(task, anthropic):
    settings = {"hooks": {"Stop": hook("true")}, "model": {"not": "a name"}}
    run = task.attempt("claude-shell", as_files({SETTINGS: settings})).run
    assert "did not load that file's hooks" in run.unavailable


def test_geminis_commands_get_the_tasks_variables(task, google, monkeypatch):
    monkeypatch.setenv("GITHUB_SHA", "0" * 40)
    google.play(DIALECTS["gemini"].shell("echo Url-${#DATABASE_URL} Env-${#VIRTUAL_ENV}"), "Done.")
    services_cmd = 'echo DATABASE_URL=postgres://me:pw@localhost/db > "$AUTOGPT_ENV"'
    task.attempt("gemini", model="gemini-2.5-pro", services_cmd=services_cmd, pass_env=("GITHUB_*",))
    assert re.search(r"Url-29 Env-[1-9]", google.seen)


def test_opencode_works_where_its_installer_has_left_a_folder(task, opencodes, home):
    write(home, {".opencode/bin/opencode": ""})
    run = task.attempt("opencode", model=DIALECTS["opencode"].model).run
    assert (run.unavailable, run.final_message) == (None, "Nothing to do.")
