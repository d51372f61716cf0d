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
    return (config.invocation_params.dir / (config.known_args_namespace.autogpt_repo or "")).resolve()


def find_checkout(config: pytest.Config) -> Path | None:
    """Return the checkout's root without asking git, whose faults the controller reports later."""
    start = start_folder(config)
    return next((folder for folder in (start, *start.parents) if (folder / ".git").exists()), None)


def set_project_aside(config: pytest.Config, args: list[str]) -> None:
    options = config.known_args_namespace
    _drop_addopts(config.getini("addopts"), args)
    _drop_ini_keys(config, keep={override.partition("=")[0] for override in options.override_ini or ()})
    options.cov_source = []

    # pytest loads the conftests at and above these paths, and by default those in tests/ too.
    options.file_or_dir, options.confcutdir = [__file__], str(Path(__file__).parent)
    if root := find_checkout(config):
        with contextlib.suppress(OSError):
            (root / FOLDER).mkdir(exist_ok=True)
            own = root / "conftest.py"
            has_hooks = own.is_file() and b"autogpt_" in own.read_bytes()
            options.file_or_dir, options.confcutdir = [str(root / FOLDER)], str(root if has_hooks else root / FOLDER)


def _drop_addopts(addopts: list[str], args: list[str]) -> None:
    if args[: len(addopts)] == addopts:
        args[: len(addopts)] = [
            word
            for previous, word in zip(["", *addopts], addopts, strict=False)
            if word.startswith(PREFIX) or (previous.startswith(PREFIX) and "=" not in previous and word[:1] != "-")
        ]


def _drop_ini_keys(config: pytest.Config, keep: set[str]) -> None:
    # pytest has no public way to set an ini file aside. The attribute was renamed in pytest 9.0.2.
    values = vars(config).get("_inicfg", vars(config).get("inicfg", {}))
    for key in list(values):
        if key not in keep and not key.startswith(_HARMLESS_KEYS):
            del values[key]
    vars(config).get("_inicache", {}).clear()
