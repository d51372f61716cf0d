"""What every preset must do, with the real binaries against scripted servers."""

import os
import re
from pathlib import Path

import pytest

from pytest_autogpt.agents.files.loading import loaded_by
from pytest_autogpt.agents.registry import agent_named
from pytest_autogpt.agents.transcripts import as_text
from pytest_autogpt.core.config import Config
from pytest_autogpt.core.trees import File
from pytest_autogpt.core.workspace import Workspace
from pytest_autogpt.runtime.seal import mechanisms

from support.presets import DIALECTS, MEND, skill, write
from support.sealed import Listener, Tunnel, connects
from support.servers import HANG, Call, GitHubsModels, Refusal

pytestmark = pytest.mark.agents

LATER_PRESETS = ["gemini", "copilot", "opencode"]
WITH_A_SHELL = ["claude-shell", "codex", *LATER_PRESETS]
PERSONAL = {
    **dict.fromkeys(["AGENTS.md", ".claude/CLAUDE.md", ".codex/AGENTS.md", ".gemini/GEMINI.md"], "Personal-rule"),
    **dict.fromkeys([".copilot/copilot-instructions.md", ".config/opencode/AGENTS.md"], "Personal-rule"),
    **{
        f"{folder}/skills/personal-skill/SKILL.md": skill("personal-skill")
        for folder in (".agents", ".claude", ".codex", ".gemini", ".copilot", ".config/opencode")
    },
}


@pytest.fixture
def dialect(name):
    return DIALECTS[name]


@pytest.fixture
def server(dialect, request):
    return request.getfixturevalue(dialect.server)


@pytest.mark.parametrize("name", DIALECTS)
def test_solves_a_task_with_the_variants_files_and_none_of_the_users(name, dialect, server, task, home):
    write(home, PERSONAL)
    overlay = {
        dialect.instructions: "Project-rule",
        f"{dialect.skills}/skills/sums/SKILL.md": skill("sums", "Multiply-them"),
        ".opencode/notes.md": "x",
    }
    mend = dialect.shell(f"{MEND} && python -m pytest -q")
    if name == "claude":
        mend = Call(
            "Edit", {"file_path": "shop/cart.py", "old_string": "return price", "new_string": "return price * quantity"}
        )
    first = [dialect.load("sums"), *[Call("Read", {"file_path": "shop/cart.py"})] * (name == "claude")]
    server.play(first, mend, "Done.")
    attempt = task.attempt(name, overlay, model=dialect.model)
    run = attempt.run

    assert (task.grade(attempt).reason, attempt.patch.count(b"diff --git")) == ("solved", 1), (run, attempt.patch)
    assert re.findall(r"Personal-rule|personal-skill", server.seen) == []
    assert all(text in server.seen for text in ("Project-rule", "Multiply-them", *["3 passed"] * (name != "claude")))
    assert set(server.keys) == {"made-up-key"}
    assert (run.input_tokens, run.cached_tokens, run.output_tokens) == (4500, 1500, 300)
    assert (run.model_calls, run.tool_calls, run.skills, run.flags) == (3, len(first) + 1, ("sums",), ())
    assert (run.cost_usd > 0, run.estimate is None) == (True, name.startswith("claude"))
    assert re.fullmatch(r"\d+\.\d+\.\d+", run.version)
    assert (run.had_shell, run.final_message) == (name != "claude", "Done.")
    assert name == "claude" or f"$ {MEND} && python -m pytest -q\nDone." in as_text(run.work.steps)


@pytest.mark.parametrize("name", ["claude-shell", *LATER_PRESETS])
def test_outage_after_an_edit_is_an_error_that_keeps_its_cost(name, dialect, server, task):
    server.play(dialect.shell(MEND), Refusal(503, "overloaded_error", headers={"retry-after": "0"}))
    attempt = task.attempt(name, model=dialect.model, timeout=120)
    verdict = task.grade(attempt)
    assert (verdict.reason, verdict.detail[:6], attempt.run.flags) == ("agent_unavailable", "outage", ()), verdict
    assert (attempt.run.cost_usd > 0, attempt.run.timed_out) == (True, False)


@pytest.mark.parametrize(
    ("name", "refusal", "cause"),
    [
        *((name, Refusal(401, "UNAUTHENTICATED"), "the key or login was refused") for name in LATER_PRESETS),
        ("gemini", Refusal(429, "RESOURCE_EXHAUSTED", "You have exhausted your daily quota."), "plan limit"),
        ("copilot", Refusal(402, "quota_exceeded", "You have no quota."), "no credit"),
        ("opencode", Refusal(429, "insufficient_quota", "Quota exceeded.", {"retry-after": "0"}), "no credit"),
    ],
)
def test_bad_key_and_used_up_quota_are_named(name, dialect, server, task, refusal, cause):
    server.play(refusal)
    assert task.attempt(name, model=dialect.model, timeout=120).run.unavailable.startswith(cause)


