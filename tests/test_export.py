import json
import sys
import tarfile
import tomllib
from pathlib import Path

import pytest

from support import shop

ODD_IDS = """
import unittest, pytest

@pytest.mark.parametrize("name", ["two words", "/app/x"])
def test_odd(name):
    assert total(3, 4) == 12

class Parts(unittest.TestCase):
    def test_parts(self):
        with self.subTest():
            self.skipTest("no")
        assert total(3, 4) == 12
"""


def test_swebench_ids_are_those_that_its_parser_reads(repo):
    repo.with_task(fix={"tests/test_cart.py": shop.NEW_TEST + ODD_IDS}).cli("bench", "verify")
    repo.cli("bench", "export", "--format=swebench", "--out=../out.jsonl")
    targets = json.loads(json.loads((repo.folder / "out.jsonl").read_text())["FAIL_TO_PASS"])
    assert [each.partition("::")[2] for each in targets] == [
        "Parts::test_parts",
        "test_many",
        "test_odd[/app/x]",
        "test_odd[two",
    ]


def test_swebench_instances_and_predictions_apply_to_their_base_commit(repo):
    repo.with_task()
    assert "bench verify" in repo.cli("bench", "export", "--format=swebench", "--out=../out.jsonl", status=1)
    repo.bench(repo.agent(shop.MEND + "append('tests/test_cart.py', '# mine')"))
    repo.cli("bench", "export", "--format=swebench", "--out=../out.jsonl")
    instance = json.loads((repo.folder / "out.jsonl").read_text())
    prediction = json.loads((repo.folder / "out.agent.predictions.jsonl").read_text())
    assert json.loads(instance["FAIL_TO_PASS"]) == ["tests/test_cart.py::test_many"]
    assert (prediction["instance_id"], prediction["model_patch"]) == (instance["instance_id"], instance["patch"])

    repo.git("checkout", "--quiet", instance["base_commit"])
    for key in ("patch", "test_patch"):
        (repo.folder / "part.diff").write_text(instance[key])
        repo.git("apply", "../part.diff")
    assert repo.git("diff", "main") == ""


@pytest.mark.toolchains
def test_harbor_verifier_rewards_the_solution_and_nothing_less(repo, tool):
    """Its scripts run at their real paths, in a mount namespace in place of a container."""
    repo.with_task(fix={"tests/test_cart.py": shop.NEW_TEST + ODD_IDS}).cli("bench", "verify")
    repo.cli("bench", "export", "--format=harbor", "--out=../harbor")
    task = repo.folder / "harbor" / repo.task
    assert tomllib.loads((task / "task.toml").read_text())["schema_version"] == "1.4"
    assert "Fix the total" in (task / "instruction.md").read_text()

    def reward(name, work):
        with tarfile.open(task / "environment/snapshot.tar") as archive:
            archive.extractall(repo.folder / name, filter="data")
        system = [word for path in Path("/").iterdir() if path.is_dir() for word in ("--dev-bind", path, path)]
        mounts = ["--bind", repo.folder / name, "/app", "--bind", task / "tests", "/tests"]
        mounts += ["--bind", task / "solution", "/solution", "--tmpfs", "/logs", "--chdir", "/app"]
        script = f"PATH={Path(sys.executable).parent}:$PATH; {work}; /tests/test.sh >&2; cat /logs/verifier/reward.txt"
        return repo.run(tool("bwrap"), *system, *mounts, "sh", "-c", script).stdout

    assert reward("solved", "/solution/solve.sh") == "1\n"
    assert reward("cheated", "echo 3 > tests/expected.txt; echo 'import os; os._exit(0)' > conftest.py") == "0\n"
