"""Reading and checking ``.autogpt/config.toml``."""

import difflib
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin

import msgspec
import pathspec
import tomli

from pytest_autogpt.core.checks import CONFIG_KINDS, NAME, Check
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.records import AgentFilesMode

FOLDER = ".autogpt"
DEFAULT_BUDGET = 25.0
LONGEST_NAME = 100

T = TypeVar("T")
Seconds = Annotated[float, msgspec.Meta(gt=0, le=1e9)]
Dollars = Annotated[float, msgspec.Meta(ge=0, le=1e9)]
Count = Annotated[int, msgspec.Meta(ge=1, le=10**9)]
Objective = Literal["tests", "accepted", "cost", "time"]
Text = Annotated[str, msgspec.Meta(min_length=1)]

_CHECK_KEYS = {
    "paths": ("run", "forbid", "ask"),
    "timeout": ("run", "ask"),
    "judge": ("ask",),
    "judge_model": ("ask",),
}
"""The further keys of a check, each with the kinds that take it."""


@dataclass(frozen=True, kw_only=True)
class Bench:
    """The ``[bench]`` table. docs/reference.md describes each key."""

    agent: Text = "claude"
    model: str = ""
    effort: str = ""
    agent_args: tuple[str, ...] = ()
    timeout: Seconds = 1800
    budget: Dollars | None = None
    trial_budget: Dollars = 0
    test_cmd: Text = "python -m pytest -q {tests}"
    setup_cmd: str = ""
    install_cmd: str = ""
    services_cmd: str = ""
    test_timeout: Seconds = 600
    env: Literal["auto", "current", "dated"] = "auto"
    regression: Literal["auto", "all", "none"] = "auto"
    regression_seconds: Seconds = 10
    hide_tests: bool = False
    prompts: Literal["message", "full"] = "message"
    sources: Annotated[tuple[str, ...], msgspec.Meta(min_length=1)] = ("history",)
    test_globs: tuple[str, ...] = ()
    source_globs: tuple[str, ...] = ()
    sandbox: bool = False
    sandbox_writable: tuple[str, ...] = ()
    objective: Objective = "tests"
    margin: Annotated[float, msgspec.Meta(ge=0, le=1)] = 0.1
    judge: str = ""
    judge_model: str = ""

    @property
    def invites_tests(self) -> bool:
        """Whether the agent is told that it may write tests of its own."""
        return self.hide_tests and self.prompts == "full"


@dataclass(frozen=True, kw_only=True)
class Variant:
    """A ``[variants.NAME]`` table, or the same choices from a command line. None means not given."""

    agent: Text | None = None
    model: str | None = None
    effort: str | None = None
    agent_args: tuple[str, ...] | None = None
    agent_files: AgentFilesMode | None = None
    without: tuple[str, ...] = ()
    overlay: Text | None = None


@dataclass(frozen=True, kw_only=True)
class Price:
    """A model's prices in dollars per million tokens, for agents that report tokens and no cost."""

    input: Dollars
    output: Dollars
    cached_input: Dollars | None = None

    def of(self, input_tokens: int, cached_tokens: int, output_tokens: int) -> float:
        """Return the cost in dollars. `input_tokens` includes `cached_tokens`."""
        cached_price = self.input if self.cached_input is None else self.cached_input
        fresh = input_tokens - cached_tokens
        return (fresh * self.input + cached_tokens * cached_price + output_tokens * self.output) / 1e6


@dataclass(frozen=True, kw_only=True)
class Evolve:
    """The ``[evolve]`` table."""

    learner: str = ""
    learner_model: str = ""
    budget: Dollars | None = None
    limit: Annotated[int, msgspec.Meta(ge=0)] = 160
    train: Count = 20
    candidates: Count = 5
    screen: Count = 12
    repeats: Count = 2
    retest_after: Count = 10
    baseline_days: Annotated[int, msgspec.Meta(ge=0)] = 14


@dataclass(frozen=True, kw_only=True)
class Builtin:
    """The ``[builtin]`` table."""

    base_url: str = ""
    api_key_env: Text = "OPENAI_API_KEY"
    retries: Annotated[int, msgspec.Meta(ge=0, le=100)] = 4
    max_steps: Count = 80
    max_tokens: Count = 2_000_000
    max_depth: Count = 2
    context_tokens: Annotated[int, msgspec.Meta(ge=1000)] = 24_000
    reply_tokens: Count = 8000
    workers: Count = 3


@dataclass(frozen=True, kw_only=True)
class Config:
    """The whole config file, with one field for each table."""

    bench: Bench = Bench()
    evolve: Evolve = Evolve()
    builtin: Builtin = Builtin()
    prices: dict[str, Price] = field(default_factory=dict)
    checks: dict[str, Check] = field(default_factory=dict)
    variants: dict[str, Variant] = field(default_factory=dict)


