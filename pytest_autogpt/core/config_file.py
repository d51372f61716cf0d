"""Reading ``.autogpt/config.toml``, and explaining what is wrong with it."""

import difflib
import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args, get_origin, get_type_hints

import msgspec
import pathspec
import tomli

from pytest_autogpt.core.checks import CONFIG_KINDS, NAME, Check
from pytest_autogpt.core.config import Bench, Builtin, Config, Evolve, Price, Variant, check_variant_name, config_path
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.hosts import Address
from pytest_autogpt.core.syntax_patterns import SyntaxPattern

T = TypeVar("T")

_CHECK_KEYS = {
    "paths": ("run", "forbid", "pattern", "ask"),
    "timeout": ("run", "ask"),
    "judge": ("ask",),
    "judge_model": ("ask",),
}
"""The further keys of a check, each with the kinds that take it."""

_SEAL_KEYS = ("pass_env", "test_hosts", "agent_hosts", "sandbox_readable", "sandbox_writable")
_UNKNOWN_PLACEHOLDER = re.compile(r"(?<!\$)\{(?!files\})(file\w*|paths?|tests)\}")


def read_config_text(path: Path) -> str:
    try:
        return path.read_bytes().decode("utf-8-sig")
    except FileNotFoundError:
        return ""
    except UnicodeDecodeError:
        raise AutogptError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise AutogptError(f"Cannot read {path}: {error.strerror}.") from None


def load_config(root: Path) -> Config:
    path = config_path(root)
    data = _parse(path)
    for key in data:
        if key in Bench.__annotations__:
            raise AutogptError(f"{path}: `{key}` is outside any table. Put it under a [bench] line.")
    _reject_unknown(data, Config.__annotations__, str(path))
    prices = _as_table(data.get("prices", {}), f"{path} [prices]")
    checks = _as_table(data.get("checks", {}), f"{path} [checks]")
    variants = _as_table(data.get("variants", {}), f"{path} [variants]")
    bench = _read_bench(data.get("bench", {}), f"{path} [bench]")
    return Config(
        bench=bench,
        evolve=_read_table(data.get("evolve", {}), Evolve, f"{path} [evolve]"),
        builtin=_read_table(data.get("builtin", {}), Builtin, f"{path} [builtin]"),
        prices={model: _read_table(row, Price, f'{path} [prices."{model}"]') for model, row in prices.items()},
        checks={name: read_check(name, row, bench, f"{path} [checks.{name}]") for name, row in checks.items()},
        variants={name: _read_variant(name, row, f"{path} [variants.{name}]") for name, row in variants.items()},
    )


def _parse(path: Path) -> dict[str, Any]:
    try:
        return tomli.loads(read_config_text(path))
    except tomli.TOMLDecodeError as error:
        message = f"{path} is not valid TOML: {error}. Correct that line."
        if "\\" in str(error):
            message += " Put a pattern in single quotes, where a backslash is plain text."
        raise AutogptError(message) from None


def _read_bench(value: object, where: str) -> Bench:
    table = _as_table(value, where)
    bench = _read_table(_with_lists(table, "sources", *_SEAL_KEYS), Bench, where)
    _check_image(bench, where)
    if bench.image_keys and "runtime" not in table:
        bench = replace(bench, runtime="container")
    _check_commands(bench, ("agent", "test_cmd", "setup_cmd", "judge"), where)
    _check_globs([*bench.test_globs, *bench.source_globs], where)
    _check_seal(bench, where)
    return bench


def _read_variant(name: str, table: object, where: str) -> Variant:
    if not isinstance(table, dict):
        raise AutogptError(f"{where} is not a table. Give each variant a line such as [variants.small], keys below.")
    check_variant_name(name, f"{where}: ")
    for key, value in table.items():
        if isinstance(value, dict):
            raise AutogptError(f'{where}: a name with a dot needs quotes, as in [variants."{name}.{key}"].')
        if key in Bench.__annotations__ and key not in Variant.__annotations__:
            raise AutogptError(f"{where}: `{key}` is the same for every variant. Move it under [bench].")
    variant = _read_table(_with_lists(table, "without", "agent_hosts", "pass_env"), Variant, where)
    _check_seal(Bench(agent_hosts=variant.agent_hosts, pass_env=variant.pass_env), where)
    _check_commands(variant, ["agent"], where)
    return variant


