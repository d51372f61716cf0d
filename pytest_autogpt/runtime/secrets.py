"""Masking the secrets that commands were handed, in all that is stored or shown."""

import hashlib
import html
import json
import os
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TypeVar
from urllib.parse import unquote

from pytest_autogpt.core.serialization import from_json, to_json

T = TypeVar("T")

SHORTEST = 6
SHORTEST_UNNAMED = 16
"""A value this long counts as a secret whatever its name, if it has a digit and is no path or address."""

_SECRET_NAME = re.compile(r"key|token|secret|pass|pwd|credential|auth(?!or)|headers|cookie|signature", re.IGNORECASE)
_PUBLIC_NAME = re.compile(
    r"MODEL|MODULE|FLAGS|OPTIONS|OPTS|VERSION|TOOLCHAIN|^PYTHON|^LC_|^(LOG|USER|HOST)NAME$", re.IGNORECASE
)
_LIKE_A_TOKEN = re.compile(rf"(?=.*\d)[\w+=][\w+=/.-]{{{SHORTEST_UNNAMED - 1},}}")
_WORD_OR_NUMBER = re.compile(r"[a-z]{,10}|[\d.]{,11}")
_LOGIN_IN_ADDRESS = re.compile(r"://(?:[^/\s:@]*:([^/\s]+)|([^/\s:@]{16,}))@")
_PAIR = re.compile(r"""([\w.-]+)["']?\s*[:=]\s*["']?([^\s"',]+)""")
_IN_PATCH = re.compile(rb"\[masked:[\w.-]+:[0-9a-f]{4}\]")


@dataclass
class Secrets:
    names: dict[str, str] = field(default_factory=dict)
    """Where each secret came from, by its value."""

    @classmethod
    def among(cls, variables: Mapping[str, str]) -> "Secrets":
        secrets = cls()
        for name, value in variables.items():
            for secret in _secrets_in(name, value.strip()):
                secrets.names.setdefault(secret, re.sub(r"[^\w.-]", "_", name, flags=re.ASCII))
        return secrets

    @classmethod
    def in_login(cls, text: str) -> "Secrets":
        """Return those of a login file, which holds settings in any format, or one key alone."""
        pairs = [
            (name, value)
            for name, value in _PAIR.findall(text)
            if is_secret_name(name) or name in ("access", "refresh")
        ]
        values = [value for _, value in pairs]
        if len(text.split()) == 1 and not text.startswith("{"):
            values.append(text.strip())
        if "PRIVATE KEY" in text:
            values += re.findall(r"[A-Za-z0-9+/]{64}", text)
        return cls({value: "login" for value in values if _is_telling(value)})

    def add(self, other: "Secrets") -> None:
        self.names = other.names | self.names

    def mask(self, data: bytes) -> bytes:
        """A database keeps its length, so that it can still be read."""
        is_database = data.startswith(b"SQLite format")
        for spelling, name in self._spellings():
            data = data.replace(spelling, b"*" * len(spelling) if is_database else f"[masked:{name}]".encode())
        return data

    def mask_text(self, text: str) -> str:
        return self.mask(text.encode(errors="surrogatepass")).decode(errors="surrogatepass")

    def mask_host(self, host: str) -> str:
        """A name that is looked up can carry a secret, in small letters."""
        for value in self._longest_first():
            host = host.replace(value.lower(), "masked")
        return host

    def mask_record(self, record: T) -> T:
        text = to_json(record)
        masked = self.mask_text(text)
        if masked == text:
            return record
        return from_json(masked, type(record))

    def mask_patch(self, patch: bytes, is_the_projects: Callable[[bytes], bool]) -> bytes:
        """Mask a patch so that `restore_patch` can undo it. What the project's own files hold is no secret."""
        for value in self._longest_first():
            secret = os.fsencode(value)
            if secret in patch and not is_the_projects(secret):
                patch = patch.replace(secret, self._in_patch(value))
        return patch

    def restore_patch(self, patch: bytes) -> bytes:
        """Return a patch as it was written."""
        values = {self._in_patch(value): os.fsencode(value) for value in self.names}
        return _IN_PATCH.sub(lambda mask: values.get(mask[0], mask[0]), patch)

    def _in_patch(self, value: str) -> bytes:
        # Enough to notice another value, and too little to find this one.
        check = hashlib.sha256(os.fsencode(value)).hexdigest()[:4]
        return f"[masked:{self.names[value]}:{check}]".encode()

    def _longest_first(self) -> list[str]:
        return sorted(self.names, key=len, reverse=True)

    def _spellings(self) -> Iterator[tuple[bytes, str]]:
        for value in self._longest_first():
            for spelling in dict.fromkeys([json.dumps(value)[1:-1], html.escape(value), value]):
                yield os.fsencode(spelling), self.names[value]


def masks_in(patch: bytes) -> list[bytes]:
    """Return the masks that `Secrets.restore_patch` had no value for."""
    return _IN_PATCH.findall(patch)


def is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name))


def _secrets_in(name: str, value: str) -> Iterator[str]:
    for login in _LOGIN_IN_ADDRESS.finditer(value):
        password = login[1] or login[2]
        yield from filter(_is_telling, {password, unquote(password)})
    if is_secret_name(name) and not os.path.exists(value.partition("\0")[0]):
        # A header's value, or a line of a private key, may be printed alone.
        parts = [word for word in value.split() if len(word) >= SHORTEST_UNNAMED]
        yield from filter(_is_telling, [*value.splitlines(), *parts])
    elif not _PUBLIC_NAME.search(name) and _LIKE_A_TOKEN.fullmatch(value):
        yield value


def _is_telling(value: str) -> bool:
    """A short word or a number would also be masked wherever it stands for something else."""
    return len(value) >= SHORTEST and not _WORD_OR_NUMBER.fullmatch(value)
