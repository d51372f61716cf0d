import pytest

from pytest_autogpt.store.store import Store


@pytest.fixture
def store(repo, monkeypatch):
    monkeypatch.setattr("os.fsync", lambda descriptor: None)
    repo.start_shop()
    with Store(repo.path) as opened:
        opened._db.query("PRAGMA synchronous = OFF")
        yield opened
