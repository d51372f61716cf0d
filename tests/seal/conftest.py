import contextlib
import os
import sys

import pytest

from pytest_autogpt.runtime.seal import mechanisms

from support.sealed import Place

BY_NAME = {mechanism.name: mechanism for mechanism in mechanisms.MECHANISMS}


@pytest.fixture(params=BY_NAME)
def mechanism(request, monkeypatch):
    """Each test that asks for this runs under every mechanism of this system."""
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
    with contextlib.ExitStack() as places:
        yield lambda *files, **settings: places.enter_context(Place(repo.path, *files, **settings))
