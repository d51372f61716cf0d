"""Pointing to an image that the project has, when its tests do not run without one."""

import json
from collections.abc import Iterable
from pathlib import Path

from pytest_autogpt.core.config import Bench
from pytest_autogpt.core.records import Verification

LOST_TO_THE_MACHINE = ("environment", "fix_fails")

_RECIPES = {
    "devcontainer": (".devcontainer/devcontainer.json", ".devcontainer.json", ".devcontainer/*/devcontainer.json"),
    "dockerfile": (
        *("Dockerfile.test", "Dockerfile.ci", "Dockerfile.dev", "Dockerfile", "Containerfile"),
        *("docker/Dockerfile*", ".docker/Dockerfile*", "ci/Dockerfile*", "Dockerfile.*", "*.Dockerfile"),
    ),
}
"""Where projects keep them, by the key that takes each. The likeliest to have the tests' tools come first."""


def unused_image(root: Path, bench: Bench) -> str:
    """Return the config's line for an image that the project has, unless one is named already."""
    if bench.image_keys:
        return ""
    for key, globs in _RECIPES.items():
        for glob in globs:
            for file in sorted(root.glob(glob)):
                if file.is_file() and not file.name.endswith("ignore"):
                    return f"{key} = {json.dumps(str(file.relative_to(root)), ensure_ascii=False)}"
    return ""


def offer_image(root: Path, bench: Bench, verifications: Iterable[Verification]) -> list[str]:
    """Return the advice, if a task was lost to what this machine lacks."""
    is_lost = any(verification.reason in LOST_TO_THE_MACHINE for verification in verifications)
    line = unused_image(root, bench)
    if not (is_lost and line):
        return []
    return [f"The project has an image of its own. If its tests need that, add `{line}` under [bench]."]
