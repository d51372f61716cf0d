"""The runtime that runs each command in a container of the project's own image."""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from pytest_autogpt.core.config import Bench, Config
from pytest_autogpt.core.errors import AutogptError, SetupError
from pytest_autogpt.core.files import write_whole
from pytest_autogpt.core.keys import digest
from pytest_autogpt.core.serialization import from_json, to_json
from pytest_autogpt.core.workspace import Workspace, workspaces_root
from pytest_autogpt.runtime.container import leftovers, variables
from pytest_autogpt.runtime.container.answers import INDEX_LOGINS
from pytest_autogpt.runtime.container.devcontainer import DevContainer
from pytest_autogpt.runtime.container.engine import Engine, find_engine
from pytest_autogpt.runtime.container.guests import brought_in
from pytest_autogpt.runtime.container.image import Image, Images, describe_copies, describe_secrets
from pytest_autogpt.runtime.container.mechanism import Container
from pytest_autogpt.runtime.container.source import Sources, dev_container_file
from pytest_autogpt.runtime.interpreter import PROBE, Interpreter
from pytest_autogpt.runtime.logs import decisive_line
from pytest_autogpt.runtime.protocol import Access, Finished, Process, Repository, Runtime
from pytest_autogpt.runtime.providers import without_model_keys
from pytest_autogpt.runtime.python.uv import uv_binary
from pytest_autogpt.runtime.refusals import Refusal
from pytest_autogpt.runtime.seal.policy import FileRules, Mechanism, Network, Policy
from pytest_autogpt.runtime.seal.seal import Seal
from pytest_autogpt.runtime.sealed import SealedRuntime
from pytest_autogpt.runtime.secrets import Secrets
from pytest_autogpt.runtime.toolchains import Toolchains, is_of_the_system

_SHORT_TIMEOUT_S = 120


class _ContainerSeal(Seal):
    """The toolchains are the image's, so none of this machine's is shown."""

    def __init__(self, repository: Repository, bench: Bench, container: Container) -> None:
        super().__init__(repository, bench)
        self._container = container

    def mechanism(self) -> Mechanism:
        return self._container

    def toolchains_for(self, given: Mapping[str, str]) -> Toolchains:
        return Toolchains(readable=tuple(variables.certificates(given)), hidden=(), variables={})


