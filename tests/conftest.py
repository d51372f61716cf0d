import os
import re
import shutil
import tempfile
from pathlib import Path

import pytest

from pytest_autogpt.core.workspace import wait_for_removals

pytest.register_assert_rewrite("support")

from support import preloaded, steady, unsupervised  # noqa: E402
from support.repo import Repo  # noqa: E402

_KEPT = re.compile(r"PATH|LANG|LC_\w+|CI|(PIP|UV|SSL|NODE|GO|PYTEST_XDIST)\w*|(HTTPS?|NO)_PROXY|npm_\w+", re.IGNORECASE)


# The runs that tests start need none of these, and start sooner without them.
_QUICK_START = "--assert=plain -pno:anyio -pno:hypothesispytest -pno:pytest_cov -pno:timeout -pno:unraisableexception"


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """Some tests wait for a timeout, so one more worker than there are cores keeps them busy."""
    return os.cpu_count() + 1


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
        patch.setenv("PYTEST_ADDOPTS", _QUICK_START)
        # Under xdist, the folder above is the one that this session's workers share.
        shared = tmp_path_factory.getbasetemp().parent if "PYTEST_XDIST_WORKER" in os.environ else home
        patch.setenv("TEST_RESULTS", str(shared / "results"))
        preloaded.start()
        patch.setattr(tempfile, "tempdir", temporary)
        steady.install()
        unsupervised.install()
        yield
    wait_for_removals()
    shutil.rmtree(temporary)


@pytest.fixture
def repo(tmp_path):
    return Repo(tmp_path)


@pytest.fixture
def _unsupervised(monkeypatch):
    monkeypatch.setenv(unsupervised.SWITCH, "1")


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


@pytest.fixture
def engine(tmp_path_factory, monkeypatch):
    """Podman, with one cache for the whole session, so that an image is searched once."""
    assert shutil.which("podman"), "run these with `make test-containers`"
    assert os.geteuid() != 0, "run these with `make test-containers`"
    monkeypatch.setenv("AUTOGPT_CACHE_DIR", str(Path(os.environ["TEST_RESULTS"]).with_name("cache")))
