"""Getting the image that the config names: from the engine, from a registry, or by building it once."""

import contextlib
import hashlib
import os
import posixpath
import re
import shutil
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from filelock import FileLock

from pytest_autogpt.core.config import FOLDER, Bench
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.git import Git, GitError
from pytest_autogpt.core.heartbeat import QUIET_S
from pytest_autogpt.core.keys import digest
from pytest_autogpt.core.text import one_line, printable
from pytest_autogpt.core.trees import is_code
from pytest_autogpt.core.workspace import Workspace, cache_root
from pytest_autogpt.runtime.container import leftovers
from pytest_autogpt.runtime.container.devcontainer import METADATA, DevContainer, variables_and_user_in
from pytest_autogpt.runtime.container.engine import Engine
from pytest_autogpt.runtime.installs import is_manifest
from pytest_autogpt.runtime.logs import without_colour

IMAGE_NAME = r"[A-Za-z0-9][A-Za-z0-9_.:/@-]*"

_STEP = re.compile(r"(\[\d+/\d+\] )?(STEP|Step) \d+/\d+|#\d+ \[[^\]]*\d+/\d+\]")
_LAST_LINES = 12

_BUILD_FILES = ("setup.py", "setup.cfg", "build.gradle", "build.gradle.kts", ".dockerignore", ".containerignore")


@dataclass(frozen=True, kw_only=True)
class Source:
    """The user's image, as it was built."""

    name: str
    id: str
    variables: dict[str, str]
    user: str
    folder: str
    """Its working folder."""
    metadata: str

    @classmethod
    def of(cls, name: str, inspected: Mapping[str, Any]) -> "Source":
        config = inspected.get("Config") or {}
        return cls(
            name=name,
            id="sha256:" + inspected["Id"].removeprefix("sha256:"),
            variables=dict(line.split("=", 1) for line in config.get("Env") or () if "=" in line),
            user=config.get("User") or "",
            folder=config.get("WorkingDir") or "/",
            metadata=(config.get("Labels") or {}).get(METADATA, ""),
        )


