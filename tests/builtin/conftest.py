import pytest

from pytest_autogpt.runtime.host import HostRuntime
from pytest_autogpt.runtime.protocol import Finished

from support import preloaded
from support.repo import Repo
from support.servers import Chat
from support.trials import NewestTask


@pytest.fixture
def server(monkeypatch):
    with Chat() as server:
        monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
        monkeypatch.setenv("OPENAI_API_KEY", "made-up-key")
        yield server


@pytest.fixture(autouse=True)
def _start_with_openai_imported(monkeypatch):
    """Importing it is most of a run's time. Runs through the plugin, and those with a short timeout, start as usual."""
    really_run = HostRuntime.run
    module = "pytest_autogpt.agents.builtin"

    def run(runtime, process):
        if process.argv[-1] != module or process.timeout < 60:
            return really_run(runtime, process)
        done = preloaded.run_module(module, [], cwd=process.cwd, env=process.env, stdin=process.stdin)
        return Finished(
            exit_code=done.returncode,
            timed_out=False,
            duration_s=0,
            stdout=done.stdout.encode(),
            stderr=done.stderr.encode(),
        )

    monkeypatch.setattr(HostRuntime, "run", run)


@pytest.fixture(scope="session")
def task(tmp_path_factory):
    repo = Repo(tmp_path_factory.mktemp("shop"))
    (repo.notes / "secret").write_text("Top secret")
    links = {"shop/way_out": repo.notes, "shop/peephole": repo.notes / "secret", "shop/dos.txt": "one\r\ntwo\r\n"}
    return NewestTask(repo.steady().with_task(before=links, regression="none", model="small"))
