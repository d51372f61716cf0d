"""What one sealed command may reach. `seal.Seal` states it, and a mechanism enforces it."""

import os
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Protocol

from pytest_autogpt.core.hosts import Address
from pytest_autogpt.runtime.protocol import Finished, Process

Kind = Literal["hidden", "readable", "writable"]

ROOT = Path("/")
WEB_PORTS = (80, 443)

_MOST_LINKS = 40
_LOOPBACK = "localhost,.localhost,127.0.0.1,0.0.0.0"
"""Some clients cannot read ::1 or a range there."""


class FileRules:
    """What may be done under each path. The innermost rule decides, and what no rule covers is hidden.

    `rules` has real paths, outermost first. `links` has the symbolic links by which they were named. What is
    `private` is hidden too, but the names in it give nothing away. Those in `unlisted` do.
    """

    def __init__(
        self,
        *,
        hidden: Iterable[Path],
        readable: Iterable[Path],
        writable: Iterable[Path],
        private: Iterable[Path] = (),
    ) -> None:
        hidden = list(hidden)
        self.unlisted = {Path(os.path.realpath(path)) for path in hidden}
        self.links: dict[Path, str] = {}
        self.rules: dict[Path, Kind] = {}
        groups: dict[Kind, Iterable[Path]] = {"readable": readable, "writable": writable, "hidden": [*hidden, *private]}
        asked: dict[Path, Kind] = {}
        for kind, paths in groups.items():
            for path in filter(os.path.exists, dict.fromkeys(paths)):
                real = Path(os.path.realpath(path))
                asked[real] = kind
                if kind != "hidden" and real != path:
                    self.links |= _links_on_the_way_to(path)
        for path in sorted(asked, key=lambda path: len(path.parts)):
            around = self.kind_at(path)
            if asked[path] != around and (asked[path], around) != ("readable", "writable"):
                self.rules[path] = asked[path]

    def kind_at(self, real_path: Path) -> Kind:
        parts = real_path.parts
        for path, kind in reversed(self.rules.items()):
            if parts[: len(path.parts)] == path.parts:
                return kind
        return "hidden"


@dataclass(frozen=True, kw_only=True)
class Network:
    """The hosts that may be reached, beside the command's own servers."""

    hosts: tuple[Address, ...] = ()
    upstream: Mapping[str, str] = field(default_factory=dict)
    """The user's own proxies, by scheme, and under ``no`` the hosts that go around them."""
    is_watched: bool = False
    """Whether every refusal is to be recorded."""

    def allows(self, address: Address) -> bool:
        if address.ip and address.ip.is_link_local:
            # A cloud machine's credentials are served there.
            return self.names(address)
        return any(host.covers(address) for host in self.hosts)

    def names(self, address: Address) -> bool:
        """Return whether it is allowed by its own name, and not just by a wildcard."""
        return any(host.covers(address) for host in self.hosts if not host.is_wildcard)

    def servers(self) -> list[Address]:
        """Return the hosts that any protocol may reach. The others are reached through the proxy alone."""
        return [
            host
            for host in self.hosts
            if host.port and not host.is_wildcard and (host.is_loopback or host.port not in WEB_PORTS)
        ]


@dataclass(frozen=True, kw_only=True)
class Policy:
    files: FileRules
    variables: Mapping[str, str]
    network: Network | None
    """None leaves the network open."""

    def variables_with_proxy(self, port: int) -> dict[str, str]:
        """Return the variables, with those that send each kind of client to our proxy."""
        variables = dict(self.variables)
        network = self.network
        # A project's tests may behave otherwise behind a proxy, so they are told of none that they have no use for.
        if network is None or (not network.is_watched and all(host.is_loopback for host in network.hosts)):
            return variables
        for scheme in ("http", "https"):
            variables[f"{scheme}_proxy"] = variables[f"{scheme.upper()}_PROXY"] = f"http://127.0.0.1:{port}"
        variables["no_proxy"] = variables["NO_PROXY"] = _LOOPBACK
        java = [f"-D{scheme}.proxyHost=127.0.0.1 -D{scheme}.proxyPort={port}" for scheme in ("http", "https")]
        variables["JAVA_TOOL_OPTIONS"] = " ".join([variables.get("JAVA_TOOL_OPTIONS", ""), *java]).strip()
        return variables


class Mechanism(Hashable, Protocol):
    """A way to enforce a policy. `mechanisms.MECHANISMS` lists them."""

    name: str

    def problem(self) -> str:
        """Return why it cannot be used here, if that is known without running a command."""

    def gaps(self) -> list[str]:
        """Return a sentence for each part of a policy that it cannot enforce on this machine."""

    def run(self, process: Process, policy: Policy) -> Finished:
        """Run a command under `policy`, whose variables replace its own. Raise AutogptError if it never starts."""


def _links_on_the_way_to(path: Path) -> dict[Path, str]:
    """Return the target of each link that is followed to reach `path`, by the link's real place."""
    links: dict[Path, str] = {}
    place = ROOT
    ahead = list(path.absolute().parts)
    while ahead and len(links) < _MOST_LINKS:
        step = Path(os.path.normpath(place / ahead.pop(0)))
        if step.is_symlink():
            links[step] = os.readlink(step)
            ahead[:0] = Path(links[step]).parts
        else:
            place = step
    return links
