"""Finding the secrets that were baked into an image's settings and variables."""

import posixpath
import re
from collections.abc import Iterator, Mapping

from pytest_autogpt.core.git import Git, GitError
from pytest_autogpt.runtime.container.inventory import is_source
from pytest_autogpt.runtime.secrets import Secrets

LARGEST_SETTINGS = 100_000

Span = tuple[int, int]

_OF_A_PACKAGE = re.compile(
    r"/((site|dist)-packages|node_modules|pkg/mod|registry|gems|toolchains|tests?|testdata|docs?|man)/"
    r"|^usr/(local/)?(share|include|lib\w*|go)/|^var/lib/(dpkg|apt)/"
)
"""These have many keys that are examples, and are public."""
_SECRET_WORD = rb"(?:token|secret|password|passwd|pass|credentials?|auth|(?:api|access|secret|private|license)[_-]?key)"
_VALUE = rb"(?=[\w+=/~!@#%^&*.-]*\d)(?=[\w+=/~!@#%^&*.-]*[A-Za-z])([\w+][\w+=/~!@#%^&*.-]{7,})"
_SECRETS = (
    re.compile(
        _SECRET_WORD + rb"""["']?(?:[ \t]*[:=>][ \t]*|[ \t]+)["']?(?:Bearer |Basic )?""" + _VALUE, re.IGNORECASE
    ),
    re.compile(rb"://[^/\s:@]*:(?![$<{%])([^/\s@]{6,})@"),
    re.compile(rb"://([\w-]{16,})@"),
    re.compile(rb"PRIVATE KEY[A-Z ]*-----(?:\\r|\\n|\s)+([^-].*?)-----END", re.DOTALL),
    re.compile(rb"\b((?:gh[pousr]_|github_pat_|glpat-|sk-|sk_live_|xox[abp]-|npm_|pypi-|hf_|AKIA)[\w-]{16,})"),
)
_FILE_OF_ONE_SECRET = re.compile(r"secret|token|password|credential|key$", re.IGNORECASE)


class BakedSecrets:
    """What the project has committed is no secret: it is a made-up password, which its tests may need."""

    def __init__(self, git: Git) -> None:
        self._git = git

    def in_file(self, path: str, data: bytes) -> list[Span]:
        is_settings = path.endswith(".sh") or not is_source(path) or "settings" in posixpath.basename(path)
        if not is_settings or _OF_A_PACKAGE.search(path) or len(data) > LARGEST_SETTINGS or b"\0" in data:
            return []
        spans = sorted(set(_spans_in(path, data)))
        return [(start, end) for start, end in spans if not self._is_committed(data[start:end])]

    def in_variables(self, variables: Mapping[str, str]) -> list[str]:
        names = []
        for name, value in variables.items():
            secrets = Secrets.among({name: value}).names
            if not all(self._is_committed(secret.encode()) for secret in secrets):
                names.append(name)
        return names

    def _is_committed(self, secret: bytes) -> bool:
        # The keys of one kind all begin alike, and may end with a short line.
        longest_line = max(reversed(secret.split()[:3]), key=len)
        try:
            self._git.run("grep", "--quiet", "--fixed-strings", "-f", "-", stdin=longest_line)
        except GitError:
            return False
        return True


def blanked(data: bytes, spans: list[Span]) -> bytes:
    """The file keeps its form, so that its other settings still work."""
    result = bytearray(data)
    for start, end in spans:
        result[start:end] = re.sub(rb"\S", b"x", data[start:end])
    return bytes(result)


def _spans_in(path: str, data: bytes) -> Iterator[Span]:
    for pattern in _SECRETS:
        for secret in pattern.finditer(data):
            yield secret.span(1)
    if len(data.split()) == 1 and _FILE_OF_ONE_SECRET.search(path):
        yield 0, len(data)
