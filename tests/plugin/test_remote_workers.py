"""Workers that start outside the repository, as those on another host do."""

import pytest

from support import school, shop
from support.repo import SHELL_TESTS


@pytest.fixture
def away(repo):
    school.build(repo, tasks=3)
    return f"--tx=popen//chdir={repo.folder}/away//env:AWAY=yes"


def test_they_select_as_the_controller_would_and_get_the_conftests_helpers(repo, away):
    repo.write({".autogpt/helper.py": "WORD = 'lesson01'", ".autogpt/conftest.py": "from helper import WORD"})
    agent = repo.agent("note('away', os.environ.get('AWAY'))\nif 'lesson01' not in prompt:\n    " + shop.SWITCH_ON)
    first = repo.bench(agent, away, "-n1")
    assert set(repo.noted("away")) == {"yes", "None"}
    assert repo.bench(agent, away, "-n1", "--lf", "--autogpt-fresh").reasons == ["no_change"]
    chosen = next(test["nodeid"] for test in first.tests if test["outcome"] == "passed")
    repo.write({"ids.txt": chosen})
    # Files of arguments came with pytest 8.2.
    if pytest.version_tuple >= (8, 2):
        chosen = "@ids.txt"
    assert repo.bench(agent, away, chosen).reasons == ["solved"]
    assert repo.agent_runs == 5


def test_one_that_cannot_start_ends_the_run(repo, away):
    repo.write({".autogpt/conftest.py": "def pytest_addoption(parser):\n    parser.addoption('--area')\n"})
    run = repo.bench("oracle", away, "--area=x")
    assert run.status == 4
    assert "--area" in run.output


def test_a_broken_one_does_not_write_off_a_valid_task(repo, away):
    repo.configure(**SHELL_TESTS, setup_cmd='test -z "$AWAY"')
    repo.cli("bench", "verify")
    (repo.notes / "other-1.dist-info").mkdir()
    run = repo.bench("oracle", f"{away}//env:PYTHONPATH={repo.notes}")
    assert run.reasons == ["harness"] * 3
    assert "valid elsewhere" in run.output
    assert {task["status"] for task in repo.json("bench", "tasks")} == {"valid"}
