"""Reading the user's own settings for an agent, and writing those of a trial."""

import os
from pathlib import Path
from typing import Any, Literal

import json5

from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.trees import File


def opencode_folder(kind: Literal["CONFIG", "DATA", "CACHE"]) -> Path:
    usual = {"CONFIG": ".config", "DATA": ".local/share", "CACHE": ".cache"}[kind]
    return Path(os.environ.get(f"XDG_{kind}_HOME") or Path.home() / usual, "opencode")


def user_settings(path: Path) -> dict[str, Any]:
    """Return a file of JSON that may have comments, or no settings if it is absent."""
    try:
        return dict(json5.loads(path.read_text("utf-8-sig").strip() or "{}"))
    except FileNotFoundError:
        return {}
    except (ValueError, TypeError, OSError) as error:
        raise AutogptError(
            f"{path} may hold your login or provider, but cannot be read: {error}. Correct it."
        ) from None


def project_settings(file: File | None) -> dict[str, Any]:
    """Return the settings in a project's file. One that is broken sets nothing."""
    if not file:
        return {}
    try:
        return dict(json5.loads(file.data.decode("utf-8-sig")))
    except (ValueError, TypeError):
        return {}


def write_private(path: Path, text: str) -> None:
    """Write a file that may hold a key."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(mode=0o600)
    path.write_text(text, "utf-8")
