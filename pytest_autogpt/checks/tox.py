"""Reading tox's environments: what each installs, and what it runs."""

import configparser
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from pytest_autogpt.core.trees import Files, dig
from pytest_autogpt.runtime.python import declarations

_GROUP = re.compile(r"\{([^{}]*)\}")
_RANGE = re.compile(r"(\d{1,3})-(\d{1,3})")
_CONDITION = re.compile(r"([\w{}.!,-]+):\s+(.*)")
_REFERENCE = re.compile(r"\{\[([^\]]+)\](\w+)\}")
_DEFAULT = re.compile(r"\{(?:posargs:?|env:\w+:)([^{}]*)\}")
_ROOT = re.compile(r"\{tox_?(?:inidir|root)\}")
_MOST_NAMES = 200


@dataclass(frozen=True, kw_only=True)
class ToxEnvironment:
    name: str
    commands: list[str]
    """As shell text. What only tox could fill in is left in its braces."""
    folder: str
    variables: dict[str, str]
    requirements: list[str]


def tox_environments(tree: Files) -> list[ToxEnvironment]:
    """Return those whose failure counts. Settings in a shape that is not valid, as in an old commit, give none."""
    try:
        table = declarations.tox_table(tree)
        if table and "legacy_tox_ini" not in table:
            return list(_from_toml(tree, table))
        return list(_from_ini(tree, declarations.tox_ini(tree)))
    except (AttributeError, TypeError):
        return []


def _from_toml(tree: Files, table: dict[str, Any]) -> Iterator[ToxEnvironment]:
    environments = dig(table, "env")
    if not isinstance(environments, dict):
        return
    for name in environments:
        if dig(environments, name, "ignore_outcome"):
            continue
        set_env = dig(environments, name, "set_env") or dig(table, "env_run_base", "set_env") or {}
        variables = {key: _filled(value) for key, value in set_env.items() if isinstance(value, str)}
        values = {}
        for key in ("commands", "deps", "extras", "dependency_groups"):
            value = dig(environments, name, key) or dig(table, "env_run_base", key)
            values[key] = value if isinstance(value, list) else []
        commands = [shlex.join(_toml_words(words)) for words in values["commands"] if isinstance(words, list)]
        folder = str(dig(environments, name, "change_dir") or "")
        deps, extras, groups = (_toml_words(values[key]) for key in ("deps", "extras", "dependency_groups"))
        requirements = _requirements(tree, deps, extras, groups)
        yield ToxEnvironment(
            name=name, commands=commands, folder=_filled(folder), variables=variables, requirements=requirements
        )


def _toml_words(entries: list[object]) -> list[str]:
    words = []
    for entry in entries:
        if isinstance(entry, str):
            words.append(_filled(entry))
        elif isinstance(default := dig(entry, "default"), list):
            words += _toml_words(default)
    return list(filter(None, words))


def _from_ini(tree: Files, ini: configparser.RawConfigParser) -> Iterator[ToxEnvironment]:
    sections: dict[str, str] = {}
    for tox in ("tox", "tox:tox"):
        listed = ini.get(tox, "envlist", fallback="") or ini.get(tox, "env_list", fallback="")
        sections |= dict.fromkeys(_names(listed), "testenv")
    for section in ini.sections():
        if section.startswith("testenv:"):
            sections |= dict.fromkeys(_names(section.removeprefix("testenv:")), section)
    if not sections and ini.has_section("testenv"):
        sections["py"] = "testenv"
    for name, section in sections.items():
        commands, deps, extras, groups, folder, old_folder = (
            _ini_lines(ini, section, name, key)
            for key in ("commands", "deps", "extras", "dependency_groups", "change_dir", "changedir")
        )
        if "true" in map(str.lower, _ini_lines(ini, section, name, "ignore_outcome")):
            continue
        settings = [
            line.partition("=") for key in ("set_env", "setenv") for line in _ini_lines(ini, section, name, key)
        ]
        yield ToxEnvironment(
            name=name,
            variables={key.strip(): value.strip() for key, _, value in settings},
            commands=[command for command in commands if not command.startswith("-")],
            folder="".join(folder or old_folder),
            requirements=_requirements(tree, deps, extras, groups),
        )


def _ini_lines(ini: configparser.RawConfigParser, section: str, name: str, key: str) -> list[str]:
    """Return the lines of a key that hold for the environment `name`."""
    text = ini.get(section, key, fallback=ini.get("testenv", key, fallback=""))
    text = _REFERENCE.sub(lambda reference: ini.get(reference[1], reference[2], fallback=""), text)
    lines = []
    for line in re.sub(r"\s*\\\n", " ", text).splitlines():
        if condition := _CONDITION.fullmatch(line):
            if any(_has_factors(name, factors) for factors in _names(condition[1])):
                lines.append(condition[2])
        elif line:
            lines.append(line)
    return [_filled(line).strip() for line in lines]


def _has_factors(name: str, factors: str) -> bool:
    own = name.split("-")
    return all((factor.removeprefix("!") in own) != factor.startswith("!") for factor in factors.split("-"))


def _names(text: str) -> list[str]:
    """Return the names of a list such as ``py3{11,12}, lint``."""
    waiting = re.findall(r"(?:\{[^{}]*\}|[^\s,{}])+", text)
    names: list[str] = []
    while waiting and len(names) < _MOST_NAMES:
        name = waiting.pop(0)
        group = _GROUP.search(name)
        if not group:
            names.append(name)
            continue
        choices: list[str] = []
        for choice in map(str.strip, group[1].split(",")):
            if numbers := _RANGE.fullmatch(choice):
                choices += map(str, range(int(numbers[1]), int(numbers[2]) + 1))
            else:
                choices.append(choice)
        waiting[:0] = [name[: group.start()] + choice + name[group.end() :] for choice in choices]
    return names


def _filled(text: str) -> str:
    text = _ROOT.sub(".", text).replace("{/}", "/")
    text = re.sub(r"\{env_?python\}", "python", text)
    return _DEFAULT.sub(r"\1", text)


def _requirements(tree: Files, deps: list[str], extras: list[str], groups: list[str]) -> list[str]:
    lines = list(declarations.requirement_lines(tree, deps))
    lines += [f".[{extra}]" for extra in extras]
    for group in ",".join(groups).split(","):
        lines += declarations.groups(tree).get(group.strip(), [])
    return lines