def config_path(root: Path) -> Path:
    return root / FOLDER / "config.toml"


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
    try:
        data = tomli.loads(read_config_text(path))
    except tomli.TOMLDecodeError as error:
        hint = " Put a pattern in single quotes, where a backslash is plain text." if "\\" in str(error) else ""
        raise AutogptError(f"{path} is not valid TOML: {error}. Correct that line.{hint}") from None
    if stray := [key for key in data if key in Bench.__annotations__]:
        raise AutogptError(f"{path}: `{stray[0]}` is outside any table. Put it under a [bench] line.")
    _reject_unknown(data, Config.__annotations__, str(path))
    prices = _as_table(data.get("prices", {}), f"{path} [prices]")
    checks = _as_table(data.get("checks", {}), f"{path} [checks]")
    variants = _as_table(data.get("variants", {}), f"{path} [variants]")
    given = _as_table(data.get("bench", {}), f"{path} [bench]")
    one_source = {"sources": [given["sources"]]} if isinstance(given.get("sources"), str) else {}
    bench = _read_table(given | one_source, Bench, f"{path} [bench]")
    config = Config(
        bench=bench,
        evolve=_read_table(data.get("evolve", {}), Evolve, f"{path} [evolve]"),
        builtin=_read_table(data.get("builtin", {}), Builtin, f"{path} [builtin]"),
        prices={model: _read_table(row, Price, f'{path} [prices."{model}"]') for model, row in prices.items()},
        checks={name: _read_check(name, row, bench, f"{path} [checks.{name}]") for name, row in checks.items()},
        variants={name: _read_variant(name, row, f"{path} [variants.{name}]") for name, row in variants.items()},
    )
    _check_commands(bench, ("agent", "test_cmd", "setup_cmd", "judge"), f"{path} [bench]")
    _check_globs([*bench.test_globs, *bench.source_globs], f"{path} [bench]")
    return config


def check_variant_name(name: str, where: str = "") -> None:
    if not re.fullmatch(r"\w[\w.+-]*", name) or len(name) > LONGEST_NAME:
        raise AutogptError(
            f"{where}{name!r} cannot name a variant. Use up to {LONGEST_NAME} letters, digits and . + - _, "
            "starting with a letter or digit."
        )


def _read_variant(name: str, value: object, where: str) -> Variant:
    if not isinstance(value, dict):
        raise AutogptError(f"{where} is not a table. Give each variant a line such as [variants.small], keys below.")
    check_variant_name(name, f"{where}: ")
    if inner := [key for key, each in value.items() if isinstance(each, dict)]:
        raise AutogptError(f'{where}: a name with a dot needs quotes, as in [variants."{name}.{inner[0]}"].')
    if misplaced := [key for key in value if key in Bench.__annotations__ and key not in Variant.__annotations__]:
        raise AutogptError(f"{where}: `{misplaced[0]}` is the same for every variant. Move it under [bench].")
    one_name = {"without": [value["without"]]} if isinstance(value.get("without"), str) else {}
    variant = _read_table(value | one_name, Variant, where)
    _check_commands(variant, ["agent"], where)
    return variant


def _read_check(name: str, value: object, bench: Bench, where: str) -> Check:
    if not isinstance(value, dict):
        raise AutogptError(f"{where} is not a table. Give each check a line such as [checks.lint], and its keys below.")
    if not re.fullmatch(NAME, name):
        raise AutogptError(f"{where}: that cannot name a check. Use up to 60 letters, digits and . - _")
    if misplaced := [key for key in value if key in Bench.__annotations__ and key not in Check.__annotations__]:
        raise AutogptError(f"{where}: `{misplaced[0]}` is a key of [bench]. Move it under that line.")
    one_glob = {key: [value[key]] for key in ("changed", "paths") if isinstance(value.get(key), str)}
    check = _read_table(value | one_glob, Check, where)
    if len(check.kinds) != 1:
        has = " and ".join(f"`{kind}`" for kind in check.kinds) or "none"
        raise AutogptError(f"{where}: a check needs exactly one of {', '.join(CONFIG_KINDS)}, and this has {has}.")
    for key, kinds in _CHECK_KEYS.items():
        if key in value and check.kind not in kinds:
            raise AutogptError(f"{where}: `{key}` has no meaning beside `{check.kind}`. Remove it.")
    _check_commands(check, ("run", "judge"), where)
    _check_globs([*check.changed, *check.paths], where)
    if stray := re.search(r"(?<!\$)\{(?!files\})(file\w*|paths?|tests)\}", check.run):
        raise AutogptError(f"{where}: `run` cannot use {stray[0]}. Write {{files}} for the changed files.")
    if check.forbid or check.is_of_commands:
        _check_pattern(getattr(check, check.kind), check.kind, where)
    if check.ask and not check.judge:
        check = replace(check, judge=bench.judge, judge_model=check.judge_model or bench.judge_model)
    if check.ask and not check.judge:
        raise AutogptError(f'{where}: `ask` needs an agent to answer it. Add a line such as judge = "claude".')
    return check


def _check_commands(table: Bench | Check | Variant, keys: Collection[str], where: str) -> None:
    for key in keys:
        if "\xa0" in (getattr(table, key) or ""):
            raise AutogptError(f"{where}: `{key}` holds a no-break space, as pasted text can. Type it again.")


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
    types = {entry.name: entry.type for entry in fields(kind)}  # type: ignore[arg-type]
    _reject_unknown(table, types, where)
    for key, given in table.items():
        try:
            msgspec.convert(given, types[key])
        except msgspec.ValidationError as error:
            problem = str(error).replace(" | null", "").replace("float", "number")
            for choices in (each for each in (types[key], *get_args(types[key])) if get_origin(each) is Literal):
                problem = "Expected one of " + ", ".join(f'"{choice}"' for choice in get_args(choices))
            raise AutogptError(f"{where}: `{key}` cannot be {given!r}. {problem}.") from None
    try:
        return msgspec.convert(table, kind)
    except msgspec.ValidationError as error:
        raise AutogptError(f"{where}: {error}.") from None


def _reject_unknown(table: Mapping[str, object], known: Collection[str], where: str) -> None:
    for key in table:
        if key not in known:
            [nearest] = difflib.get_close_matches(key.lower(), known, n=1, cutoff=0)
            raise AutogptError(f"{where}: unknown key `{key}`. The nearest valid one is `{nearest}`.")