def read_check(name: str, table: object, bench: Bench, where: str) -> Check:
    if not isinstance(table, dict):
        raise AutogptError(f"{where} is not a table. Give each check a line such as [checks.lint], and its keys below.")
    if not re.fullmatch(NAME, name):
        raise AutogptError(f"{where}: that cannot name a check. Use up to 60 letters, digits and . - _")
    for key in table:
        if key in Bench.__annotations__ and key not in Check.__annotations__:
            raise AutogptError(f"{where}: `{key}` is a key of [bench]. Move it under that line.")
    check = _read_table(_with_lists(table, "changed", "untouched", "paths", "when"), Check, where)
    if len(check.kinds) != 1:
        given = " and ".join(f"`{kind}`" for kind in check.kinds) or "none"
        raise AutogptError(f"{where}: a check needs exactly one of {', '.join(CONFIG_KINDS)}, and this has {given}.")
    for key, kinds in _CHECK_KEYS.items():
        if key in table and check.kind not in kinds:
            raise AutogptError(f"{where}: `{key}` has no meaning beside `{check.kind}`. Remove it.")
    _check_commands(check, ("run", "judge"), where)
    _check_globs([*check.changed, *check.untouched, *check.paths, *check.when], where)
    if placeholder := _UNKNOWN_PLACEHOLDER.search(check.run):
        raise AutogptError(f"{where}: `run` cannot use {placeholder[0]}. Write {{files}} for the changed files.")
    if check.forbid or check.is_of_commands:
        _check_pattern(getattr(check, check.kind), check.kind, where)
    if check.pattern:
        try:
            SyntaxPattern(check.pattern)
        except ValueError as error:
            raise AutogptError(f"{where}: `pattern` is not an ast-grep pattern or rule: {error}") from None
    if check.ask and not check.judge:
        if not bench.judge:
            raise AutogptError(f'{where}: `ask` needs an agent to answer it. Add a line such as judge = "claude".')
        check = replace(check, judge=bench.judge, judge_model=check.judge_model or bench.judge_model)
    return check


def _with_lists(table: dict[str, Any], *keys: str) -> dict[str, Any]:
    """Return the table with a lone string under any of these keys made into a list of one."""
    return table | {key: [table[key]] for key in keys if isinstance(table.get(key), str)}


def _check_commands(table: Bench | Check | Variant, keys: Collection[str], where: str) -> None:
    for key in keys:
        if "\xa0" in (getattr(table, key) or ""):
            raise AutogptError(f"{where}: `{key}` holds a no-break space, as pasted text can. Type it again.")


def _check_image(bench: Bench, where: str) -> None:
    if len(bench.image_keys) > 1:
        given = " and ".join(f"`{key}`" for key in bench.image_keys)
        raise AutogptError(f"{where}: {given} each name an image. Keep one of them.")


def _check_seal(bench: Bench, where: str) -> None:
    for key in ("test_hosts", "agent_hosts"):
        for host in getattr(bench, key):
            try:
                Address.parse(host)
            except ValueError:
                raise AutogptError(
                    f"{where}: `{key}` cannot hold {host!r}. Write a host as name, *.name or name:port, without http://."
                ) from None
    for name in bench.pass_env:
        if not re.fullmatch(r"[\w*?\[\]!.-]+", name, re.ASCII):
            raise AutogptError(
                f"{where}: `pass_env` cannot hold {name.partition('=')[0]!r} as it is written. "
                "Give one variable's name, or a glob such as SHOP_*, and export its value."
            )
    for key in ("sandbox_readable", "sandbox_writable"):
        if any(not path or "\0" in path for path in getattr(bench, key)):
            raise AutogptError(f"{where}: `{key}` has an entry that is no path. Remove it.")


def _check_globs(globs: list[str], where: str) -> None:
    try:
        pathspec.GitIgnoreSpec.from_lines(globs)
    except ValueError as error:
        raise AutogptError(f"{where}: {error}. Write globs as in a .gitignore file.") from None


def _check_pattern(pattern: str, key: str, where: str) -> None:
    if "\b" in pattern:
        raise AutogptError(f"{where}: in double quotes, \\b is a backspace. Put `{key}` in single quotes.")
    try:
        re.compile(pattern)
    except (re.error, OverflowError) as error:
        raise AutogptError(
            f"{where}: `{key}` is not a regular expression: {error}. Put a backslash before a plain ( [ or *."
        ) from None


def _as_table(value: object, where: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise AutogptError(f"{where} must be a table, not {value!r}.")
    return value


def _read_table(value: object, kind: type[T], where: str) -> T:
    table = _as_table(value, where)
    types = get_type_hints(kind, include_extras=True)
    _reject_unknown(table, types, where)
    for key, given in table.items():
        try:
            msgspec.convert(given, types[key])
        except msgspec.ValidationError as error:
            problem = str(error).replace(" | null", "").replace("float", "number")
            if choices := _choices_of(types[key]):
                problem = "Expected one of " + ", ".join(f'"{choice}"' for choice in choices)
            raise AutogptError(f"{where}: `{key}` cannot be {given!r}. {problem}.") from None
    try:
        return msgspec.convert(table, kind)
    except msgspec.ValidationError as error:
        raise AutogptError(f"{where}: {error}.") from None


def _choices_of(hint: object) -> list[str]:
    if get_origin(hint) is Literal:
        return list(get_args(hint))
    return [choice for part in get_args(hint) for choice in _choices_of(part)]


def _reject_unknown(table: Mapping[str, object], known: Collection[str], where: str) -> None:
    for key in table:
        if key not in known:
            [nearest] = difflib.get_close_matches(key.lower(), known, n=1, cutoff=0)
            raise AutogptError(f"{where}: unknown key `{key}`. The nearest valid one is `{nearest}`.")
