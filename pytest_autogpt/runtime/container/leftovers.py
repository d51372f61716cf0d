"""Marking what we make in an engine, and removing it. Nothing without our label is ever touched."""

import contextlib
import fcntl
import os
import secrets
import socket
from functools import cache
from pathlib import Path

from pytest_autogpt.core.workspace import workspaces_root
from pytest_autogpt.runtime.container.engine import LABEL, Engine, EngineError

USER = f"{LABEL}.user"
"""The label that says whose a container or an image is. Several users may share one Docker."""
KIND = f"{LABEL}.kind"
"""The label of an image: `built` from the project's recipe, or `prepared` for trials."""
_OWNER = f"{LABEL}.owner"


def this_user() -> str:
    return f"{os.getuid()}@{socket.gethostname()}"


def new_container() -> tuple[str, list[str]]:
    """Return a name, and the options that give it to a container of this process."""
    name = f"autogpt-{secrets.token_hex(8)}"
    owner = _owner_file(os.getpid(), workspaces_root())
    return name, [f"--name={name}", f"--label={USER}={this_user()}", f"--label={_OWNER}={owner}"]


@cache
def _owner_file(pid: int, folder: Path) -> Path:
    """Return a file that is locked for as long as this process lives."""
    path = folder / f"containers.{secrets.token_hex(8)}.owner"
    fcntl.flock(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600), fcntl.LOCK_EX)
    return path


def _is_alive(owner: Path) -> bool:
    try:
        with owner.open() as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        return False
    owner.unlink(missing_ok=True)
    return False


def remove_containers(engine: Engine) -> int:
    """Remove the containers whose process is gone, and return how many there were."""
    removed = 0
    for name in engine.run("ps", "--all", "--quiet", f"--filter=label={USER}={this_user()}").split():
        # It may have ended by itself since.
        with contextlib.suppress(EngineError):
            owner = engine.run("container", "inspect", f'--format={{{{index .Config.Labels "{_OWNER}"}}}}', name)
            # A container of the user's own gets the labels of its image, but has no owner.
            if owner.startswith("/") and not _is_alive(Path(owner)):
                engine.run("rm", "--force", "--volumes", name)
                removed += 1
    return removed


def remove_images(engine: Engine, kind: str) -> int:
    """Remove our images of one kind, but for those that a container uses. Return how many were removed."""
    filters = [f"--filter=label={USER}={this_user()}", f"--filter=label={KIND}={kind}"]
    removed = 0
    for tag in set(engine.run("images", "--format={{.Repository}}:{{.Tag}}", *filters).split()):
        # An image that the user has built on ours has our labels too.
        if tag.startswith(f"localhost/{LABEL}-{kind}:"):
            with contextlib.suppress(EngineError):
                engine.run("rmi", tag)
                removed += 1
    return removed


def tag_for(kind: str, key: str) -> str:
    return f"localhost/{LABEL}-{kind}:{key}"
