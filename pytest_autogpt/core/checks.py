"""A check as the config declares it, and its result on one patch."""

import itertools
import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated, Any, Literal, get_args

import msgspec

from pytest_autogpt.core.keys import digest
from pytest_autogpt.core.tags import Tag, settings_of, tagged

ConfigKind = Literal[
    "run", "changed", "untouched", "forbid", "pattern", "own_tests", "ask", "require_command", "forbid_command"
]
Kind = Literal[ConfigKind, "hook"]
State = Literal["passed", "failed", "no_patch", "idle", "excused", "broken", "waiting"]
"""`idle`: the patch has nothing for it to look at. `excused`: the real fix fails the check too, or the agent could not
have passed it. `broken`: the check gave no answer. `waiting`: the judge is unasked."""

CONFIG_KINDS: tuple[Kind, ...] = get_args(ConfigKind)
UNCHECKED = "unchecked"
"""The flag of a patch on which a check gave no answer, although the real fix passed it."""
NAME = r"\w[\w.-]{0,59}"


@tagged
@dataclass(frozen=True, kw_only=True)
class Check:
    """A ``[checks.NAME]`` table. docs/checks.md describes each key."""

    run: Annotated[str, Tag.VERDICT] = ""
    changed: Annotated[tuple[str, ...], Tag.VERDICT] = ()
    untouched: Annotated[tuple[str, ...], Tag.VERDICT] = ()
    forbid: Annotated[str, Tag.VERDICT] = ""
    pattern: Annotated[str | dict[str, Any], Tag.VERDICT] = ""
    own_tests: Annotated[bool, Tag.VERDICT] = False
    ask: Annotated[str, Tag.VERDICT] = ""
    require_command: Annotated[str, Tag.VERDICT] = ""
    forbid_command: Annotated[str, Tag.VERDICT] = ""
    paths: Annotated[tuple[str, ...], Tag.VERDICT] = ()
    when: Annotated[tuple[str, ...], Tag.VERDICT] = ()
    rule: Annotated[str, Tag.NO_KEY] = ""
    says: Annotated[str, Tag.NO_KEY] = ""
    timeout: Annotated[Annotated[float, msgspec.Meta(gt=0, le=1e9)] | None, Tag.NO_KEY] = None
    # A judge's path may differ between clones, so it counts by its fingerprint, in `CheckResult.version`.
    judge: Annotated[str, Tag.NO_KEY] = ""
    judge_model: Annotated[str, Tag.VERDICT] = ""

    @property
    def kinds(self) -> list[Kind]:
        """The kinds whose keys are set. A valid check has one."""
        return [kind for kind in CONFIG_KINDS if getattr(self, kind)]

    @property
    def kind(self) -> Kind:
        """Its kind. A check that a hook added has no key set."""
        return next(iter(self.kinds), "hook")

    @property
    def is_of_commands(self) -> bool:
        """Whether it looks at the commands that the agent ran, and not at its patch."""
        return bool(self.require_command or self.forbid_command)

    @property
    def key(self) -> str:
        """A key for what it asks of a patch. An empty value belongs to another kind, and is left out."""
        settings = settings_of(self, Tag.VERDICT)
        return digest({key: value for key, value in settings.items() if value})


def has_rule(text: str, says: str) -> bool:
    """Return whether some text has a rule's words in their order, whatever its layout and markup."""
    words = _words_of(says)
    return bool(words.strip()) and words in _words_of(text)


@lru_cache(maxsize=64)
def _words_of(text: str) -> str:
    return " ".join(["", *re.findall(r"[^\W_]+", text.casefold()), ""])


def free_name(wanted: str, taken: Collection[str]) -> str:
    """Return a valid name for a check that is like `wanted`, and none of `taken`."""
    stem = re.sub(r"[^\w-]+", "-", wanted, flags=re.ASCII).strip("-")[:50] or "check"
    names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    return next(name for name in names if name not in taken)


@dataclass(frozen=True, kw_only=True)
class CheckResult:
    """What one check said of one patch."""

    kind: Kind
    state: State
    rule: str = ""
    """The `key` of the check that gave it."""
    version: str = ""
    """A key for what decides besides the config: a hook's code, or the judge and the files that it is shown."""
    inputs: str = ""
    """A key for the task and the settings that it ran with."""
    findings: tuple[str, ...] = ()
    """The first of the new findings."""
    finding_count: int = 0
    detail: str = ""
    """Why it does not count."""
    flags: tuple[str, ...] = ()

    @property
    def counts(self) -> bool:
        return self.state in ("passed", "failed")
