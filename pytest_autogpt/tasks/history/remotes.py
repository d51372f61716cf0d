"""Where a repository's remotes are."""

import contextlib
import os
import re
import subprocess
from urllib.parse import SplitResult, urlsplit

from pytest_autogpt.core.git import Git
from pytest_autogpt.core.hosts import Address

_SCP_LIKE = re.compile(r"(?:[^@/]+@)?([^:/]+):(?!//)(.+)")
_HOSTED = re.compile(r"((alt)?ssh\.)?git(hub|lab)\.com")
_ALSO_SERVES = {"github.com": ["*.githubusercontent.com"]}


def split_remote(url: str) -> SplitResult:
    if parts := _SCP_LIKE.fullmatch(url):
        url = f"ssh://{parts[1]}/{parts[2]}"
    return urlsplit(url)


def real_host(git: Git, remote: SplitResult) -> str:
    """Return a remote's host. Over ssh its name may be an alias, which ssh resolves without connecting."""
    name = remote.hostname or ""
    if "ssh" not in remote.scheme or not re.fullmatch(r"\w[\w.-]*", name):
        return name
    ssh = os.environ.get("GIT_SSH_COMMAND") or git.text("config", "--default=ssh", "core.sshCommand")
    # ssh matches an alias in the case in which it is written.
    alias = remote.netloc.rpartition("@")[2].partition(":")[0]
    try:
        settings = subprocess.run(
            ["sh", "-c", f'{ssh} -G "$1"', "sh", alias],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=10,
        ).stdout
    except subprocess.TimeoutExpired:
        return name
    resolved = re.search(r"^hostname (\S+)$", settings, re.MULTILINE)
    # A server's own name may lead to a gateway or a tunnel, which serves no web page.
    if resolved and ("." not in name or _HOSTED.fullmatch(resolved[1]) or name.startswith(f"{resolved[1]}-")):
        return resolved[1]
    return name


def forge_hosts(git: Git) -> list[str]:
    """Return patterns for the hosts that serve the repository's history."""
    hosts = []
    lines = git.text("remote", "--verbose").splitlines()
    for url in dict.fromkeys(line.partition("\t")[2].rpartition(" (")[0] for line in lines):
        with contextlib.suppress(ValueError):
            parts = split_remote(url)
            name = re.sub(r"^(ssh|altssh|www)\.", "", real_host(git, parts))
            address = Address.parse(str(Address(name, parts.port or 0)))
            if address.ip or address.is_loopback:
                hosts.append(str(address))
            else:
                hosts += [name, f"*.{name}", *_ALSO_SERVES.get(name, ())]
    return list(dict.fromkeys(hosts))
