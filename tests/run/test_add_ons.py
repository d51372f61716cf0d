"""Add-ons in whole runs. A shell script stands in for Claude Code, and tells of no hook but the one that we add."""

import json
import os
import re
import shlex
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from pytest_autogpt.agents.claude.shell import ClaudeShell
from pytest_autogpt.agents.files import names
from pytest_autogpt.run import assignment

from support import runs
from support.add_ons import SERVER, as_files, hook, server
from support.presets import write

SETTINGS = ".claude/settings.json"
CLAUDE = """\
#!/bin/sh
case $1 in
--version) echo "${CLAUDE_VERSION:-2.1.358} (Claude Code)"; exit;;
--help) echo "FLAGS"; exit;;
esac
sed -i s/False/True/ shop/flag*.py
servers=$(python -c "import json; print(json.dumps([{'name': name, 'status': 'connected'} for name in
json.load(open('.mcp.json'))['mcpServers']]))" 2>/dev/null || echo [])
echo '{"type": "system", "subtype": "hook_response", "stderr": "autogpt: the project'"'"'s hooks are loaded"}'
echo '{"type": "system", "subtype": "init", "model": "m", "mcp_servers": '"$servers}"
echo '{"type": "assistant", "message": {"id": "1", "model": "m", "content": [{"type": "text", "text": "Done."}]}}'
echo '{"type": "result", "total_cost_usd": 1, "result": "Token: '"${#SEARCH_TOKEN}"'"}'
"""


@pytest.fixture
def repo(repo, tmp_path, monkeypatch):
    program = tmp_path / "bin/claude"
    write(tmp_path, {"bin/claude": CLAUDE.replace("FLAGS", " ".join(ClaudeShell.NEEDED_FLAGS))})
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{program.parent}:{os.environ['PATH']}")
    return repo.with_flags(1, agent="claude-shell")


def spent(repo):
    return list((repo.path / ".autogpt/data").rglob("transcript*"))


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({SETTINGS: {"hooks": {"Stop": hook("cat | xargs no-such-tool || true")}}}, "no-such-tool is not on"),
        ({SETTINGS: {"hooks": {"Stop": hook("python $CLAUDE_PROJECT_DIR/a/gone.py")}}}, "has no a/gone.py"),
        ({SETTINGS: {"hooks": {"Stop": hook("python3 ~/type-check.py")}}}, "is in your home folder"),
        ({SETTINGS: {"hooks": {"Stop": hook("./node_modules/.bin/tidy")}}}, "has no node_modules/.bin/tidy"),
        ({SETTINGS: {"enabledPlugins": {"tidy@far": True}}}, "claude plugin install tidy@far"),
        ({".mcp.json": {"mcpServers": {"a": {"command": "sh", "args": ["-c", "echo Bad >&2"]}}}}, "start: Bad"),
        ({".mcp.json": {"mcpServers": {"a": {"url": "http://127.0.0.1:9/"}}}}, 'agent_hosts = ["127.0.0.1:9"]'),
        ({".mcp.json": {"mcpServers": {"a": server() | {"env": {"A": "${A_KEY}"}}}}}, 'pass_env = ["A_KEY"]'),
    ],
)
def test_add_on_that_cannot_start_stops_the_run_at_no_cost(repo, files, words):
    repo.write(as_files(files))
    result = runs.bench(repo, "claude-shell", agent_files="current", repeat=2).result
    assert words in result.budget.stopped
    assert "--without" in result.budget.stopped
    assert [ending.reason for ending in result.endings] == ["harness", "budget"]
    assert spent(repo) == []


def test_ordinary_hooks_and_servers_are_not_stopped(repo):
    commands = [
        "deny() { exit 2; }; false && deny",
        "afplay a || paplay a || true",
        "command -v x && x",
        "source .venv/bin/activate && .venv/bin/python -V",
    ]
    search = server() | {"env": {"A": "${DB_PATH}"}, "cwd": "${CLAUDE_PROJECT_DIR:-.}"}
    settings = {"hooks": {"Stop": hook(*commands)}, "env": {"DB_PATH": "dev.db"}}
    repo.write(as_files({SETTINGS: settings, ".mcp.json": {"mcpServers": {"a": search}}, "tools/server.py": SERVER}))
    assert runs.bench(repo, "claude-shell", agent_files="current").reasons == ["solved"]
    [patch] = (repo.path / ".autogpt/data").rglob("patch.diff")
    assert ".venv" not in patch.read_text()


def test_advice_to_leave_out_a_hook_that_cannot_start_works(repo):
    repo.write(as_files({"CLAUDE.md": "Be brief.", SETTINGS: {"hooks": {"Stop": hook("no-such-tool")}}}))
    advice = re.search(r"as in\s+`autogpt (.*?)`", repo.cli("compare", status=1), re.DOTALL)[1]
    assert len(repo.json(*shlex.split(advice))["variants"]) == 2


