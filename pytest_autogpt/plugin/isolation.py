"""Keeping the project's own pytest set-up out of a benchmark run.

Its conftests, addopts and ini keys are meant for its tests, and apply when a snapshot runs those. Here, a
coverage threshold, a timeout or an ``-x`` would only spoil a paid run.
"""

import contextlib
from pathlib import Path

import pytest

from pytest_autogpt.core.config import FOLDER
from pytest_autogpt.core.options import PREFIX

_HARMLESS_KEYS = ("junit_", "cache_dir", "console_output_style")


def start_folder(config: pytest.Config) -> Path:
    repo = config.known_args_namespace.autogpt_repo or ""
    return (config.invocation_params.dir / repo).resolve()


def find_checkout(config: pytest.Config) -> Path | None:
    """Return the checkout's root without asking git, whose faults the controller reports later."""
    start = start_folder(config)
    for folder in (start, *start.parents):
        if (folder / ".git").exists():
            return folder
    return None


def set_project_aside(config: pytest.Config, args: list[str]) -> None:
    options = config.known_args_namespace
    _drop_addopts(config.getini("addopts"), args)
    overridden = {override.partition("=")[0] for override in options.override_ini or ()}
    _drop_ini_keys(config, keep=overridden)
    options.cov_source = []

    # pytest loads the conftests at and above these paths, and by default those in tests/ too.
    options.file_or_dir = [__file__]
    options.confcutdir = str(Path(__file__).parent)
    root = find_checkout(config)
    if not root:
        return
    folder = root / FOLDER
    with contextlib.suppress(OSError):
        folder.mkdir(exist_ok=True)
        conftest = root / "conftest.py"
        has_hooks = conftest.is_file() and b"autogpt_" in conftest.read_bytes()
        options.file_or_dir = [str(folder)]
        options.confcutdir = str(root if has_hooks else folder)


def _drop_addopts(addopts: list[str], args: list[str]) -> None:
    """Take the project's addopts off the front of `args`, except for this plugin's options and their values."""
    if args[: len(addopts)] != addopts:
        return
    kept = []
    may_be_value = False
    for word in addopts:
        is_ours = word.startswith(PREFIX)
        if is_ours or (may_be_value and not word.startswith("-")):
            kept.append(word)
        may_be_value = is_ours and "=" not in word
    args[: len(addopts)] = kept


def _drop_ini_keys(config: pytest.Config, keep: set[str]) -> None:
    # pytest has no public way to set an ini file aside. The attribute was renamed in pytest 9.0.2.
    values = vars(config).get("_inicfg", vars(config).get("inicfg", {}))
    for key in list(values):
        if key not in keep and not key.startswith(_HARMLESS_KEYS):
            del values[key]
    vars(config).get("_inicache", {}).clear()
