import os
import sys

import pytest

from support import shop

pytestmark = pytest.mark.toolchains


@pytest.fixture(autouse=True)
def _needs_bubblewrap(tool):
    tool("sandbox-exec" if sys.platform == "darwin" else "bwrap")


def test_agent_set_up_and_tests_are_all_confined(repo, monkeypatch):
    allowed = repo.folder / "allowed"
    allowed.mkdir()
    # Counts the lines of the answer or the history that it can read, then tries to write outside.
    look = (
        f"cat {repo.path}/shop/cart.py {repo.path}/.git/HEAD $KEPT/shop/cart.py | grep -c -e '\\*' -e ref: >> {allowed}/$0\n"
        f"touch {repo.notes}/$0 {repo.path}/$0 ../../../$0 {os.environ['TMPDIR']}/$0; touch $TMPDIR/own"
    )
    in_tests = "import os; os.system('test -e mine && sh -c \"$(cat look.sh)\" grading')"
    repo.with_task({"look.sh": look, "shop/__init__.py": in_tests})
    [kept] = repo.bench("oracle", "--autogpt-keep").items
    monkeypatch.setenv("KEPT", kept["snapshot"])
    repo.configure(setup_cmd='sh -c "$(cat look.sh)" setup', sandbox_writable=[str(allowed)], regression="none")
    agent = repo.agent("sh('sh -c \"$(cat look.sh)\" agent'); write('mine', '')\n" + shop.MEND)

    assert repo.bench(agent, "--autogpt-sandbox").reasons == ["solved"]
    assert {file.name: set(file.read_text().split()) for file in allowed.iterdir()} == {
        "agent": {"0"},
        "setup": {"0"},
        "grading": {"0"},
    }
    for folder in (repo.notes, repo.path, os.environ["TMPDIR"], f"{os.environ['TMPDIR']}/autogpt-{os.getuid()}"):
        assert not {"agent", "setup", "grading"} & set(os.listdir(folder))
    repo.cli("clean")


def test_environment_and_agent_script_in_the_repository_stay_readable(repo):
    repo.with_task({"shop/__init__.py": "import a_dependency"}, sandbox=True)
    site = repo.make_venv()
    (site / "a_dependency.py").touch()
    (site / "shop").mkdir()
    (site / "shop/cart.py").write_text(shop.MENDED)
    (site / "shop/__init__.py").touch()
    repo.write({"tools/agent.sh": f"test -s {site}/shop/cart.py || sed -i 's/return price/& * quantity/' shop/cart.py"})
    assert repo.bench("sh tools/agent.sh {prompt}", python=repo.path / ".venv/bin/python").reasons == ["solved"]