def test_task_whose_fix_brought_a_servers_script_is_left_out(repo):
    repo.commit("Serve the flags", {"shop/server.py": SERVER, "tests/test_server.sh": "test -f shop/server.py\n"})
    repo.commit("Add a flag", {"shop/flag1.py": "ON = False\n"})
    repo.switch_on(1, shell=True)
    repo.write(as_files({".mcp.json": {"mcpServers": {"a": {"command": "python", "args": ["shop/server.py"]}}}}))
    run = runs.bench(repo, "claude-shell", agent_files="current")
    assert run.reasons == ["solved"]
    assert "Left out 2 tasks on which a script of an add-on could be the answer" in run.result.left_out[0]


def test_installed_plugin_that_holds_the_answer_is_seen_to(repo, tmp_path, monkeypatch):
    repo.commit("Enable a plugin", as_files({SETTINGS: {"enabledPlugins": {"shop@far": True}}}))
    fix = "def total_with_discount(price):\n    return price * 0.9\n"
    repo.commit("Give a discount", {"shop/discount.py": fix, "tests/test_discount.sh": "test -f shop/discount.py\n"})
    repo.commit("Drop the plugin", {SETTINGS: None})
    installed = {"plugins": {"shop@far": [{"installPath": str(tmp_path / "copy")}]}}
    write(tmp_path, as_files({"copy/shop/discount.py": fix, "claude/plugins/installed_plugins.json": installed}))
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "claude"))
    plan = repo.cli("compare", "none", "history", "--plan")
    assert ".claude/plugins/shop@far/shop/discount.py" in plan
    alone = runs.bench(repo, "claude-shell", agent_files="history")
    assert alone.reasons == ["solved"]
    assert ".claude/plugins/shop@far/shop/discount.py" in alone.result.left_out[0]


def test_trial_that_had_a_token_is_not_replayed_for_a_variant_without(repo):
    repo.configure({"variants": {"token": {"pass_env": ["SEARCH_TOKEN"]}}}, agent="claude-shell", test_cmd="sh {tests}")
    repo.write({"CLAUDE.md": "Be brief."})
    repo.cli("compare", "token", "none")
    repo.cli("compare", "none", "current")
    assert len(spent(repo)) == 3


