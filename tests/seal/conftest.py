import contextlib
import os
import sys

import pytest

from pytest_autogpt.runtime.seal import mechanisms

from support.containers import BASE
from support.sealed import SEALED, SEALED_TESTS, Place

BY_NAME = {mechanism.name: mechanism for mechanism in mechanisms.MECHANISMS}


@pytest.fixture(params=[*BY_NAME, pytest.param("Podman", marks=pytest.mark.containers)])
def mechanism(request, monkeypatch):
    """Each test that asks for this runs under every mechanism of this system, and in a container."""
    if request.param == "Podman":
        request.getfixturevalue("engine")
        for settings in (SEALED, SEALED_TESTS):
            monkeypatch.setitem(settings, "runtime", "container")
            monkeypatch.setitem(settings, "image", BASE)
        return request.param
    monkeypatch.setattr(mechanisms, "MECHANISMS", [BY_NAME[request.param]])
    try:
        mechanisms.mechanism_in_force()
    except mechanisms.NoSealError as error:
        (pytest.fail if os.environ.get("CI") and sys.platform == "linux" else pytest.skip)(str(error))
    return request.param


@pytest.fixture
def home(tmp_path, monkeypatch):
    (tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture
def place(mechanism, repo, home):
    """A function that makes a `Place` of the repository."""
    repo.git("commit", "--quiet", "--allow-empty", "--message=Start")
    with contextlib.ExitStack() as places:
        yield lambda *files, **settings: places.enter_context(Place(repo.path, *files, **SEALED | settings))
