"""Network addresses, and the patterns that allow them: ``name``, ``*.name`` or ``name:port``."""

import ipaddress
import re
from collections.abc import Iterable
from typing import NamedTuple
from urllib.parse import urlsplit

ANY_HOST = "*"

_PATTERN = re.compile(
    r"(?P<name>(\*\.)?[\w-]{1,63}(\.[\w-]{1,63}){0,15}|\*|\[[\da-f:.]+\])\.?(:(?P<port>\d{1,5}))?", re.ASCII
)
_URL = re.compile(r"https?://[^\s\"'<>,|]+")
_THIS_MACHINE = {"localhost", "127.0.0.1", "::1", "0.0.0.0", "::"}


class Address(NamedTuple):
    name: str
    port: int
    """In a pattern, 0 stands for any."""

    def __str__(self) -> str:
        name = f"[{self.name}]" if ":" in self.name else self.name
        return f"{name}:{self.port}" if self.port else name

    @classmethod
    def parse(cls, text: str) -> "Address":
        """Read a pattern, or raise ValueError."""
        parts = _PATTERN.fullmatch(text.lower())
        if not parts or (parts["port"] and not 0 < int(parts["port"]) < 65536):
            raise ValueError(f"{text!r} is not a host")
        return cls(parts["name"].strip("[]"), int(parts["port"] or 0))

    @property
    def ip(self) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
        """Its address, if it is given as a number."""
        try:
            ip = ipaddress.ip_address(self.name)
        except ValueError:
            return None
        return getattr(ip, "ipv4_mapped", None) or ip

    @property
    def is_wildcard(self) -> bool:
        return self.name.startswith("*")

    @property
    def is_localhost(self) -> bool:
        return str(self.ip or self.name) in _THIS_MACHINE

    @property
    def is_loopback(self) -> bool:
        return self.is_localhost or bool(self.ip and self.ip.is_loopback)

    def covers(self, other: "Address") -> bool:
        """Return whether this pattern allows `other`."""
        if self.port not in (0, other.port):
            return False
        if self.is_wildcard:
            return other.name.endswith(self.name.removeprefix("*"))
        return self.name == other.name or (self.is_localhost and other.is_localhost)


def covered(patterns: Iterable[str], host: str) -> bool:
    return any(Address.parse(pattern).covers(Address.parse(host)) for pattern in patterns)


def hosts_in(*texts: str) -> tuple[str, ...]:
    """Return ``name:port`` for each web address in these texts."""
    hosts = []
    for url in _URL.findall(" ".join(texts)):
        try:
            parts = urlsplit(url)
            address = Address(parts.hostname or "", parts.port or (443 if parts.scheme == "https" else 80))
            if not Address.parse(str(address)).is_wildcard:
                hosts.append(str(address))
        except ValueError:
            continue
    return tuple(dict.fromkeys(hosts))


def without_logins(text: str) -> str:
    """Return `text` with the user and password taken out of each address in it."""
    return re.sub(r"(?<=://)[^/\s]*@", "", text)
