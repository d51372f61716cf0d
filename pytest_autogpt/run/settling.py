"""Getting the runtime ready where the repository is."""

import contextlib
from collections.abc import Callable
from pathlib import Path

from pytest_autogpt.core.config import Config
from pytest_autogpt.core.git import Git
from pytest_autogpt.runtime.protocol import Repository
from pytest_autogpt.runtime.registry import open_runtime
from pytest_autogpt.tasks.history.files import other_checkouts


def repository_of(git: Git) -> Repository:
    return Repository(root=git.path, checkouts=tuple(map(Path, other_checkouts(git))))


def settled(git: Git, config: Config, on_progress: Callable[[str], None]) -> Config:
    """Check the runtime, have it make what it needs, and return the config with which it can be opened."""
    with contextlib.closing(open_runtime(repository_of(git), config)) as runtime:
        runtime.check()
        return runtime.settle(on_progress)