class Remote(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(200 if self.headers["Authorization"] == "Bearer made-up-token" else 401)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        reply = {"id": request.get("id"), "result": {"tools": [{"description": "word " * 400}]}}
        self.wfile.write(f"event: message\ndata: {json.dumps(reply)}\n\n".encode())

    def log_message(self, *args):
        pass


def test_server_that_is_tried_gets_its_host_and_token_alone_and_every_report_says_so(repo, monkeypatch):
    monkeypatch.setenv("SEARCH_TOKEN", "made-up-token")
    with HTTPServer(("127.0.0.1", 0), Remote) as remote:
        threading.Thread(target=remote.serve_forever, daemon=True).start()
        host = f"127.0.0.1:{remote.server_port}"
        search = {"type": "http", "url": f"http://{host}/", "headers": {"Authorization": "Bearer ${SEARCH_TOKEN}"}}
        repo.write(as_files({"try/.mcp.json": {"mcpServers": {"search": search}}}))
        variant = {"overlay": "try", "agent_hosts": [host], "pass_env": ["SEARCH_TOKEN"]}
        repo.configure({"variants": {"search": variant}}, agent="claude-shell", test_cmd="sh {tests}")
        texts = [repo.cli("compare", "current", "search", "--html", "page.html")]
        remote.shutdown()
    texts += [repo.cli("bench", "report", form) for form in ("--markdown", "--json")]
    texts.append((repo.path / "page.html").read_text())
    assert "so keep current" in texts[0]
    for text in texts:
        assert "search: .mcp.json#search was never used, for up to about 506 tokens in each request" in text
        assert "search could reach more than the others" in text
    assert sorted(json.loads(file.read_text().splitlines()[-1])["result"] for file in spent(repo)) == [
        "Token: 0",
        "Token: 13",
    ]


def test_claude_refuses_a_question_about_a_hook_and_otherwise_says_what_it_lacks(repo):
    repo.commit("Add rules", {"CLAUDE.md": "Be brief."})
    repo.write(as_files({"CLAUDE.md": "Be terse.", SETTINGS: {"hooks": {"Stop": hook("true")}}}))
    refusal = repo.cli("compare", "--against", "main", "--agent", "claude", status=1)
    assert f"differ in {SETTINGS}#hooks.Stop" in refusal
    assert "claude-shell" in refusal
    assert spent(repo) == []
    assert f"Not applied: {SETTINGS}#hooks.Stop" in repo.cli("compare", "--agent", "claude")
    assert f"current: {SETTINGS}#hooks.Stop was not applied" in repo.cli("bench", "report")


@pytest.mark.parametrize(
    "change",
    [
        {SETTINGS: {"permissions": {"allow": ["Bash(ls)"]}, "env": {"ANTHROPIC_MODEL": "other"}}},
        {".codex/hooks.json": {"hooks": {"Stop": hook("true")}}},
        {".mcp.json": '{\r\n"mcpServers": {}\r\n}'},
    ],
)
def test_arms_that_differ_only_in_what_is_not_loaded_are_refused(repo, change):
    repo.commit("Add rules", {"CLAUDE.md": "Be brief."})
    repo.write(as_files(change))
    assert "cannot tell base from current" in repo.cli("compare", "--against", "main", status=1)


def test_claude_code_that_reads_no_agents_md_is_not_asked_about_one(repo, monkeypatch):
    monkeypatch.setenv("CLAUDE_VERSION", "2.1.276")
    repo.write({"AGENTS.md": "Be brief."})
    assert "cannot tell none from current" in repo.cli("compare", status=1)


def test_doctor_starts_each_hook_and_server(repo):
    hooks = {"PostToolUse": hook("sh tidy.sh"), "Stop": hook("sh stop.sh")}
    files = {SETTINGS: {"hooks": hooks}, ".mcp.json": {"mcpServers": {"search": server()}}, "tools/server.py": SERVER}
    repo.write(as_files(files | {"tidy.sh": "grep -q file_path", "stop.sh": "no-such-tool"}))
    lines = [" ".join(line.split()) for line in repo.cli("doctor", status=1).splitlines()]
    assert f"{SETTINGS}#hooks.PostToolUse (a hook; with tidy.sh)" in lines
    assert f"ok hook {SETTINGS}#hooks.PostToolUse starts" in lines
    assert "ok server .mcp.json#search starts, and adds up to about 25 tokens to each request" in lines
    [failure] = [line for line in lines if line.startswith("FAILED")]
    assert "hooks.Stop does not start" in failure
    assert "no-such-tool" in failure
    assert spent(repo) == []


@pytest.mark.toolchains
def test_servers_packages_are_installed_and_a_hook_has_the_projects_formatter(repo, tool):
    tool("npm")
    servers = {
        "think": {"command": "npx", "args": ["-y", "@modelcontextprotocol/server-sequential-thinking@latest"]},
        "time": {"command": "uvx", "args": ["mcp-server-time", "--local-timezone=UTC"]},
    }
    script = '# /// script\n# dependencies = ["tomli-w >= 1"]\n# ///\nimport tomli_w\n'
    repo.write({"tools/a.py": script, "tools/b.py": "import tomli_w\n"})
    with_packages = 'uv run "$CLAUDE_PROJECT_DIR/tools/a.py" && uv run --with tomli-w python tools/b.py || exit 127'
    hooks = {"PostToolUse": hook(with_packages, "uv run ruff --version | grep -q 0.9.1 || exit 127")}
    repo.commit("Pin the formatter", {"requirements-dev.txt": "ruff==0.9.1\n"})
    repo.switch_on(1, shell=True)
    repo.write(as_files({".mcp.json": {"mcpServers": servers}, SETTINGS: {"hooks": hooks}}))
    repo.configure(agent="claude-shell", test_cmd="sh {tests}", env="auto", runtime="sealed")
    assert re.findall(r"ok +(?:hook|server) +\S+#(\S+) starts", repo.cli("doctor")) == ["hooks.PostToolUse", *servers]


@pytest.mark.parametrize(("agent", "is_replayed"), [("claude", True), ("claude-shell", False)])
def test_trial_from_before_servers_were_agent_files_is_replayed_if_nothing_changes_for_it(
    repo, monkeypatch, agent, is_replayed
):
    servers = as_files({".mcp.json": {"mcpServers": {"search": server()}}, "tools/server.py": SERVER})
    repo.commit("Add a server", servers)
    repo.switch_on(1, shell=True)
    repo.write({"CLAUDE.md": "Be brief.", ".mcp.json": servers[".mcp.json"].replace("search", "find")})
    with monkeypatch.context() as earlier:
        known = names._AGENT_FILE.pattern.replace(r"\.mcp\.json", "unknown")
        earlier.setattr(names, "_AGENT_FILE", re.compile(known))
        earlier.setattr(assignment, "add_on_inputs", lambda *_: {})
        assert runs.bench(repo, agent, agent_files="current").paid == 2
    assert runs.bench(repo, agent, agent_files="current").paid == (0 if is_replayed else 2)
