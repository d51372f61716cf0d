"""Writing a project's first config, and suggesting what an existing one lacks."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import tomlkit

from pytest_autogpt.checks.discovery import Found, find_tool_checks
from pytest_autogpt.checks.habits import TASKS_READ, find_changelog_check
from pytest_autogpt.checks.tools import tool_of
from pytest_autogpt.core.config import Bench, Config, config_path, load_config, read_config_text
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.files import write_whole
from pytest_autogpt.core.git import Git
from pytest_autogpt.runners.registry import detect_commands
from pytest_autogpt.tasks.history.miner import mine
from pytest_autogpt.tasks.source import MineOptions

_COMMENTS = {
    "agent": "claude-shell, claude, codex, gemini, copilot, opencode, builtin, or a command with {prompt}",
    "test_cmd": "{tests}: the task's test files",
    "setup_cmd": "runs in each snapshot, in a shell",
    "install_cmd": "installs dependencies; its result is cached by the manifests and lock files",
    "timeout": "seconds for each agent run",
    "prompts": "full: with the changelog entry; message: the commit's message alone",
    "objective": "what decides between set-ups: tests, accepted (tests and checks), cost or time",
}
_IGNORED = ("/data/", "__pycache__/")


def find_checks(git: Git) -> list[Found]:
    """Return the checks that the project's files and history show it to have."""
    found = list(find_tool_checks(git))
    has_config = config_path(git.path).exists()
    settings = load_config(git.path).bench if has_config else Bench(test_cmd=detect_commands(git.path)["test_cmd"])
    tasks = (
        mine(git, replace(settings, prompts="message"), MineOptions(limit=TASKS_READ))[0] if git.resolve("HEAD") else []
    )
    return [*found, *filter(None, [find_changelog_check(git, tasks)])]


def write_config(root: Path, checks: Sequence[Found] = (), **more: str) -> None:
    """Write a new config, with these checks and further keys."""
    values = {"agent": Bench.agent, **detect_commands(root), "timeout": Bench.timeout}
    bench = tomlkit.table()
    for key, value in (values | more | ({"objective": "accepted"} if checks else {})).items():
        bench[key] = _item(value).comment(_COMMENTS[key])
    _write(config_path(root), "\n".join([tomlkit.dumps({"bench": bench}), *map(as_toml, checks)]))
    _ignore_run_data(root)


def ensure_config(root: Path) -> None:
    """Write a config if there is none. It gets no checks, which are slow and change what a report recommends."""
    if config_path(root).exists():
        _ignore_run_data(root)
    else:
        write_config(root)


def add_test_commands(root: Path) -> list[str]:
    """Give an existing config the commands without which the project's tests cannot run. Return their keys."""
    load_config(root)
    document = tomlkit.parse(read_config_text(config_path(root)))
    given = document.get("bench", {})
    # A setup_cmd of the user's own installs what the tests need already.
    missing = {
        key: _item(value)
        for key, value in detect_commands(root).items()
        if key not in given and value != getattr(Bench, key) and not (key == "install_cmd" and "setup_cmd" in given)
    }
    if missing:
        document.setdefault("bench", tomlkit.table()).update(missing)
        _write(config_path(root), tomlkit.dumps(document))
    _ignore_run_data(root)
    return list(missing)


def not_in(config: Config, found: Sequence[Found]) -> list[Found]:
    """Return the checks that the config does not have under any name."""

    def is_there(each: Found) -> bool:
        tool = tool_of(each.check.run)
        alike = (
            tool_of(own.run) == tool if tool else own.changed == each.check.changed for own in config.checks.values()
        )
        return each.name in config.checks or any(alike)

    return [each for each in found if not is_there(each)]


def as_toml(found: Found) -> str:
    keys = {key: value for key in ("run", "changed", "paths") if (value := getattr(found.check, key))}
    return f"[checks.{found.name}]  # {found.why}\n{tomlkit.dumps(keys)}"


def _item(value: Any) -> tomlkit.items.Item:
    is_script = isinstance(value, str) and "\n" in value
    return tomlkit.string(f"\n{value}", literal=True, multiline=True) if is_script else tomlkit.item(value)


def _ignore_run_data(root: Path) -> None:
    path = config_path(root).with_name(".gitignore")
    lines = path.read_text().splitlines() if path.exists() else []
    if missing := [line for line in _IGNORED if line not in lines]:
        _write(path, "\n".join([*lines, *missing, ""]))


def _write(path: Path, text: str) -> None:
    try:
        write_whole(path, text.encode())
    except OSError as error:
        raise AutogptError(f"Cannot write {path}: {error.strerror}. Mend that and run again.") from None
