"""Writing a project's first config, and suggesting what an existing one lacks."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import tomlkit

from pytest_autogpt.agents.claude import shell
from pytest_autogpt.checks.discovery import SuggestedCheck, find_tool_checks
from pytest_autogpt.checks.habits import TASKS_READ, find_changelog_check
from pytest_autogpt.checks.tools import tool_of
from pytest_autogpt.core.config import FOLDER, Bench, Config, config_path
from pytest_autogpt.core.config_file import load_config, read_config_text
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.files import write_whole
from pytest_autogpt.core.git import Git
from pytest_autogpt.core.text import count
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


def ensure_config(git: Git) -> list[str]:
    """Write the config that ``autogpt init`` would, if there is none. Return what to tell the user."""
    if config_path(git.path).exists():
        _ignore_run_data(git.path)
        return []
    checks = find_checks(git)
    write_config(git.path, checks)
    names = ", ".join(check.name for check in checks)
    contents = f"{count(len(checks), 'check')} ({names})" if checks else "no checks"
    return [f"Wrote {FOLDER}/config.toml, as `autogpt init` does, with {contents}."]


def find_checks(git: Git) -> list[SuggestedCheck]:
    """Return the checks that the project's files and history show it to have."""
    checks = list(find_tool_checks(git))
    if not git.resolve("HEAD"):
        return checks
    if config_path(git.path).exists():
        bench = load_config(git.path).bench
    else:
        bench = Bench(test_cmd=detect_commands(git.path)["test_cmd"])
    tasks, _ = mine(git, replace(bench, prompts="message"), MineOptions(limit=TASKS_READ))
    if changelog := find_changelog_check(git, tasks):
        checks.append(changelog)
    return checks


def write_config(root: Path, checks: Sequence[SuggestedCheck] = ()) -> None:
    values = {
        "agent": "claude-shell" if shell.is_usable() else Bench.agent,
        **detect_commands(root),
        "timeout": Bench.timeout,
        "prompts": Bench.prompts,
    }
    if checks:
        values["objective"] = "accepted"
    bench = tomlkit.table()
    for key, value in values.items():
        bench[key] = _item(value).comment(_COMMENTS[key])
    tables = [tomlkit.dumps({"bench": bench}), *map(as_toml, checks)]
    _write(config_path(root), "\n".join(tables))
    _ignore_run_data(root)


def add_test_commands(root: Path) -> list[str]:
    """Give an existing config the commands without which the project's tests cannot run. Return their keys."""
    load_config(root)
    document = tomlkit.parse(read_config_text(config_path(root)))
    given = document.get("bench", {})
    missing = {}
    for key, value in detect_commands(root).items():
        # A setup_cmd of the user's own installs what the tests need already.
        is_covered = key in given or (key == "install_cmd" and "setup_cmd" in given)
        if not is_covered and value != getattr(Bench, key):
            missing[key] = _item(value)
    if missing:
        document.setdefault("bench", tomlkit.table()).update(missing)
        _write(config_path(root), tomlkit.dumps(document))
    _ignore_run_data(root)
    return list(missing)


def not_in(config: Config, checks: Sequence[SuggestedCheck]) -> list[SuggestedCheck]:
    """Return the checks that the config does not have under any name."""

    def is_in_config(suggested: SuggestedCheck) -> bool:
        if suggested.name in config.checks:
            return True
        if tool := tool_of(suggested.check.run):
            return any(tool_of(own.run) == tool for own in config.checks.values())
        return any(own.changed == suggested.check.changed for own in config.checks.values())

    return [suggested for suggested in checks if not is_in_config(suggested)]


def as_toml(suggested: SuggestedCheck) -> str:
    check = suggested.check
    keys = {"run": check.run, "changed": check.changed, "paths": check.paths}
    given = {key: value for key, value in keys.items() if value}
    return f"[checks.{suggested.name}]  # {suggested.why}\n{tomlkit.dumps(given)}"


def _item(value: Any) -> tomlkit.items.Item:
    if isinstance(value, str) and "\n" in value:
        return tomlkit.string(f"\n{value}", literal=True, multiline=True)
    item: tomlkit.items.Item = tomlkit.item(value)
    return item


def _ignore_run_data(root: Path) -> None:
    path = config_path(root).with_name(".gitignore")
    lines = path.read_text().splitlines() if path.exists() else []
    if missing := [line for line in _IGNORED if line not in lines]:
        _write(path, "\n".join([*lines, *missing, ""]))


def _write(path: Path, text: str) -> None:
    try:
        write_whole(path, text.encode())
    except OSError as error:
        raise AutogptError(f"Cannot write {path}: {error.strerror}. Fix that and run again.") from None
