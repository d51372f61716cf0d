"""What a step has from GitHub's runner, and hands back to it. action.yml gives the inputs as ``INPUT_`` variables."""

import hashlib
import json
import os
import re
from pathlib import Path
from typing import Any

import click

from pytest_autogpt.core.text import one_line, printable

_RUNNERS_OWN = re.compile(r"ACTIONS_.*|GITHUB_(ENV|PATH|OUTPUT|STATE|STEP_SUMMARY)")
"""The runner's tokens, and the files through which a step changes what later steps do."""


def given(name: str) -> str:
    return os.environ.get(f"INPUT_{name.upper()}", "").strip()


def pull_request() -> Any:
    event = json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes())
    return event.get("pull_request")


def file_of(variable: str) -> Path:
    return Path(os.environ[variable])


def append(file: Path, text: str) -> None:
    with file.open("a", encoding="utf-8") as opened:
        opened.write(text)


def set_outputs(file: Path, **values: object) -> None:
    for name, value in values.items():
        append(file, f"{name}={str(value).lower() if isinstance(value, bool) else value}\n")


def annotate(level: str, message: str) -> None:
    text = printable(one_line(message, 1000)).replace("%", "%25")
    click.echo(f"::{level}::{text}")


def digest_of(token: str) -> str:
    return hashlib.sha256(os.fsencode(token)).hexdigest()


def drop_tokens(digests: list[str]) -> None:
    """Unset the runner's own variables, and any into which the workflow has put a token with one of these digests."""
    for name, value in list(os.environ.items()):
        words = re.findall(r"[\w.-]+", value)
        if _RUNNERS_OWN.fullmatch(name) or any(digest_of(word) in digests for word in words):
            del os.environ[name]