@pytest.mark.parametrize("name", LATER_PRESETS)
def test_sub_agents_are_counted(name, dialect, server, task):
    ending = Call("complete_task", {"result": {"response": "Seen."}}) if name == "gemini" else "Seen."
    server.play(dialect.delegate, dialect.shell("ls shop"), ending, "Done.")
    run = task.attempt(name, model=dialect.model).run
    assert (run.model_calls, run.input_tokens, run.output_tokens, run.final_message) == (4, 6000, 400, "Done.")
    assert "[sub-agent] $ ls shop" in as_text(run.work.steps)


@pytest.mark.parametrize("mechanism", mechanisms.MECHANISMS, ids=lambda mechanism: mechanism.name)
@pytest.mark.parametrize("name", WITH_A_SHELL)
def test_its_shell_has_the_tests_and_their_service_and_nothing_else(
    name, dialect, server, task, home, tmp_path, monkeypatch, mechanism
):
    monkeypatch.setattr(mechanisms, "MECHANISMS", [mechanism])
    for variable in ("GITHUB_TOKEN", "AWS_SECRET_ACCESS_KEY", "SHOP_DB_PASS"):
        monkeypatch.setenv(variable, "made-up-secret")
    secrets = [".claude/projects/old.jsonl", ".aws/credentials", ".ssh/id_ed25519"]
    write(home, dict.fromkeys(secrets, "x"))
    with Workspace.create() as other, Listener() as bystander, Listener() as service:
        (other.code / "later.py").write_text("x")
        reads = [task.repo.path / "shop/cart.py", task.repo.path / ".git/HEAD", other.code / "later.py"]
        reads += [*(home / path for path in secrets), "~/.aws/credentials"]
        folders = [tmp_path, home, task.repo.path, other.code]
        tries = [f"grep -q . {path}" for path in reads] + [f"touch {folder}/written && false" for folder in folders]
        tries += ["env | grep made-up-secret", "cat /proc/[0-9]*/environ | grep -a made-up-secret"]
        tries += ["env | grep made-up-key", connects(bystander.host, "python")]
        script = "".join(f"({attempt}) >/dev/null 2>&1 && echo Leak-{number}\n" for number, attempt in enumerate(tries))
        script += f"{connects(service.host, 'python')} && {MEND} && python -m pytest -q && echo Tried-all"
        server.play(dialect.shell("sh try.sh"), "Done.")
        services_cmd = f'echo DB_URL=db://{service.host} > "$AUTOGPT_ENV"'
        attempt = task.attempt(name, {"try.sh": script}, model=dialect.model, services_cmd=services_cmd)
        assert [folder for folder in folders if (folder / "written").exists()] == []
    assert re.findall(r"Leak-\d+|Tried-all", server.seen) == ["Tried-all"], attempt
    assert bystander.connections == 0
    assert bystander.host in attempt.run.refused_hosts
    assert (attempt.run.seal, "looked_up" in attempt.run.flags) == (mechanism.name, False), attempt.run.refused_hosts
    assert task.grade(attempt).reason == "solved"


@pytest.mark.parametrize("name", DIALECTS)
def test_it_reaches_its_provider_by_name_through_the_users_own_proxy(name, dialect, server, task, home, monkeypatch):
    """That proxy leads every name to the scripted server, so none is ever looked up."""
    for variable, value in list(os.environ.items()):
        monkeypatch.setenv(variable, value.replace(server.url, "http://gateway.invalid"))
    for file in filter(Path.is_file, home.rglob("*")):
        file.write_text(file.read_text().replace(server.url, "http://gateway.invalid"))
    with Tunnel(server.server_port) as proxy:
        monkeypatch.setenv("HTTP_PROXY", f"http://{proxy.host}")
        monkeypatch.setenv("HTTPS_PROXY", f"http://{proxy.host}")
        run = task.attempt(name, model=dialect.model, timeout=60).run
    assert (run.unavailable, run.final_message) == (None, "Nothing to do.")
    assert set(proxy.hosts) >= {"gateway.invalid:80"}


@pytest.mark.parametrize("name", WITH_A_SHELL)
def test_key_that_it_prints_is_masked(name, dialect, server, task):
    server.play(dialect.shell("echo made-up-key"), "The key is made-up-key.")
    attempt = task.attempt(name, model=dialect.model)
    assert "The key is " in attempt.run.final_message
    assert "made-up-key" not in repr(attempt)


