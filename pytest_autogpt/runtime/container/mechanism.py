"""The seal as a container: one for each command, with the image's files and a loopback of its own."""

import shutil
import socket
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pytest_autogpt.runtime.container import leftovers
from pytest_autogpt.runtime.container.engine import Engine
from pytest_autogpt.runtime.container.image import Image
from pytest_autogpt.runtime.container.mounts import Covers, Mount, mounts_of
from pytest_autogpt.runtime.protocol import Finished, Process
from pytest_autogpt.runtime.seal import launch
from pytest_autogpt.runtime.seal.gateway import Gateway
from pytest_autogpt.runtime.seal.loopback import HOSTS_FILE, plan_launch
from pytest_autogpt.runtime.seal.policy import Policy

_GRACE_S = 10


class Container:
    """`guests` are mounts beside those of a policy."""

    def __init__(self, engine: Engine, image: Image, guests: Sequence[Mount] = ()) -> None:
        self.name = engine.name
        self._engine = engine
        self._image = image
        self._guests = guests

    def problem(self) -> str:
        return ""

    def gaps(self) -> list[str]:
        return []

    def run(self, process: Process, policy: Policy) -> Finished:
        engine = self._engine
        folder = launch.entry_folder(process)
        name, options = leftovers.new_container()
        with Gateway(self.name, policy.network, process.logs) as gateway:
            plan, hosts = plan_launch(policy, gateway, folder)
            covers = Covers(folder)
            mounts = [*mounts_of(policy.files, covers), *self._guests, *self._over_copies(process, covers)]
            mounts.append(Mount(folder, folder))
            if hosts:
                mounts.append(Mount(hosts, HOSTS_FILE))
            options += [*engine.options_for_any(), *self._options_for(process, policy)]
            options += {mount.target: mount.option for mount in mounts}.values()
            plan = replace(
                plan,
                wrapper=engine.argv("run", *options, self._image.tag),
                python=Path(self._image.python.binary),
                entry=Path(shutil.copy(launch.ENTRY, folder)),
                is_container=True,
            )
            remover = engine.argv("rm", "--force", "--volumes", name)
            finished = launch.run(replace(process, remover=remover, grace=_GRACE_S), plan, gateway)
        return replace(finished, may_collide=policy.network is None)

    def _options_for(self, process: Process, policy: Policy) -> list[str]:
        # The entry program is the first process, and the usual 64 MB of shared memory is too little for a browser.
        options = ["--init=false", "--stop-timeout=1", "--shm-size=2g"]
        if policy.network:
            options += ["--network=none", f"--hostname={socket.gethostname()}"]
        else:
            options.append("--network=host")
        if process.stdin is not None:
            options.append("--interactive")
        if libraries := self._image.design.source.variables.get("LD_LIBRARY_PATH"):
            options.append(f"--env=LD_LIBRARY_PATH={libraries}")
        return options

    def _over_copies(self, process: Process, covers: Covers) -> list[Mount]:
        """A package may have the name of a task's module and the content of no commit. The outline stands for it."""
        outline = Path(self._image.python.outline)
        copies = [copy for copy in process.access.copies if copy.is_relative_to(outline)]
        return [covers.over(copy, "/" / copy.relative_to(outline)) for copy in copies]
