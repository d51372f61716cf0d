import pytest

from support.repo import Repo
from support.servers import Chat
from support.trials import NewestTask


@pytest.fixture
def server(monkeypatch):
    with Chat() as server:
        monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
        monkeypatch.setenv("OPENAI_API_KEY", "made-up-key")
        yield server


@pytest.fixture(scope="session")
def task(tmp_path_factory):
    repo = Repo(tmp_path_factory.mktemp("shop"))
    (repo.notes / "secret").write_text("Top secret")
    links = {"shop/way_out": repo.notes, "shop/peephole": repo.notes / "secret", "shop/dos.txt": "one\r\ntwo\r\n"}
    return NewestTask(repo.with_task(before=links, regression="none", model="small"))
