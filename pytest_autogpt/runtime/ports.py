"""Which ports of this machine are in use, and by whom."""

import contextlib
import os
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

from pytest_autogpt.runtime import supervisor

_LISTENING = "0A"


def sockets_by_port(*, tcp: bool, seen_by: int | str = "self") -> dict[int, set[int]]:
    """Return the inodes of the TCP listeners or the UDP sockets on each port, in a Linux process's network."""
    sockets = defaultdict(set)
    for name in ("tcp", "tcp6") if tcp else ("udp", "udp6"):
        with contextlib.suppress(FileNotFoundError), open(f"/proc/{seen_by}/net/{name}") as table:
            next(table)
            for columns in map(str.split, table):
                if tcp and columns[3] != _LISTENING:
                    # Listeners come first.
                    break
                sockets[int(columns[1].rpartition(":")[2], 16)].add(int(columns[9]))
    return dict(sockets)


def listening_ports() -> set[int]:
    if sys.platform == "linux":
        return set(sockets_by_port(tcp=True))
    table = subprocess.run(["/usr/sbin/netstat", "-an", "-p", "tcp"], capture_output=True, text=True, check=True)
    return ports_in_netstat(table.stdout)


def ports_in_netstat(table: str) -> set[int]:
    return set(map(int, re.findall(r"^tcp\S*\s+\d+\s+\d+\s+\S+\.(\d+)\s.*LISTEN", table, re.MULTILINE)))


def ports_under(ancestor: int) -> set[int]:
    """Return the TCP ports on which a process's descendants listen. Only Linux says."""
    if sys.platform != "linux":
        return set()
    parents = {pid: supervisor.parent_in(stat) for pid, stat in supervisor.read_proc("stat").items() if stat}
    family = [ancestor]
    inodes = set()
    for member in family:
        family += [pid for pid, parent in parents.items() if parent == member]
        with contextlib.suppress(OSError):
            for descriptor in Path(f"/proc/{member}/fd").iterdir():
                with contextlib.suppress(OSError):
                    inodes.add(os.stat(descriptor).st_ino)
    return {port for port, listeners in sockets_by_port(tcp=True).items() if listeners & inodes}