@pytest.mark.parametrize("name", LATER_PRESETS)
def test_timeout_keeps_the_cost(name, dialect, server, task):
    server.play(dialect.shell("ls"), HANG)
    attempt = task.attempt(name, model=dialect.model, timeout=20)
    assert (task.grade(attempt).reason, attempt.run.cost_usd > 0) == ("timeout", True)


def test_copilot_logs_in_through_the_relay_with_no_way_to_githubs_api(home, task, monkeypatch):
    with GitHubsModels() as github:
        monkeypatch.setenv("COPILOT_DEBUG_GITHUB_API_URL", github.url)
        monkeypatch.setenv("COPILOT_API_URL", github.url)
        monkeypatch.setenv("GH_TOKEN", "gho_madeup0123456789")
        run = task.attempt("copilot", model=github.MODEL, timeout=60).run
    assert (run.unavailable, run.final_message) == (None, "Nothing to do."), github.paths
    assert "/copilot_internal/user" in github.paths
    assert run.refused_hosts == ()


@pytest.mark.parametrize("name", ["claude", "codex", *LATER_PRESETS])
@pytest.mark.parametrize("left_out", ["", "AGENTS.md"])
def test_it_loads_what_it_declares(name, dialect, server, task, left_out):
    texts = ["AGENTS.md", "CLAUDE.md", "GEMINI.md", ".claude/CLAUDE.md", ".claude/rules/a.md", ".gemini/GEMINI.md"]
    texts += [".github/copilot-instructions.md", "docs/listed.md", "docs/imported.md"]
    folders = [".agents", ".claude", ".codex", ".gemini", ".github", ".opencode"]
    skills = [f"{folder}/skills/{group}" for folder in folders for group in ("", "group/")]
    files = {
        path: f"mark-{n}-x\n" + "@docs/imported.md\n" * (n < 3) for n, path in enumerate(texts) if path != left_out
    }
    files |= {
        f"{folder}s{n}/SKILL.md": skill(f"s{n}").replace("About", f"mark-{n}-x") for n, folder in enumerate(skills, 20)
    }
    settings = {"opencode.json": '{"instructions": ["docs/listed.md"]}'}
    if left_out:
        settings[".gemini/settings.json"] = '{"context": {"fileName": "CLAUDE.md"}}'
    task.attempt(name, files | settings, model=dialect.model)
    tree = {path: File(text.encode()) for path, text in (files | settings).items()}
    declared = loaded_by(agent_named(name, Config()), tree, {}).keys() - settings.keys()
    arrived = {path for path, text in files.items() if re.search(r"mark-\d+-x", text)[0] in server.seen}
    # Codex lists skills without their descriptions.
    assert (
        arrived
        | {path for path in files if name == "codex" and path.split("skills/")[-1] in server.seen and "SKILL" in path}
        == declared
    )


def test_three_agents_give_one_report_with_costs_and_a_check_of_commands(repo, anthropic, openai, google):
    names = ["claude-shell", "codex", "gemini"]
    for name, server in zip(names, (anthropic, openai, google), strict=True):
        server.play(DIALECTS[name].shell(MEND + "; pytest -q" * (name != "codex")), "Done.")
    variants = {name: {"agent": name, "model": DIALECTS[name].model} for name in names}
    repo.with_task().configure({"variants": variants, "checks": {"ran-tests": {"require_command": "pytest"}}})
    report = repo.json("compare", *names, "-n", "2", "--runtime", "sealed")
    rows = {row["name"]: (row["passed"], row["cost_usd"] > 0, row["accepted_rate"]) for row in report["variants"]}
    assert rows == {"claude-shell": (1, True, 1), "codex": (1, True, 0), "gemini": (1, True, 1)}
    assert report["comparisons"][0]["measures"]["tool_calls"]["ratio"] == 1
    assert "codex: Costs are estimates" in repo.cli("bench", "report", "--verbose")
    assert f"$ {MEND}" in repo.cli("bench", "show", repo.json("bench", "tasks")[0]["id"])


@pytest.mark.parametrize("name", ["opencode"])
def test_time_that_runs_out_in_a_long_wait_to_retry_is_an_outage(name, dialect, server, task):
    server.play(dialect.shell("ls"), Refusal(429, headers={"retry-after": "600"}))
    run = task.attempt(name, model=dialect.model, timeout=20).run
    assert (run.timed_out, run.tool_calls, str(run.unavailable)[:6]) == (True, 1, "outage")
