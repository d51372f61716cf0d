"""What each preset is lent to reach its model. No agent is started."""

import json
import os
import sys
import urllib.error
import urllib.request

import pytest

from pytest_autogpt.agents import keychain, logins
from pytest_autogpt.agents.base import Job
from pytest_autogpt.agents.claude import settings as claude
from pytest_autogpt.agents.codex import settings as codex
from pytest_autogpt.agents.copilot import settings as copilot
from pytest_autogpt.agents.copilot.github import LoginRelay
from pytest_autogpt.agents.gemini import settings as gemini
from pytest_autogpt.agents.opencode import settings as opencode
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.records import Snapshot
from pytest_autogpt.runtime.seal.variables import passing

from support.presets import write
from support.repo import eventually
from support.sealed import Listener

KEYS = {
    name: f"made-up-{name}"
    for name in (
        "ANTHROPIC_API_KEY",
        "OPENAI_API_KEY",
        "GEMINI_API_KEY",
        "GITHUB_TOKEN",
        "AWS_SECRET_ACCESS_KEY",
        "NPM_TOKEN",
    )
}
REACH_OF = {
    "claude": lambda job: claude.reach_of(job, claude.user_login()),
    "codex": codex.reach_of,
    "gemini": gemini.reach_of,
    "copilot": copilot.reach_of,
    "opencode": opencode.reach_of,
}


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    return tmp_path


@pytest.fixture
def command_of(home, monkeypatch):
    def make(name, model="", **variables):
        for variable, value in variables.items():
            monkeypatch.setenv(variable, value)
        snapshot = Snapshot(path=home / "code", env=dict(os.environ))
        job = Job(prompt="", prompt_file=home, snapshot=snapshot, scratch=home / "scratch", model=model)
        return REACH_OF[name](job).command([], stdin="")

    return make


def passed_by(command):
    return passing(command.env, os.environ, command.variables)


@pytest.mark.parametrize(
    ("name", "model", "key", "host"),
    [
        ("claude", "", "ANTHROPIC_API_KEY", "api.anthropic.com:443"),
        ("codex", "", "OPENAI_API_KEY", "api.openai.com:443"),
        ("gemini", "", "GEMINI_API_KEY", "generativelanguage.googleapis.com:443"),
        ("copilot", "", "GITHUB_TOKEN", "*.githubcopilot.com:443"),
        ("opencode", "anthropic/claude", "ANTHROPIC_API_KEY", "api.anthropic.com:443"),
    ],
)
def test_it_gets_its_own_key_and_provider_and_no_forge(command_of, name, model, key, host):
    command = command_of(name, model, **KEYS)
    assert set(passed_by(command).values()) & set(KEYS.values()) == {KEYS[key]}
    assert host in command.hosts
    assert not [other for other in command.hosts if "github.com" in other or "npmjs" in other]


def test_variables_that_choose_claudes_provider_pass_and_those_that_change_its_behaviour_do_not(command_of):
    kept = {"CLAUDE_CODE_USE_A_CLOUD_TO_COME": "1", "CLAUDE_GATEWAY_URL": "https://gateway.test:8443/v1"}
    dropped = dict.fromkeys(["CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_MAX_OUTPUT_TOKENS", "CLAUDE_CODE_MESSAGING_TOKEN"], "1")
    command = command_of("claude", **kept, **dropped)
    assert passed_by(command).keys() & {*kept, *dropped} == set(kept)
    assert "gateway.test:8443" in command.hosts


def test_bedrock_gets_its_region_and_only_the_chosen_profile(command_of, home):
    credentials = "[work]\naws_access_key_id = made-up-id\naws_secret_access_key = made-up-work\n[production]\naws_secret_access_key = made-up-other\n"
    write(home, {".aws/credentials": credentials, ".aws/config": "[profile work]\nregion = eu-west-1\n"})
    command = command_of("claude", CLAUDE_CODE_USE_BEDROCK="1", AWS_PROFILE="work")
    assert "bedrock-runtime.eu-west-1.amazonaws.com:443" in command.hosts
    assert "api.anthropic.com:443" not in command.hosts
    with open(passed_by(command)["AWS_CONFIG_FILE"]) as file:
        lent = file.read()
    assert "made-up-work" in lent
    assert "made-up-other" not in lent


