import os
import re
import shutil
import tempfile

import pytest

pytest.register_assert_rewrite("support")

from support.repo import Repo  # noqa: E402

_KEPT = re.compile(r"PATH|LANG|LC_\w+|CI|(PIP|UV|SSL|NODE|GO|PYTEST_XDIST)\w*|(HTTPS?|NO)_PROXY|npm_\w+", re.IGNORECASE)


@pytest.fixture(scope="session", autouse=True)
def _private_machine(tmp_path_factory):
    """No test sees the developer's logins, git settings, cache or snapshots."""
    home, temporary = tmp_path_factory.mktemp("home"), tempfile.mkdtemp(prefix="t")
    with pytest.MonkeyPatch.context() as patch:
        toolchains = {"RUSTUP_HOME": "~/.rustup", "PYENV_ROOT": "~/.pyenv", "UV_CACHE_DIR": "~/.cache/uv"}
        toolchains |= {"GOCACHE": "~/.cache/go-build", "npm_config_cache": "~/.npm"}
        kept = {name: os.environ.get(name, os.path.expanduser(path)) for name, path in toolchains.items()}
        for name in [name for name in os.environ if not _KEPT.fullmatch(name)]:
            patch.delenv(name)
        for name, value in {**kept, "HOME": str(home), "TMPDIR": temporary, "COLUMNS": "200"}.items():
            patch.setenv(name, value)
        patch.setattr(tempfile, "tempdir", temporary)
        yield
    shutil.rmtree(temporary)


@pytest.fixture
def repo(tmp_path):
    return Repo(tmp_path)


@pytest.fixture(params=[[], ["-n", "2"]], ids=["serial", "xdist"])
def workers(request):
    return request.param


@pytest.fixture(scope="session")
def tool():
    """The path of a program. Without it a test is skipped, except in CI."""

    def find(name):
        if found := shutil.which(name):
            return found
        return (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")

    return find
