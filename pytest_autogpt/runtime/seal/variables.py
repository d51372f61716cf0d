"""The user's variables that a sealed command gets."""

import fnmatch
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

from pytest_autogpt.core.hosts import without_logins
from pytest_autogpt.runtime.indexes import INDEX_VARIABLES
from pytest_autogpt.runtime.toolchains import MANAGERS, PLACES

HARMLESS = (
    *("PATH", "LANG", "LANGUAGE", "LC_*", "TZ", "TERM", "COLORTERM", "COLUMNS", "LINES", "NO_COLOR", "FORCE_COLOR"),
    *("USER", "LOGNAME", "SHELL", "CI", "SOURCE_DATE_EPOCH", "MACOSX_DEPLOYMENT_TARGET"),
    *("CC", "CXX", "CFLAGS", "CXXFLAGS", "CPPFLAGS", "LDFLAGS", "CGO_ENABLED", "GOFLAGS", "GOTOOLCHAIN"),
    *("RUSTFLAGS", "RUSTUP_TOOLCHAIN", "PYENV_VERSION", "NODE_ENV", "DJANGO_SETTINGS_MODULE"),
    *(
        "PYTHONDONTWRITEBYTECODE",
        "PYTHONHASHSEED",
        "PYTHONIOENCODING",
        "PYTHONUNBUFFERED",
        "PYTHONUTF8",
        "PYTHONWARNINGS",
    ),
    *MANAGERS,
    *PLACES,
    *INDEX_VARIABLES,
)
OF_THE_USERS_PLACE = ("HOME", "PWD", "SHLVL", "XDG_*", "*_PROXY", "*_proxy")
"""Those that the seal gives other values, or that mean nothing in it."""


def matches(name: str, globs: Iterable[str]) -> bool:
    return bool(_any_of(tuple(globs)).match(name))


@lru_cache(maxsize=64)
def _any_of(globs: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile("|".join(map(fnmatch.translate, globs)) or "(?!)")


def passing(variables: Mapping[str, str], inherited: Mapping[str, str], asked_for: Sequence[str]) -> dict[str, str]:
    """Return the variables that were set for this command, and of the user's those that are harmless or `asked_for`.

    `inherited` are the user's as they were when `variables` were made from them.
    """
    passed = {}
    for name, value in variables.items():
        is_the_users = value in (inherited.get(name), os.environ.get(name))
        if matches(name, asked_for):
            passed[name] = value
        elif name in INDEX_VARIABLES:
            passed[name] = without_logins(value)
        elif not is_the_users or matches(name, HARMLESS):
            passed[name] = value
    return passed
