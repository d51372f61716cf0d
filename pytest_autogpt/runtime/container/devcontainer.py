"""Reading a ``devcontainer.json``, and turning what it does to a container into the steps of a Dockerfile.

The create commands therefore run once, as part of a build, which has none of the user's files or variables.
"""

import json
import posixpath
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import json5
import msgspec

from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.serialization import UNREADABLE

METADATA = "devcontainer.metadata"
"""The label in which an image has settings of its own, which go before those of the file."""

_LARGEST = 1_000_000
_NEEDS_ITS_TOOL = ("features", "dockerComposeFile")
_NEVER_APPLIED = (
    *("initializeCommand", "mounts", "workspaceMount", "runArgs", "privileged", "capAdd", "securityOpt"),
    *("postStartCommand", "postAttachCommand"),
)
_VARIABLE = re.compile(r"\$\{(\w+)(?::([^:}]*)(?::([^}]*))?)?\}")

Command = str | list[str]
Commands = Command | dict[str, Command] | None


@dataclass(frozen=True, kw_only=True)
class Build:
    dockerfile: str = ""
    context: str = ""
    args: dict[str, str] = field(default_factory=dict)
    target: str = ""
    options: list[str] = field(default_factory=list)


class Settings(msgspec.Struct, rename="camel", kw_only=True):
    """The properties that are applied."""

    image: str = ""
    build: Build = Build()
    docker_file: str = ""
    context: str = ""
    workspace_folder: str = ""
    container_env: dict[str, str] = {}
    remote_env: dict[str, str | None] = {}
    container_user: str = ""
    remote_user: str = ""
    on_create_command: Commands = None
    update_content_command: Commands = None
    post_create_command: Commands = None


