"""Where a repository's remotes are."""

import contextlib
import re
from urllib.parse import SplitResult, urlsplit

from pytest_autogpt.core.git import Git
from pytest_autogpt.core.hosts import Address

_SCP_LIKE = re.compile(r"(?:[^@/]+@)?([^:/]+):(?!//)(.+)")
_ALSO_SERVES = {"github.com": ["*.githubusercontent.com"]}


def split_remote(url: str) -> SplitResult:
    if parts := _SCP_LIKE.fullmatch(url):
        url = f"ssh://{parts[1]}/{parts[2]}"
    return urlsplit(url)


def forge_hosts(git: Git) -> list[str]:
    """Return patterns for the hosts that serve the repository's history."""
    hosts = []
    for line in git.text("remote", "--verbose").splitlines():
        with contextlib.suppress(ValueError):
            parts = split_remote(line.partition("\t")[2].rpartition(" (")[0])
            name = re.sub(r"^(ssh|altssh|www)\.", "", parts.hostname or "")
            address = Address.parse(str(Address(name, parts.port or 0)))
            if address.ip or address.is_loopback:
                hosts.append(str(address))
            else:
                hosts += [name, f"*.{name}", *_ALSO_SERVES.get(name, ())]
    return list(dict.fromkeys(hosts))
