"""Installing packages that are no part of the project, without running any of their code outside the seal."""

import shutil
from collections.abc import Sequence

from filelock import FileLock

from pytest_autogpt.core.files import write_whole
from pytest_autogpt.core.keys import digest
from pytest_autogpt.core.serialization import from_json, to_json
from pytest_autogpt.runtime.interpreter import Interpreter
from pytest_autogpt.runtime.python.uv import Uv


def with_wheels(requirements: Sequence[str], uv: Uv) -> Interpreter:
    """Return an environment with these packages. It is made once, so their versions stay."""
    python = uv.runtime.tools_python()
    folder = uv.runtime.cache() / "tools" / digest(["wheels", requirements, python.binary, python.version])
    ready = folder / "interpreter.json"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if not ready.exists():
            shutil.rmtree(folder, ignore_errors=True)
            uv.run("venv", "--no-project", f"--python={python.binary}", folder)
            # Afterwards its Python would run the packages' .pth files as it starts.
            interpreter = uv.runtime.probe(folder / "bin/python")
            uv.run("pip", "install", "--only-binary=:all:", f"--python={folder}/bin/python", "--", *requirements)
            write_whole(ready, to_json(interpreter).encode())
    return from_json(ready.read_text(), Interpreter)