class DevContainer:
    """`path` is the file's, from the top of the repository."""

    def __init__(self, root: Path, path: str) -> None:
        self.path = path
        self._name = root.name
        given = self._read(root / path)
        for key in _NEEDS_ITS_TOOL:
            if given.get(key):
                raise AutogptError(
                    f"{path} has `{key}`, which only the dev container tool can build. Run `devcontainer build "
                    "--workspace-folder . --image-name NAME`, and name in `devcontainer` a file that has only "
                    '{"image": "NAME"}.'
                )
        try:
            self.settings = msgspec.convert(given, Settings)
        except msgspec.ValidationError as error:
            raise AutogptError(f"{path} has a property of the wrong type: {error}. Correct it.") from None
        self.left_out = [key for key in _NEVER_APPLIED if given.get(key)]
        if self.settings.build.options:
            self.left_out.append("build.options")
        if not (self.settings.image or self.dockerfile):
            raise AutogptError(f"{path} has neither `image` nor `build.dockerfile`. Add one of them.")

    @property
    def dockerfile(self) -> str:
        name = self.settings.build.dockerfile or self.settings.docker_file
        return self._beside(name) if name else ""

    @property
    def context(self) -> str:
        return self._beside(self.settings.build.context or self.settings.context or ".")

    @property
    def image(self) -> str:
        return self._filled(self.settings.image, {})

    @property
    def build_arguments(self) -> dict[str, str]:
        return {name: self._filled(value, {}) for name, value in self.settings.build.args.items()}

    def steps(self, variables: Mapping[str, str], user: str, metadata: str) -> Iterator[str]:
        """Yield the steps after FROM, for an image with these variables, user and label. The context is the project."""
        merged = [*_settings_in(metadata), self.settings]
        variables = dict(variables)
        tables: list[Mapping[str, str | None]] = [part.container_env for part in merged]
        tables += [part.remote_env for part in merged]
        for assignments in tables:
            filled = {name: self._filled(value or "", variables) for name, value in assignments.items()}
            variables |= filled
            yield from (f"ENV {self._checked(name)}={self._quoted(value)}" for name, value in filled.items())
        users = [user or "root", *(part.container_user for part in merged), *(part.remote_user for part in merged)]
        user = self._checked(self._filled(list(filter(None, users))[-1], variables))
        folder = self._workspace_folder()
        yield f"COPY --chown={user} {json.dumps(['.', self._checkout_folder()])}"
        yield f"WORKDIR {self._quoted(folder)}"
        yield f"USER {user}"
        for stage in ("on_create_command", "update_content_command", "post_create_command"):
            for part in merged:
                for argv in _commands_in(getattr(part, stage)):
                    filled_argv = [self._filled(word, variables) for word in argv]
                    yield f"RUN {json.dumps(['/bin/sh', '-c', shlex.join(filled_argv)], ensure_ascii=False)}"

    def _read(self, file: Path) -> dict[str, Any]:
        try:
            if file.stat().st_size > _LARGEST:
                raise ValueError("it is over the limit of 1 MB")
            given = json5.loads(file.read_text("utf-8-sig"))
        except OSError as error:
            raise AutogptError(f"Cannot read {self.path}: {error.strerror}. Correct `devcontainer`.") from None
        except (ValueError, RecursionError) as error:
            raise AutogptError(f"{self.path} cannot be read: {error}. It must be JSON, saved as UTF-8.") from None
        if not isinstance(given, dict):
            raise AutogptError(f"{self.path} is not a JSON object. Correct it.")
        return given

    def _beside(self, name: str) -> str:
        return posixpath.normpath(posixpath.join(posixpath.dirname(self.path), self._filled(name, {})))

    def _workspace_folder(self) -> str:
        folder = re.sub(r"\$\{(container\w+|localWorkspaceFolder)\}", "", self.settings.workspace_folder)
        return self._filled(folder, {}) or f"/workspaces/{self._name}"

    def _checkout_folder(self) -> str:
        """By default the project is in /workspaces, and `workspaceFolder` may name a folder of it."""
        usual = f"/workspaces/{self._name}"
        folder = self._workspace_folder()
        return usual if folder.startswith(f"{usual}/") else folder

    def _filled(self, text: str, variables: Mapping[str, str]) -> str:
        def value_of(match: re.Match[str]) -> str:
            kind, name, default = match.groups("")
            if kind == "containerEnv":
                return variables.get(name, default)
            if kind in ("localEnv", "env"):
                # The user's variables would be baked in, where every agent could read them.
                return default
            if kind in ("containerWorkspaceFolder", "localWorkspaceFolder"):
                return self._workspace_folder()
            if kind == "containerWorkspaceFolderBasename":
                return posixpath.basename(self._workspace_folder())
            if kind in ("localWorkspaceFolderBasename", "devcontainerId"):
                return self._name
            return match[0]

        return _VARIABLE.sub(value_of, text)

    def _checked(self, name: str) -> str:
        if not re.fullmatch(r"[\w.:-]+", name):
            raise AutogptError(f"{self.path}: {name!r} cannot name a user or a variable. Correct it.")
        return name

    def _quoted(self, value: str) -> str:
        if "\n" in value:
            raise AutogptError(f"{self.path}: the value {value!r} has a line break. Put it on one line.")
        return '"' + re.sub(r'["$\\]', r"\\\g<0>", value) + '"'


def variables_and_user_in(metadata: str) -> tuple[dict[str, str], str]:
    """Return what the label of an image that was built as a dev container says."""
    merged = _settings_in(metadata)
    variables = {name: value for part in merged for name, value in part.container_env.items() if "${" not in value}
    users = ["", *(part.container_user for part in merged), *(part.remote_user for part in merged)]
    return variables, next(filter(None, reversed(users)), "")


def _settings_in(metadata: str) -> list[Settings]:
    try:
        given = msgspec.json.decode(metadata or "[]", type=list[Settings] | Settings)
    except UNREADABLE as error:
        raise AutogptError(f"The image's label {METADATA} cannot be read: {error}. Correct it.") from None
    return given if isinstance(given, list) else [given]


def _commands_in(commands: Commands) -> Iterator[Sequence[str]]:
    if isinstance(commands, dict):
        for command in commands.values():
            yield from _commands_in(command)
    elif isinstance(commands, list) and commands:
        yield commands
    elif isinstance(commands, str) and commands.strip():
        yield ["/bin/sh", "-c", commands]
