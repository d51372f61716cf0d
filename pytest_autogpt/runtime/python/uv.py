"""Running uv, with the user's index settings."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from urllib.parse import urlparse

from uv import find_uv_bin

from pytest_autogpt.core.errors import OfflineError, SetupError
from pytest_autogpt.core.text import one_line
from pytest_autogpt.runtime.indexes import pip_options
from pytest_autogpt.runtime.protocol import Access, Finished, Process, Purpose, Runtime
from pytest_autogpt.runtime.refusals import explain

BUILD_TIMEOUT_S = 1800

_OFFLINE = re.compile(
    r"dns error|tcp connect error|error sending request|network (connectivity|was) (is )?disabled|timed out"
    r"|invalid peer certificate|server error \(5\d\d",
    re.IGNORECASE,
)


@cache
def uv_binary() -> str:
    return find_uv_bin()


@dataclass(frozen=True)
class Uv:
    """Runs uv commands in a scratch folder, in which no other command may have been."""

    runtime: Runtime
    scratch: Path
    variables: Mapping[str, str] = field(default_factory=dict)
    purpose: Purpose = "tool"
    access: Access = field(default_factory=Access)
    on_finished: Callable[[Finished], None] = lambda finished: None

    def run(self, *args: str | Path, cwd: Path | None = None) -> str:
        env = {**_pip_settings(), **self.runtime.variables(), **self.variables}
        env["TMPDIR"] = str(self.scratch)
        if self.purpose == "tool" and "XDG_CACHE_HOME" not in env and not _can_write(Path.home() / ".cache/uv"):
            env.setdefault("UV_CACHE_DIR", str(self.runtime.cache() / "uv"))
        process = Process(
            purpose=self.purpose,
            argv=[uv_binary(), "--no-progress", "--color=never", *map(str, args)],
            cwd=cwd or self.scratch,
            env=env,
            logs=self.scratch.with_suffix(".logs"),
            timeout=BUILD_TIMEOUT_S,
            split_stderr=True,
            access=self.access.plus(writable=[self.scratch]),
        )
        done = self.runtime.run(process)
        self.on_finished(done)
        if done.ok:
            return done.stdout.decode(errors="replace")
        log = self.runtime.secrets.mask(done.stderr).decode(errors="replace")
        refusal = explain(self.runtime.refusals(process, done, log))
        if _OFFLINE.search(log):
            raise OfflineError("the package index cannot be reached", log, refusal)
        raise SetupError(f"uv {args[0]} failed: {_error_summary(log)}", log, refusal)


def _can_write(folder: Path) -> bool:
    nearest_existing = next(path for path in (folder, *folder.parents) if os.path.exists(path))
    return os.access(nearest_existing, os.W_OK)


def _error_summary(log: str) -> str:
    raised = re.findall(r"^\s*((?:\w*Error|(?:\w+\.)+[A-Z]\w+): .*)", log, re.MULTILINE)
    start = re.search(r"^(error:|  \u00d7)", log, re.MULTILINE)
    if raised:
        text = raised[-1]
    elif start:
        text = log[start.end() :]
    else:
        text = log
    without_box_drawing = re.sub("[\u2500-\u25ff]", " ", text)
    return one_line(without_box_drawing, 300)


@cache
def _pip_settings() -> dict[str, str]:
    """Return pip's index settings as uv's variables. uv reads its own settings, but many users have only pip's."""
    pip = pip_options()
    settings = {
        "UV_EXTRA_INDEX_URL": " ".join(_usable_places(pip.get("extra-index-url", ""))),
        "UV_FIND_LINKS": ",".join(_usable_places(pip.get("find-links", ""))),
        "UV_INSECURE_HOST": " ".join(pip.get("trusted-host", "").split()),
        "SSL_CERT_FILE": pip.get("cert", ""),
    }
    if settings["UV_EXTRA_INDEX_URL"]:
        settings["UV_INDEX_STRATEGY"] = "unsafe-best-match"  # How pip treats several indexes.
    if pip.get("no-index", "").lower() in ("1", "true", "yes", "on"):
        settings["UV_OFFLINE"] = "1"
    if not _uv_has_index():
        settings["UV_DEFAULT_INDEX"] = pip.get("index-url", "")
    return {name: value for name, value in settings.items() if value}


def _usable_places(urls: str) -> list[str]:
    # pip passes over a local index that is not there; uv would stop.
    return [url for url in urls.split() if url.startswith("http") or Path(urlparse(url).path).exists()]


def _uv_has_index() -> bool:
    if any(name in os.environ for name in ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_CONFIG_FILE")):
        return True
    user_file = Path(os.environ.get("XDG_CONFIG_HOME", "~/.config"), "uv/uv.toml").expanduser()
    for file in (Path("/etc/uv/uv.toml"), user_file):
        if file.exists() and "index" in file.read_text(errors="replace"):
            return True
    return False
