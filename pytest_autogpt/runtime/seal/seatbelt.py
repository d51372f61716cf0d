"""The seal as a Seatbelt profile, which macOS's sandbox-exec enforces. It has never been run on a Mac."""

import json
import os
from collections.abc import Collection, Iterator
from dataclasses import replace

from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.hosts import Address
from pytest_autogpt.runtime import ports, supervised
from pytest_autogpt.runtime.protocol import Finished, Process
from pytest_autogpt.runtime.seal.gateway import Gateway
from pytest_autogpt.runtime.seal.policy import ROOT, Network, Policy

PROGRAM = "/usr/bin/sandbox-exec"

_SERVICES = (
    "com.apple.bsd.dirhelper",
    "com.apple.cfprefsd.agent",
    "com.apple.cfprefsd.daemon",
    "com.apple.FSEvents",
    "com.apple.logd",
    "com.apple.PowerManagement.control",
    "com.apple.system.logger",
    "com.apple.system.notification_center",
    "com.apple.system.opendirectoryd.libinfo",
    "com.apple.system.opendirectoryd.membership",
    "com.apple.SystemConfiguration.configd",
    "com.apple.trustd",
    "com.apple.trustd.agent",
)
"""What ordinary programs ask for: users' names, logs, file events and checks of certificates. Not the Keychain."""

_BASICS = r"""
(deny default)
(allow process-exec process-fork)
(allow signal process-info* mach-priv-task-port (target same-sandbox))
(allow sysctl-read)
(deny sysctl-read (sysctl-name-prefix "kern.procargs"))
(allow ipc-posix-sem ipc-posix-shm pseudo-tty user-preference-read system-socket)
(allow iokit-open (iokit-registry-entry-class "RootDomainUserClient"))
; git and Node look at each folder above theirs, and the loader reads the root.
(allow file-read-metadata)
(allow file-read-data (literal "/"))
(allow file-read-data file-write* file-ioctl
  (regex #"^/dev/(null|zero|u?random|tty|ptmx|ttys[0-9]+|fd/.*|std(in|out|err)|dtracehelper)$"))
; mktemp and xcrun pass over TMPDIR, and use the user's folder.
(allow file-read-data file-write* (regex #"^/private/var/folders/[^/]+/[^/]+/T/(tmp\.|xcrun_db)"))
"""


class Seatbelt:
    name = "Seatbelt"

    def problem(self) -> str:
        return "" if os.path.exists(PROGRAM) else f"{PROGRAM} is missing."

    def gaps(self) -> list[str]:
        return [
            "It has never been run on a Mac.",
            "There is no private loopback. Colliding tests take turns, and a server that starts later is in reach.",
            "A command can see which of your files exist, and use those that mktemp made for you.",
            "Another machine is reached only by HTTP or HTTPS.",
        ]

    def run(self, process: Process, policy: Policy) -> Finished:
        with Gateway(self.name, policy.network, process.logs) as gateway:
            in_use = ports.listening_ports()
            variables = policy.variables_with_proxy(gateway.open_proxy())
            if "TMPDIR" in variables:
                # zsh keeps here-documents there, by default in /tmp.
                variables["TMPPREFIX"] = os.path.join(variables["TMPDIR"], "zsh")
            argv = [PROGRAM, "-p", profile(policy, in_use), *process.argv]
            finished = supervised.run(replace(process, argv=argv, env=variables))
        if finished.exit_code and finished.output.startswith("sandbox-exec: "):
            (process.logs / supervised.STATUS_FILE).unlink()
            raise AutogptError(f"The seal did not start: {finished.output.strip()}")
        return finished


def profile(policy: Policy, ports_in_use: Collection[int]) -> str:
    """Return the profile for a policy. Of the rules that match, the last decides."""
    lines = ["(version 1)"]
    if ROOT in policy.files.rules:
        lines += ["(allow default)", "(deny file-write*)", '(allow file-write* (subpath "/dev"))']
    else:
        lines += [_BASICS.strip(), *(f'(allow mach-lookup (global-name "{name}"))' for name in _SERVICES)]
    if policy.network:
        lines += _network_rules(policy.network, ports_in_use)
    for path, kind in policy.files.rules.items():
        place = f"(subpath {json.dumps(str(path), ensure_ascii=False)})"
        if kind == "hidden":
            lines.append(f"(deny file-read-data file-read-xattr file-write* {place})")
            continue
        lines.append(f"(allow file-read-data file-read-xattr file-map-executable {place})")
        if kind == "writable":
            lines.append(f"(allow file-write* {place})")
        if kind == "writable" and path != ROOT:
            lines.append(f"(allow network-bind network-inbound (local unix-socket {place}))")
            lines.append(f"(allow network-outbound (remote unix-socket {place}))")
    return "\n".join(lines)


def _network_rules(network: Network, ports_in_use: Collection[int]) -> Iterator[str]:
    yield "(deny network*)"
    yield '(allow network-bind network-inbound (local ip "*:*"))'
    yield '(allow network-outbound (remote ip "localhost:*"))'
    for port in sorted(ports_in_use):
        if not network.allows(Address("localhost", port)):
            yield f'(deny network-outbound (remote ip "localhost:{port}"))'
