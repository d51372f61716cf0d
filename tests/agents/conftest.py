"""The real binaries run only as copies in AUTOGPT_TEST_CLIS, with an empty home and made-up keys."""

import json
import os
import socket
import sys
from pathlib import Path

import pytest

from support.repo import Repo
from support.servers import Chat, Generate, Messages, Responses
from support.trials import NewestTask

CLIS = os.environ.get("AUTOGPT_TEST_CLIS")


@pytest.fixture
def home(tmp_path, monkeypatch, tool):
    assert CLIS, "run these with `make test-agents`"
    if sys.platform == "linux":
        assert [name for _, name in socket.if_nameindex()] == ["lo"], "run these with `make test-agents`"
    programs = tmp_path / "bin"
    programs.mkdir()
    for program in (
        *(Path(CLIS, name) for name in ("claude", "codex", "gemini", "copilot", "opencode")),
        Path(tool("node")),
    ):
        (programs / program.name).symlink_to(program.resolve(strict=True))
    (tmp_path / "home").mkdir()
    monkeypatch.setenv("PATH", f"{programs}:/usr/bin:/bin")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture
def anthropic(home, monkeypatch):
    with Messages() as server:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
        monkeypatch.setenv("ANTHROPIC_API_KEY", "made-up-key")
        monkeypatch.setenv("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1")
        yield server


@pytest.fixture
def openai(home, monkeypatch):
    with Responses() as server:
        (home / ".codex").mkdir()
        (home / ".codex/config.toml").write_text(
            f'model_provider = "scripted"\n[model_providers.scripted]\nname = "scripted"\nbase_url = "{server.url}/v1"\n'
            'env_key = "CODEX_GATEWAY_PASS"\nwire_api = "responses"\n'
        )
        monkeypatch.setenv("CODEX_GATEWAY_PASS", "made-up-key")
        yield server


@pytest.fixture
def google(home, monkeypatch):
    with Generate() as server:
        monkeypatch.setenv("GOOGLE_GEMINI_BASE_URL", server.url)
        monkeypatch.setenv("GEMINI_API_KEY", "made-up-key")
        yield server


@pytest.fixture
def copilots(home, monkeypatch):
    with Chat() as server:
        given = {"PROVIDER_BASE_URL": f"{server.url}/v1", "PROVIDER_API_KEY": "made-up-key", "OFFLINE": "true"}
        for name, value in given.items():
            monkeypatch.setenv(f"COPILOT_{name}", value)
        yield server


@pytest.fixture
def opencodes(home, monkeypatch):
    """The key is a stored login, and the provider is in the user's own settings, which have a comment."""
    with Chat() as server:
        options = {"baseURL": f"{server.url}/v1"}
        provider = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"gpt-4.1": {}}}
        files = {
            ".config/opencode/opencode.jsonc": "// Mine\n" + json.dumps({"provider": {"scripted": provider}}),
            ".local/share/opencode/auth.json": json.dumps({"scripted": {"type": "api", "key": "made-up-key"}}),
        }
        for name, text in files.items():
            (home / name).parent.mkdir(parents=True)
            (home / name).write_text(text)
        monkeypatch.setenv("OPENCODE_DISABLE_MODELS_FETCH", "1")
        yield server


@pytest.fixture(scope="session")
def task(tmp_path_factory):
    verified = NewestTask(Repo(tmp_path_factory.mktemp("shop")).with_task(regression="none", runtime="sealed"))
    assert verified.verification.valid
    return verified
