"""A user's fixtures count by what they change, or by their code where that cannot be seen before paying."""

import pytest

from support import shop

pytestmark = pytest.mark.usefixtures("_unsupervised")

HEAD = "import dataclasses, os, pathlib, pytest, pytest_autogpt\n"
WAYS_TO_TELL = {
    "a file in a temporary folder": """
@pytest.fixture
def autogpt_snapshot(autogpt_snapshot, tmp_path):
    (tmp_path / "settings").write_text(WORD)
    autogpt_snapshot.env["TOLD_IN"] = str(tmp_path / "settings")
    return autogpt_snapshot
""",
    "a variable of the process": """
@pytest.fixture(autouse=True)
def tell(monkeypatch):
    monkeypatch.setenv("TOLD", WORD)
""",
    "a fixture that the attempt asks for": """
@pytest.fixture
def tell(autogpt_snapshot):
    autogpt_snapshot.env["TOLD"] = WORD

@pytest.fixture
def autogpt_attempt(tell, autogpt_attempt):
    return autogpt_attempt
""",
    "an attribute of the agent that is not plain": """
class Told(pytest_autogpt.CommandAgent):
    def command(self, job):
        return dataclasses.replace(super().command(job), env={**job.snapshot.env, "TOLD": self.profile.name})

@pytest.fixture
def autogpt_agent(pytestconfig):
    agent = Told(pytestconfig.option.autogpt_agent)
    agent.profile = pathlib.Path(WORD)
    return agent
""",
}


@pytest.mark.parametrize("way", WAYS_TO_TELL)
def test_what_a_fixture_tells_the_agent_is_part_of_the_attempt(repo, way):
    agent = repo.with_flags(1).agent("note('told', os.environ.get('TOLD') or Path(os.environ['TOLD_IN']).read_text())")
    for word in ("one", "three", "one"):
        repo.write({".autogpt/conftest.py": f"{HEAD}WORD = {word!r}\n{WAYS_TO_TELL[way]}"})
        assert repo.bench(agent).reasons == ["no_change"]
    assert repo.noted("told") == ["one", "three"]


def test_variables_count_alike_on_workers(repo):
    configure = "def pytest_configure():\n    os.environ['SET_EARLY'] = str(os.getpid())\n"
    fixture = WAYS_TO_TELL["a variable of the process"]
    repo.with_flags(1).write({".autogpt/conftest.py": f"{HEAD}WORD = 'one'\n{configure}{fixture}"})
    assert not repo.bench("noop").items[0]["replayed"]
    assert repo.bench("noop", "-n1").items[0]["replayed"]


def test_an_attempt_is_not_graded_until_the_fixture_has_handed_it_in(repo):
    fixture = f"""
@pytest.fixture
def autogpt_attempt(autogpt_attempt, autogpt_snapshot):
    assert os.path.exists({str(repo.notes / "up")!r})
    assert "True" in (autogpt_snapshot.path / "shop/flag0.py").read_text()
    return dataclasses.replace(autogpt_attempt, patch=b"")
"""
    agent = repo.with_flags(1).agent(shop.SWITCH_ON)
    repo.write({".autogpt/conftest.py": HEAD + fixture})
    assert repo.bench(agent).reasons == ["harness"]
    assert "Every verdict is up to date" in repo.cli("bench", "regrade")
    (repo.notes / "up").touch()
    assert repo.bench(agent).reasons == ["no_change"]
    assert repo.agent_runs == 1
