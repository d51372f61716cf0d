"""Finding the secrets that were baked into an image's settings and variables."""

import posixpath
import re
from collections.abc import Iterator, Mapping

from pytest_autogpt.core.git import Git, GitError
from pytest_autogpt.runtime.container.inventory import Inventory, is_source
from pytest_autogpt.runtime.secrets import Secrets

LARGEST_SETTINGS = 100_000

Span = tuple[int, int]

_OF_A_PACKAGE = re.compile(
    r"/((site|dist)-packages|node_modules|pkg/mod|\.?cargo/registry|gems|toolchains|\.m2|\.gradle|_cacache|\.cache"
    r"|conda-meta|pkgs|(?<!home/)tests?|testdata|docs?|man)/"
    r"|^usr/(local/)?(share|include|lib\w*|go)/|^var/lib/(dpkg|apt)/"
)
"""These have many keys that are examples, and are public."""
_LOGIN_FILE = re.compile(r"/(settings\.xml|\.?npmrc|gradle\.properties|pip\.conf)$|^usr/local/share/.*\.key$")
_SETTINGS_AS_CODE = re.compile(r"\.sh$|(settings|config)[^/]*$")
_FILE_OF_ONE_SECRET = re.compile(r"/secrets/[^/]+$|[/._-](secret|token|password|credentials?|key)(\.txt)?$", re.I)

_SECRET_NAME = (
    rb"(?:token|secret|password|passwd|(?:pass|pwd)(?=[\"']?\s?[:=])|credentials?|[\"_]auth|authorization"
    rb"|(?:api|access|secret|private|license)[_-]?key(?:_base)?|(?-i:[A-Z]_KEY))"
)
_BETWEEN = rb"""["']?(?:[ \t]*[:=>][ \t]*|[ \t]+)["']?(?:Bearer |Basic )?"""
_SIGN = rb"[\w+=/~!@#$%^&*.-]"
_NO_VERSION = rb"(?!v?\d+\.\d)"
_RANDOM_VALUE = rb"%s(?=%s*\d)(?=%s*[A-Za-z])([\w+]%s{7,}+)(?![(\[])" % (_NO_VERSION, _SIGN, _SIGN, _SIGN)
_SECRETS = (
    re.compile(_SECRET_NAME + _BETWEEN + _RANDOM_VALUE, re.IGNORECASE),
    # As a variable, a password needs no digit.
    re.compile(rb"""(?:PASSWORD|SECRET|TOKEN|_PASS|_PWD)=["']?(?![a-z]{1,10}\b)(\w%s{7,})""" % _SIGN),
    # The login in an address.
    re.compile(rb"://[^/\s:@]*:(?![$<{%])([^/\s@]{6,})@"),
    re.compile(rb"://([\w-]{16,})@"),
    re.compile(rb"BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?:\\r|\\n|\s)++([^-].*?)-----END", re.DOTALL),
    # The tokens of well-known services.
    re.compile(
        rb"\b((?:gh[pousr]_|npm_|hf_|sk_live_|AKIA)[A-Za-z0-9]{16,}\b"
        rb"|(?:github_pat_|glpat-|sk-(?:ant|proj)-|xox[abp]-|pypi-AgE)[\w-]{16,})"
    ),
)
_ONE_SECRET = re.compile(rb"\s*(%s{8,})\s*" % _SIGN)
_SECRET_VARIABLE = re.compile(r"(KEY|TOKEN|SECRET|PASS(WORD|WD|PHRASE)?|PWD|CREDENTIALS?|AUTH)(_|$)", re.IGNORECASE)
"""The word must end a part of the name, since an image needs such variables as KEYCLOAK_HOME."""


class BakedSecrets:
    """What the project has committed is no secret: it is a made-up password, which its tests may need."""

    def __init__(self, git: Git, inventory: Inventory) -> None:
        self._git = git
        self._of_the_system = {path for paths in inventory.system_packages.values() for path in paths}
        self._committed: dict[bytes, bool] = {}

    def in_file(self, path: str, data: bytes) -> list[Span]:
        if len(data) > LARGEST_SETTINGS or b"\0" in data or not self._may_hold_settings(path):
            return []
        spans = set(_spans_in(data))
        if _FILE_OF_ONE_SECRET.search(path) and (secret := _ONE_SECRET.fullmatch(data)):
            spans.add(secret.span(1))
        return [(start, end) for start, end in sorted(spans) if not self._is_committed(data[start:end])]

    def in_variables(self, variables: Mapping[str, str]) -> list[str]:
        names = []
        for name, value in variables.items():
            if not all(map(self._is_committed, _secrets_in_variable(name, value))):
                names.append(name)
        return names

    def _may_hold_settings(self, path: str) -> bool:
        if _LOGIN_FILE.search(path):
            return True
        if path in self._of_the_system or path.removeprefix("usr/") in self._of_the_system:
            return path.startswith("etc/")
        if is_source(path) and not _SETTINGS_AS_CODE.search(posixpath.basename(path)):
            return False
        return not _OF_A_PACKAGE.search(path)

    def _is_committed(self, secret: bytes) -> bool:
        # Of a private key, the last full line is searched for, since keys of one kind begin alike.
        line = max(reversed(secret.split()), key=len)
        if line not in self._committed:
            try:
                self._git.run("grep", "--quiet", "--fixed-strings", "-f", "-", stdin=line)
                self._committed[line] = True
            except GitError:
                self._committed[line] = False
        return self._committed[line]


def blanked(data: bytes, spans: list[Span]) -> bytes:
    """The file keeps its form, so that its other settings still work."""
    result = bytearray(data)
    for start, end in spans:
        result[start:end] = re.sub(rb"\S", b"x", data[start:end])
    return bytes(result)


def _secrets_in_variable(name: str, value: str) -> Iterator[bytes]:
    line = f"{name}={value}".encode(errors="replace")
    for start, end in _spans_in(line):
        yield line[start:end]
    if _SECRET_VARIABLE.search(name) and not value.startswith("/"):
        for secret in Secrets.among({name: value}).names:
            yield secret.encode(errors="replace")


def _spans_in(data: bytes) -> Iterator[Span]:
    for pattern in _SECRETS:
        for secret in pattern.finditer(data):
            yield secret.span(1)