class ContainerRuntime(Runtime):
    def __init__(self, repository: Repository, config: Config) -> None:
        self.repository = repository
        self._config = config
        self._bench = config.bench
        self._host = SealedRuntime(repository, config)
        self.secrets = self._host.secrets
        self._known_to_start: set[tuple[str, ...]] = set()

    @staticmethod
    def is_chosen(config: Config) -> bool:
        return config.bench.runtime == "container"

    def check(self) -> None:
        if not self._bench.image_keys:
            raise AutogptError(
                "The runtime `container` needs an image. Name it under [bench], with `image`, `dockerfile` or "
                "`devcontainer`."
            )
        leftovers.remove_containers(self._engine)
        self._host.check()

    def settle(self, on_progress: Callable[[str], None]) -> Config:
        source = Sources(self._engine, self.repository.root, on_progress).named_by(self._bench)
        self._images = Images(self._engine, self.repository.root, source.id)
        self._images.prepare(source, on_progress)
        return replace(self._config, bench=self._bench.with_image(source.id))

    def send(self, name: str, offset: int) -> bytes:
        return self._images.send(name, offset)

    def receive(self, read: Callable[[str, int], bytes]) -> None:
        self._images.receive(read)

    def on_host(self) -> Runtime:
        return self._host

    def cache(self) -> Path:
        folder = self._images.folder / "cache"
        folder.mkdir(exist_ok=True)
        return folder

    def describe(self) -> list[str]:
        design = self._image.design
        name = getattr(self._bench, self._bench.image_keys[0])
        short_id = design.source.id.removeprefix("sha256:")[:12]
        lines = [f"sealed by {self._engine.name}, in the image {short_id} ({name})"]
        if design.answers.copies:
            lines.append(f"Trials get it without {describe_copies(design.answers)}.")
        lines += describe_secrets(design)
        if self._bench.devcontainer:
            root = self.repository.root
            if left_out := DevContainer(root, dev_container_file(root, self._bench)).left_out:
                lines.append(f"These properties of the dev container are not applied: {', '.join(left_out)}.")
        lines.append("An agent that is a command of your own runs on this machine, without the image's tools.")
        return lines

    def identity(self, *, with_python: bool) -> str:
        return self._image.design.source.id

    def location(self) -> str:
        return digest([self._host.location(), self._image.tag])

    def variables(self) -> dict[str, str]:
        return variables.in_container(self._host.variables(), self._image, self._bench.pass_env)

    def variables_of(self, process: Process) -> dict[str, str]:
        if process.purpose == "agent":
            return self._host.variables_of(self._moved_to_host(process))
        if process.purpose in ("install", "tool"):
            given = without_model_keys(process.env, self._config.builtin.api_key_env)
            return variables.without_places(given, self._host.variables())
        return self._seal_for(Container(self._engine, self._image)).variables_of(process)

    def find_program(self, name: str) -> Path | None:
        program = self._image.programs.get(name)
        return Path(program) if program else None

    def python(self) -> Interpreter:
        return self._image.python

    def tools_python(self) -> Interpreter:
        return self._image.python

    def probe(self, python: Path) -> Interpreter:
        """The result is kept beside the environment, since a container takes a while to start."""
        known = python.parents[1] / "probed.json"
        if not known.exists():
            if not os.path.lexists(python):
                raise SetupError(f"{python} is gone.")
            done = self._try([str(python), "-c", PROBE], Container(self._engine, self._image), [self.cache()])
            if not done.ok:
                raise SetupError(f"{python} does not start. Run `autogpt clean`.", done.output)
            facts = json.loads(done.stdout.splitlines()[-1])
            needs = [facts["prefix"], str(self.cache() / "pythons")]
            write_whole(known, to_json(Interpreter(**facts, needs=needs)).encode())
        return from_json(known.read_text(), Interpreter)

    def access(self, workspace: Workspace) -> Access:
        access = replace(self._host.access(workspace), inherited=self.variables())
        public = variables.of_image(self._image).keys() - self._image.design.secret_variables
        return access.plus(hidden=[self._engine.storage], variables=sorted(public))

    def run(self, process: Process) -> Finished:
        if process.purpose == "agent":
            return self._host.run(self._moved_to_host(process))
        self.secrets.add(Secrets.among(self.variables_of(process)))
        if process.purpose == "preset":
            return self._run_preset(process)
        container = Container(self._engine, self._image)
        if process.argv[0] == uv_binary():
            uv = process.argv[0]
            self._require_start([uv, "--version"], container, [Path(uv)], "uv, which installs Python's packages,")
        if process.purpose in ("install", "tool"):
            finished = container.run(process, self._policy_for_install(process))
        else:
            if process.purpose == "setup":
                process = replace(process, access=process.access.plus(readable=variables.local_indexes()))
            finished = self._seal_for(container).run(process)
        if finished.fault:
            raise AutogptError(finished.fault)
        return finished

    def refusals(self, process: Process, finished: Finished, text: str) -> list[Refusal]:
        if process.purpose == "agent":
            return self._host.refusals(self._moved_to_host(process), finished, text)
        if process.purpose in ("install", "tool"):
            return []
        refusals = self._seal_for(Container(self._engine, self._image)).refusals(process, finished, text)
        # What the image lacks of the system is not for this machine to give.
        return [refusal for refusal in refusals if not is_of_the_system(Path("/", refusal.value))]

    def in_background(self, process: Process) -> AbstractContextManager[object]:
        return self._host.in_background(process)

    def close(self) -> None:
        self._host.close()

    @cached_property
    def _engine(self) -> Engine:
        return find_engine(self._bench.engine)

    @cached_property
    def _images(self) -> Images:
        return Images(self._engine, self.repository.root, self._bench.image)

    @cached_property
    def _image(self) -> Image:
        image = self._images.stored()
        if not image:
            raise AutogptError("The image for trials is gone from the cache. Run again.")
        return image

    def _seal_for(self, container: Container) -> Seal:
        return _ContainerSeal(self.repository, self._bench, container)

    def _run_preset(self, process: Process) -> Finished:
        guest = brought_in(process, self._image)
        container = Container(self._engine, self._image, guest.mounts)
        if guest.trial_run:
            name = f"The agent's program, {process.argv[0]},"
            self._require_start(guest.trial_run, container, guest.process.access.readable, name)
        return self._seal_for(container).run(guest.process)

    def _moved_to_host(self, process: Process) -> Process:
        """It has the user's files, so the project's copies in the user's own Python must be hidden as well."""
        access = process.access
        if access.releases:
            copies = access.releases.installed_in(map(Path, self._host.python().paths))
            access = replace(access, copies=(*access.copies, *copies))
        given = variables.back_on_host(process.env, self.variables(), self._host.variables())
        return replace(process, env=given, access=access)

    def _policy_for_install(self, process: Process) -> Policy:
        """It runs nothing that an agent wrote, so it has the network, and the user's logins to package indexes."""
        given = self.variables_of(process)
        home = self.cache() / "home"
        logins = [Path.home() / name for name in INDEX_LOGINS if (Path.home() / name).is_file()]
        for login in logins:
            link = home / login.relative_to(Path.home())
            link.parent.mkdir(parents=True, exist_ok=True)
            if not link.is_symlink():
                link.symlink_to(login)
        home.mkdir(exist_ok=True)
        named = [self.repository.root / os.path.expanduser(path) for path in self._bench.sandbox_readable]
        files = FileRules(
            readable=[Path(uv_binary()), *logins, *named, *variables.certificates(given), *variables.local_indexes()],
            writable=[workspaces_root(), self.cache(), *process.access.writable],
            hidden=(),
        )
        return Policy(files=files, variables=given | {"HOME": str(home)}, network=None)

    def _require_start(self, argv: Sequence[str], container: Container, readable: Sequence[Path], name: str) -> None:
        """Raise SetupError if a program of this machine cannot run on the image's libraries."""
        if tuple(argv) in self._known_to_start:
            return
        try:
            done = self._try(argv, container, readable)
            problem = "" if done.ok else decisive_line(done.output)
        except AutogptError as error:
            if not str(error).startswith("cannot start"):
                raise
            problem = "the image lacks its loader"
        if problem:
            remedy = "Use an image whose system is as new as this machine's."
            if self._image.has_musl:
                remedy = "The image has musl, and the program needs glibc. Use an image such as Debian's."
            raise SetupError(f"{name} comes from this machine, and does not start in the image: {problem}. {remedy}")
        self._known_to_start.add(tuple(argv))

    def _try(self, argv: Sequence[str], container: Container, readable: Sequence[Path]) -> Finished:
        """Run a short command with no network, and with none of the user's variables."""
        with Workspace.create() as workspace:
            process = Process(
                purpose="tool", argv=argv, cwd=workspace.code, env={}, logs=workspace.logs, timeout=_SHORT_TIMEOUT_S
            )
            given = variables.of_image(self._image) | {"HOME": str(workspace.code)}
            files = FileRules(readable=readable, writable=[workspace.code], hidden=())
            return container.run(process, Policy(files=files, variables=given, network=Network()))
