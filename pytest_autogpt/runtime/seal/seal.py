"""The one statement of what each kind of command may reach. docs/safety.md has it as a table."""

import os
from collections.abc import Mapping
from functools import cached_property, lru_cache
from pathlib import Path

from pytest_autogpt.core.config import Bench
from pytest_autogpt.core.hosts import Address
from pytest_autogpt.core.keys import digest
from pytest_autogpt.core.workspace import cache_root, workspaces_root
from pytest_autogpt.runtime.copies import libraries_of
from pytest_autogpt.runtime.indexes import index_hosts
from pytest_autogpt.runtime.protocol import Access, Finished, Process, Repository
from pytest_autogpt.runtime.refusals import Refusal
from pytest_autogpt.runtime.seal import diagnosis
from pytest_autogpt.runtime.seal.home import SealedHome
from pytest_autogpt.runtime.seal.mechanisms import mechanism_in_force
from pytest_autogpt.runtime.seal.policy import ROOT, FileRules, Mechanism, Network, Policy
from pytest_autogpt.runtime.seal.variables import passing
from pytest_autogpt.runtime.toolchains import (
    MANAGERS,
    PLACES,
    Toolchains,
    beside_toolchains,
    find_toolchains,
    is_narrow,
)


class Seal:
    def __init__(self, repository: Repository, bench: Bench) -> None:
        self._repository = repository
        self._bench = bench
        self._readable = self._paths(bench.sandbox_readable)
        self._writable = self._paths(bench.sandbox_writable)
        self._toolchains: dict[str, Toolchains] = {}
        self._libraries_of = lru_cache(maxsize=256)(libraries_of)

    def mechanism(self) -> Mechanism:
        return mechanism_in_force()

    def run(self, process: Process) -> Finished:
        mechanism = self.mechanism()
        home = self._home_of(process)
        if home:
            home.prepare([*self._readable, *self._writable])
        finished = mechanism.run(process, self.policy_of(process))
        if home and not finished.timed_out:
            home.keep_downloads()
        return finished

    def policy_of(self, process: Process) -> Policy:
        if process.purpose == "agent":
            return Policy(files=self._users_files(process), variables=process.env, network=self._network(process))
        variables = self.variables_of(process)
        toolchains = self.toolchains_for(variables)
        access = process.access
        if home := self._home_of(process):
            variables |= home.variables(variables)
            access = access.joined(home.access())
        return Policy(
            files=self._own_files(access, toolchains),
            variables={**toolchains.variables, **variables},
            network=self._network(process),
        )

    def variables_of(self, process: Process) -> dict[str, str]:
        """Return those of a command's variables that reach it."""
        if process.purpose == "agent":
            return dict(process.env)
        return passing(process.env, process.access.inherited, [*self._bench.pass_env, *process.access.variables])

    def refusals(self, process: Process, finished: Finished, text: str) -> list[Refusal]:
        """Return what a command was refused, as far as the seal saw it or `text` names it."""
        is_agent = process.purpose in ("agent", "preset")
        refusals = [Refusal("agent_hosts" if is_agent else "test_hosts", host) for host in finished.refused]
        if process.purpose == "agent":
            refusals += diagnosis.missed_by_command_agent(process, finished, self._repository.root, text)
        elif process.access.home:
            policy = self.policy_of(process)
            refusals += diagnosis.missed_variables(process.env.keys() - policy.variables.keys(), text)
            refusals += diagnosis.missed_files(
                policy.files, process.access.home.folder, [*process.access.hidden, *process.access.copies], text
            )
        return refusals

    def _users_files(self, process: Process) -> FileRules:
        """A command agent has the user's files, but for those that hold answers."""
        access = process.access
        readable = [*access.readable, *self._readable]
        writable = [*access.writable, *self._writable]
        if self._bench.sandbox:
            readable.append(ROOT)
        else:
            writable.append(ROOT)
        return FileRules(hidden=access.hidden, private=access.copies, readable=readable, writable=writable)

    def _own_files(self, access: Access, toolchains: Toolchains) -> FileRules:
        needed = [path for path in access.readable if is_narrow(path)]
        installations = [*needed, *toolchains.readable]
        # The home folder may lie inside one of the system's.
        private = [Path.home(), *access.copies, *toolchains.hidden, *beside_toolchains(needed)]
        if access.releases:
            for installation in filter(Path.is_dir, installations):
                private += access.releases.installed_in(self._libraries_of(installation))
        named = {ROOT, *installations, *self._readable, *self._writable}
        return FileRules(
            hidden=access.hidden,
            private=[path for path in private if path not in named],
            readable=[*installations, *self._readable],
            writable=[*access.writable, *self._writable],
        )

    def _network(self, process: Process) -> Network | None:
        bench = self._bench
        if process.purpose == "agent" and not bench.agent_hosts:
            return None
        hosts = list(process.access.hosts)
        if process.purpose in ("agent", "preset"):
            hosts += bench.agent_hosts
        else:
            hosts += bench.test_hosts
        if process.purpose == "setup" or process.access.downloads:
            hosts += self._index_hosts
        return Network(
            hosts=tuple(map(Address.parse, dict.fromkeys(hosts))),
            upstream=_proxies_in(process.env),
            is_watched=process.access.care == "watch",
        )

    def _home_of(self, process: Process) -> SealedHome | None:
        if process.purpose == "agent" or process.access.home is None:
            return None
        store = cache_root() / "packages" / digest(str(self._repository.root))
        return SealedHome(process.access.home, process.purpose, process.access.care, store)

    def toolchains_for(self, variables: Mapping[str, str]) -> Toolchains:
        """The folders on PATH that are the snapshot's own are new each time, and need no looking into."""
        places = {name: variables[name] for name in (*MANAGERS, *PLACES) if name in variables}
        entries = variables.get("PATH", "").split(os.pathsep)
        ours = (str(workspaces_root()), str(cache_root()))
        places["PATH"] = os.pathsep.join(entry for entry in entries if not entry.startswith(ours))
        key = digest(places)
        if key not in self._toolchains:
            self._toolchains[key] = find_toolchains(places, self._repository.root)
        return self._toolchains[key]

    def _paths(self, written: tuple[str, ...]) -> list[Path]:
        return [self._repository.root / os.path.expanduser(path) for path in written]

    @cached_property
    def _index_hosts(self) -> tuple[str, ...]:
        return index_hosts()


def _proxies_in(variables: Mapping[str, str]) -> dict[str, str]:
    """Return the user's own proxies by scheme. As for curl, a name in small letters goes first."""
    proxies = {}
    for scheme in ("http", "https", "all", "no"):
        if value := variables.get(f"{scheme}_proxy") or variables.get(f"{scheme.upper()}_PROXY"):
            proxies[scheme] = value
    return proxies