class Sources:
    def __init__(self, engine: Engine, root: Path, on_progress: Callable[[str], None]) -> None:
        self._engine = engine
        self._root = root
        self._on_progress = on_progress

    def named_by(self, bench: Bench) -> Source:
        if bench.dockerfile:
            return self._from_dockerfile(self._path_in_project(bench.dockerfile), ".", [])
        if bench.devcontainer:
            return self._from_dev_container(DevContainer(self._root, dev_container_file(self._root, bench)))
        source = self._pulled(bench.image)
        variables, user = variables_and_user_in(source.metadata)
        return replace(source, variables=source.variables | variables, user=user or source.user)

    def _pulled(self, name: str) -> Source:
        if not re.fullmatch(IMAGE_NAME, name):
            raise AutogptError(f"{name!r} cannot name an image. Write a name such as ghcr.io/acme/ci:3.")
        if not self._engine.inspect(name):
            remedy = "Check its name, and that you are logged in to its registry."
            self._show(f"Pulling the image {name}", ["pull", name], remedy)
        return self._inspected(name)

    def _from_dockerfile(self, path: str, context: str, options: Sequence[str]) -> Source:
        try:
            recipe = (self._root / path).read_bytes()
        except OSError as error:
            raise AutogptError(f"Cannot read {path}: {error.strerror}. Correct its name in the config.") from None
        return self._built(path, recipe, context, options, file=path)

    def _from_dev_container(self, container: DevContainer) -> Source:
        if container.dockerfile:
            options = [f"--build-arg={name}={value}" for name, value in container.build_arguments.items()]
            if container.settings.build.target:
                options.append(f"--target={container.settings.build.target}")
            dockerfile = self._path_in_project(container.dockerfile)
            base = self._from_dockerfile(dockerfile, self._path_in_project(container.context), options)
        else:
            base = self._pulled(container.image)
        # Not every engine can start a build from an id, which is there only so that a new base builds anew.
        steps = [f"# {base.id}", f"FROM {base.name}", *container.steps(base.variables, base.user, base.metadata)]
        return self._built(container.path, "\n".join([*steps, ""]).encode(), ".", [])

    def _built(self, title: str, recipe: bytes, context: str, options: Sequence[str], file: str = "") -> Source:
        """Build an image, unless it has been built from the same. `file` is the recipe's path in the project."""
        key = digest([str(self._root), recipe, context, options, self._inputs_of(recipe)])
        tag = leftovers.tag_for("built", key)
        with FileLock(images_folder() / f"{key}.lock"):
            if not self._engine.inspect(tag):
                with Workspace.create() as workspace:
                    self._copy_project(workspace.code)
                    dockerfile = workspace.code / file if file else workspace.root / "Dockerfile"
                    dockerfile.parent.mkdir(parents=True, exist_ok=True)
                    dockerfile.unlink(missing_ok=True)
                    dockerfile.write_bytes(recipe)
                    if not file:
                        # A dev container has all of the project.
                        for name in (".dockerignore", ".containerignore"):
                            (workspace.code / name).unlink(missing_ok=True)
                    labels = [f"--label={leftovers.USER}={leftovers.this_user()}", f"--label={leftovers.KIND}=built"]
                    build = ["build", "--force-rm", f"--tag={tag}", f"--file={dockerfile}", *labels, *options]
                    remedy = (
                        f"Correct {title}. The build has the files that git does not ignore, and none of your "
                        "variables or logins. If it needs more, build the image yourself and name it in `image`."
                    )
                    self._show(f"Building the image of {title}", [*build, str(workspace.code / context)], remedy)
        return self._inspected(tag)

    def _inputs_of(self, recipe: bytes) -> dict[str, str]:
        """Return a digest of each file whose change calls for a new build. Source and prose are taken out again."""
        words = set(re.findall(r"[\w.-]+", os.fsdecode(recipe)))
        inputs = {}
        for path in self._files:
            name = posixpath.basename(path)
            is_named = name in words and (name.endswith(".sh") or not (is_code(name) or name.endswith((".md", ".rst"))))
            is_input = is_named or is_manifest(path) or name in _BUILD_FILES or path.startswith(".devcontainer/")
            if is_input and (self._root / path).is_file():
                with (self._root / path).open("rb") as file:
                    inputs[path] = hashlib.file_digest(file, "sha256").hexdigest()
        return inputs

    @cached_property
    def _files(self) -> list[str]:
        """Ignored files are left out, since that is where secrets are kept. So is the store, which has answers."""
        git = Git(self._root)
        tracked = git.paths("ls-files", "-z", "--cached", "--recurse-submodules")
        others = git.paths("ls-files", "-z", "--others", "--exclude-standard")
        return [path for path in dict.fromkeys([*tracked, *others]) if not path.startswith(f"{FOLDER}/")]

    def _copy_project(self, target: Path) -> None:
        for path in self._files:
            file = self._root / path
            if file.is_symlink() or file.is_file():
                (target / path).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(file, target / path, follow_symlinks=False)
        # Many builds take the project's version from git. They get the last tag, and no history.
        copy = Git(target, isolated=True)
        copy.run("init", "--quiet", "--initial-branch=main")
        copy.run("-c", "user.name=Developer", "-c", "user.email=", "commit", "--allow-empty", "--message=Snapshot")
        with contextlib.suppress(GitError):
            copy.run("tag", "--", Git(self._root).text("describe", "--tags", "--abbrev=0"))

    def _path_in_project(self, path: str) -> str:
        relative = os.path.relpath(self._root / path, self._root)
        if relative.split("/")[0] == "..":
            raise AutogptError(f"{path} is outside the repository. Build that image yourself, and name it in `image`.")
        return relative

    def _inspected(self, name: str) -> Source:
        inspected = self._engine.inspect(name)
        if not inspected:
            raise AutogptError(f"{self._engine.name} does not have the image {name}, which it has just got. Run again.")
        return Source.of(name, inspected)

    def _show(self, title: str, args: Sequence[str], remedy: str) -> None:
        """Run a slow command of the engine, and tell of its steps. With a file for its output, it outlives a kill."""
        self._on_progress(f"{title}.")
        log = images_folder() / f"{digest([str(self._root), title])}.log"
        began = time.monotonic()
        said = began
        with (
            log.open("wb") as sink,
            log.open(errors="replace") as output,
            subprocess.Popen(
                self._engine.argv(*args), stdin=subprocess.DEVNULL, stdout=sink, stderr=subprocess.STDOUT
            ) as process,
        ):
            is_running = True
            while is_running:
                time.sleep(0.1)
                is_running = process.poll() is None
                steps = list(filter(_STEP.match, output.readlines()))
                if not steps and time.monotonic() - said > QUIET_S:
                    steps = [f"still at it after {time.monotonic() - began:.0f} seconds"]
                for step in steps:
                    self._on_progress(f"  {printable(one_line(step, 110))}")
                    said = time.monotonic()
        if process.returncode:
            lines = without_colour(log.read_text(errors="replace")).strip().splitlines()[-_LAST_LINES:]
            quoted = [f"  {printable(one_line(line, 300))}" for line in lines]
            raise AutogptError("\n".join([f"{title} failed. It ended with:", *quoted, f"{remedy} The log is {log}"]))


def dev_container_file(root: Path, bench: Bench) -> str:
    """`devcontainer` may also name the file's folder."""
    path = posixpath.normpath(bench.devcontainer)
    if (root / path).is_dir():
        return posixpath.join(path, "devcontainer.json")
    return path


def images_folder() -> Path:
    folder = cache_root() / "images"
    folder.mkdir(parents=True, exist_ok=True)
    return folder
