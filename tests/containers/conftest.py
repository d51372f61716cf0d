import pytest

from support.containers import BASE, BASE_ARCHIVE, podman


@pytest.fixture
def own_engine(engine, tmp_path, monkeypatch):
    """A storage and a cache that no other test uses."""
    monkeypatch.setenv("ON_HOST", tmp_path.name[-12:])
    monkeypatch.setenv("AUTOGPT_CACHE_DIR", str(tmp_path / "cache"))
    podman("import", BASE_ARCHIVE, BASE)
