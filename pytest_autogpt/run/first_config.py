"""Writing a project's first config, and suggesting what an existing one lacks."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec
import tomli
import tomlkit

from pytest_autogpt.agents.registry import installed_agent
from pytest_autogpt.checks.discovery.suggestions import SuggestedCheck, Suggestions
from pytest_autogpt.core.checks import Check
from pytest_autogpt.core.config import FOLDER, Bench, Config, config_path
from pytest_autogpt.core.config_file import load_config, read_config_text
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.files import write_whole
from pytest_autogpt.core.git import Git
from pytest_autogpt.core.text import count, one_line, printable
from pytest_autogpt.run.request import RunOptions
from pytest_autogpt.runners.registry import detect_commands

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


def ensure_config(git: Git, options: RunOptions, on_progress: Callable[[str], None]) -> list[str]:
    """Write the config that ``autogpt init`` would, if there is none. Return what to tell the user."""
    if config_path(git.path).exists():
        _ignore_run_data(git.path)
        return []
    # Every command comes through here, and few need the engine that tries checks.
    from pytest_autogpt.run.project_checks import find_checks

    suggestions = find_checks(git, options.applied_to(detected_config(git.path)), on_progress)
    checks = suggestions.checks
    write_config(git.path, checks)
    names = ", ".join(check.name for check in checks)
    contents = f"{count(len(checks), 'check')} ({names})" if checks else "no checks"
    notes = [f"Wrote {FOLDER}/config.toml, as `autogpt init` does, with {contents}."]
    if suggestions.left_out:
        notes.append("\n".join(describe_left_out(suggestions)))
    return notes


def detected_config(root: Path) -> Config:
    commands = detect_commands(root)
    return Config(bench=msgspec.convert(commands, Bench))


def describe_left_out(suggestions: Suggestions) -> Iterator[str]:
    if suggestions.left_out:
        yield "These are not checks:"
    for name, why in suggestions.left_out.items():
        yield f"  {one_line(name, 100)}: {one_line(why, 400)}"


def write_config(root: Path, checks: Sequence[SuggestedCheck] = ()) -> None:
    values = {
        "agent": installed_agent() or Bench.agent,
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


def add_checks(root: Path, checks: Sequence[SuggestedCheck]) -> None:
    """Add tables at the end of the config. All that it has stays as it is, byte for byte."""
    path = config_path(root)
    tables = "\n".join(map(as_toml, checks))
    old = path.read_bytes()
    added = f"\n{tables}" if old.endswith(b"\n") else f"\n\n{tables}"
    try:
        tomli.loads(read_config_text(path) + added)
    except tomli.TOMLDecodeError:
        raise AutogptError(f"{path} has its checks in one inline table. Add these to it yourself:\n{tables}") from None
    if b"\r\n" in old:
        added = added.replace("\n", "\r\n")
    _write(path, old.decode() + added)


def as_toml(suggested: SuggestedCheck) -> str:
    header = f"[checks.{suggested.name}]"
    if suggested.why:
        header += f"  # {printable(one_line(suggested.why))}"
    keys = [key for key, value in vars(suggested.check).items() if value]
    keys.sort(key=lambda key: key not in ("rule", "says"))
    return "\n".join([header, *(line_of(suggested.check, key) for key in keys), ""])


def line_of(check: Check, key: str) -> str:
    return f"{key} = {_inline(getattr(check, key))}"


def _inline(value: object) -> str:
    """Return a TOML value on one line. A backslash reads best in single quotes."""
    if isinstance(value, dict):
        pairs = [f"{tomlkit.key(str(key)).as_string()} = {_inline(inner)}" for key, inner in value.items()]
        return "{" + ", ".join(pairs) + "}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_inline, value))}]"
    if isinstance(value, str) and "'" not in value and value.isprintable() and ("\\" in value or '"' in value):
        return f"'{value}'"
    item: tomlkit.items.Item = tomlkit.item(value)
    return item.as_string()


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
