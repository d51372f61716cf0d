"""The runtime that docs/architecture.md walks through."""

from pytest_autogpt.runtime.host import HostRuntime
from pytest_autogpt.runtime.registry import RUNTIMES

from support import runs, shop
from support.repo import PLAIN_TESTS


def test_every_command_of_a_trial_goes_through_the_runtime_and_gets_its_variables(repo, monkeypatch):
    purposes = set()

    class Marked(HostRuntime):
        def variables(self):
            return super().variables() | {"PLACE": "marked"}

        def run(self, process):
            purposes.add(process.purpose)
            assert process.env["PLACE"] == "marked"
            return super().run(process)

    monkeypatch.setattr("pytest_autogpt.runtime.registry.RUNTIMES", [Marked, *RUNTIMES])
    repo.with_task(setup_cmd="true", install_cmd="true # marked", **PLAIN_TESTS)
    assert runs.bench(repo, repo.agent(shop.MEND)).reasons == ["solved"]
    assert purposes == {"install", "setup", "tests", "agent"}