def test_vertex_gets_its_region_and_the_default_credentials(command_of, home):
    login = ".config/gcloud/application_default_credentials.json"
    write(home, {login: "{}"})
    command = command_of("gemini", GOOGLE_GENAI_USE_VERTEXAI="true", GOOGLE_CLOUD_LOCATION="europe-west4")
    assert "europe-west4-aiplatform.googleapis.com:443" in command.hosts
    assert command.readable == [home / login]


def test_gemini_gets_only_its_own_of_the_users_stored_variables(command_of, home):
    write(home, {".gemini/.env": 'export GEMINI_API_KEY="made-up-1" # Mine\r\nNPM_TOKEN=made-up-2\r\n'})
    passed = passed_by(command_of("gemini"))
    assert passed["GEMINI_API_KEY"] == "made-up-1"
    assert "NPM_TOKEN" not in passed


def test_opencode_gets_only_the_login_of_its_models_provider(command_of, home):
    logins_of_all = {"acme": {"key": "made-up-1"}, "openai": {"key": "made-up-2"}}
    catalogue = {"acme": {"api": "https://api.acme.test/v1", "env": ["ACME_KEY"]}}
    write(
        home,
        {
            ".local/share/opencode/auth.json": json.dumps(logins_of_all),
            ".cache/opencode/models.json": json.dumps(catalogue),
        },
    )
    command = command_of("opencode", "acme/large", ACME_KEY="made-up-3")
    assert "api.acme.test:443" in command.hosts
    assert passed_by(command)["ACME_KEY"] == "made-up-3"
    with command.running[0]:
        assert json.loads(command.logins[-1].read_text()) == {"acme": {"key": "made-up-1"}}


def test_helpers_key_is_renewed_from_outside_and_its_failure_is_named(home, monkeypatch):
    monkeypatch.setattr(logins, "HELPER_PERIOD_S", 0.02)
    write(home, {"token": "made-up-first"})
    with logins.HelperOutput(["cat", "token"], home / "lent", os.environ):
        assert (home / "lent").read_text() == "made-up-first"
        write(home, {"token": "second"})
        assert eventually(lambda: (home / "lent").read_text() == "second")
    with pytest.raises(AutogptError, match="helper that gives the agent its key failed: cat: missing"):
        logins.HelperOutput(["cat", "missing"], home / "lent", os.environ).__enter__()


def test_login_in_a_scripted_keychain_is_lent_and_its_renewal_stored(command_of, home, monkeypatch):
    login = {"claudeAiOauth": {"refreshToken": "made-up-first"}, "mcpOAuth": {"a": "made-up-other"}}
    write(
        home,
        {
            "item": json.dumps(login),
            "bin/security": f'#!/bin/sh\nif [ "$1" = -i ]; then cat > {home}/written; else cat {home}/item; fi\n',
        },
    )
    (home / "bin/security").chmod(0o755)
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(keychain.getpass, "getuser", lambda: "me")
    command = command_of("claude", PATH=f"{home}/bin:/usr/bin:/bin")
    copy = home / "scratch/home/.claude/.credentials.json"
    with command.running[0]:
        assert "made-up-other" not in copy.read_text()
        copy.write_text(copy.read_text().replace("first", "second"))
    *words, secret = (home / "written").read_text().split(" ")
    assert " ".join(words) == "add-generic-password -U -a me -s 'Claude Code-credentials' -X"
    assert json.loads(bytes.fromhex(secret)) == login | {"claudeAiOauth": {"refreshToken": "made-up-second"}}


def test_copilots_relay_passes_on_its_login_and_no_history():
    with Listener(reply=b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n{}") as github:
        relay = LoginRelay(f"http://{github.host}")
        with relay:
            assert urllib.request.urlopen(f"{relay.url}/copilot_internal/user").read() == b"{}"
            for path in ("/repos/acme/shop/commits", "/copilot_internal/../repos/acme/shop", "/user/repos"):
                with pytest.raises(urllib.error.HTTPError, match="403"):
                    urllib.request.urlopen(relay.url + path)
        assert github.connections == 1
