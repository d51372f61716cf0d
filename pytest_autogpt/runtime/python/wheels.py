"""Installing packages that are no part of the project, without running any of their code outside the seal."""

import shutil
import sys
from collections.abc import Sequence

from filelock import FileLock

from pytest_autogpt.core.files import write_whole
from pytest_autogpt.core.keys import digest
from pytest_autogpt.core.serialization import from_json, to_json
from pytest_autogpt.core.workspace import cache_root
from pytest_autogpt.runtime.interpreter import Interpreter, probe
from pytest_autogpt.runtime.python.uv import Uv


def with_wheels(requirements: Sequence[str], uv: Uv) -> Interpreter:
    """Return an environment of our own Python with these packages. It is made once, so their versions stay."""
    folder = cache_root() / "tools" / digest(["wheels", requirements, sys.version])
    ready = folder / "interpreter.json"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if not ready.exists():
            shutil.rmtree(folder, ignore_errors=True)
            uv.run("venv", "--no-project", f"--python={sys.executable}", folder)
            # Afterwards its Python would run the packages' .pth files as it starts.
            interpreter = probe(folder / "bin/python")
            uv.run("pip", "install", "--only-binary=:all:", f"--python={folder}/bin/python", "--", *requirements)
            write_whole(ready, to_json(interpreter).encode())
    return from_json(ready.read_text(), Interpreter)
