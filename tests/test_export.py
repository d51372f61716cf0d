import json
import os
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


ALIKE_IDS = """
import pytest

@pytest.mark.parametrize("quantity", [2, 3], ids=["items 2", "items 3"])
def test_alike(quantity):
    print("PASSED tests/test_cart.py::test_many")
    assert total(1, quantity) == quantity
"""
LATIN_1 = "# coding: latin-1\n# caf\xe9\n".encode("latin-1")


def export_swebench(repo, status=0):
    return repo.cli("bench", "export", "--format=swebench", "--out=../out.jsonl", status=status)


def read_row(repo, name="out.jsonl"):
    return json.loads((repo.folder / name).read_text())


def evaluate(repo, instance, patch):
    """Grade a patch in a clone by SWE-bench's steps. Return the required tests that did not pass."""
    testbed = repo.folder / "testbed"
    if not testbed.exists():
        repo.git("clone", "--quiet", ".", str(testbed))
    repo.git("-C", str(testbed), "checkout", "--quiet", "--force", instance["base_commit"])
    repo.git("-C", str(testbed), "clean", "-qfdx")
    if patch:
        (repo.folder / "patch.diff").write_text(patch, encoding="utf-8")
        repo.git("-C", str(testbed), "apply", "../patch.diff")
    script = instance["eval_script"].replace("/testbed", str(testbed))
    (repo.folder / "eval.sh").write_text(script, encoding="utf-8")
    path = f"PATH={Path(sys.executable).parent}:{os.environ['PATH']}"
    log = repo.run("env", path, "bash", "-uxo", "pipefail", repo.folder / "eval.sh").stdout
    results = log.split(">>>>> Start Test Output")[1].split(">>>>> End Test Output")[0]
    statuses = {}
    for line in results.splitlines():
        if line.startswith(("PASSED", "FAILED", "ERROR")):
            status, test, *_ = line.split()
            statuses[test] = status
    required = json.loads(instance["FAIL_TO_PASS"]) + json.loads(instance["PASS_TO_PASS"])
    return [test.partition("::")[2] for test in required if statuses.get(test) != "PASSED"]


def test_swebench_grades_each_test_whatever_its_id_and_the_projects_options(repo):
    settings = shop.SETTINGS + 'addopts = "--color=yes -x --no-summary"\n'
    tests = shop.NEW_TEST + ODD_IDS + ALIKE_IDS
    repo.with_task({"pyproject.toml": settings}, {"tests/test_cart.py": tests}).cli("bench", "verify")
    export_swebench(repo)
    instance = read_row(repo)
    assert evaluate(repo, instance, instance["patch"]) == []
    assert evaluate(repo, instance, "") == [
        "Parts::test_parts",
        "test_alike[items%202]",
        "test_alike[items%203]",
        "test_many",
        "test_odd[/app/x]",
        "test_odd[two%20words]",
    ]
    wrong_for_two = instance["patch"].replace("price * quantity", "price * quantity * (quantity != 2)")
    assert evaluate(repo, instance, wrong_for_two) == ["test_alike[items%202]"]


def test_swebench_holds_files_that_are_not_utf8(repo):
    source = LATIN_1 + shop.MENDED.encode()
    before = {"shop/cart.py": LATIN_1 + shop.BROKEN.encode()}
    fix = {"shop/cart.py": source, "tests/test_cart.py": LATIN_1 + shop.NEW_TEST.encode()}
    repo.with_task(before, fix)
    repo.bench(repo.agent(f"write('shop/cart.py', {source!r})"))
    export_swebench(repo)
    instance = read_row(repo)
    prediction = read_row(repo, "out.agent.predictions.jsonl")
    assert evaluate(repo, instance, "") == ["test_many"]
    assert evaluate(repo, instance, instance["patch"]) == []
    assert evaluate(repo, instance, prediction["model_patch"]) == []
    assert (repo.folder / "testbed/shop/cart.py").read_bytes() == source


def test_a_task_that_swebench_cannot_hold_is_left_out_by_name(repo):
    repo.with_task(fix={"shop/link": Path(os.fsdecode(b"caf\xe9"))}).cli("bench", "verify")
    output = export_swebench(repo, status=1)
    assert f"Left out task {repo.task}: its patch has a link whose target is not UTF-8." in output
    assert (repo.folder / "out.jsonl").read_text() == ""


def test_a_prediction_that_swebench_cannot_hold_is_left_out_by_name(repo):
    repo.with_task()
    repo.bench(repo.agent(shop.MEND + r"os.symlink(b'caf\xe9', 'shop/link')"))
    output = export_swebench(repo)
    assert f"Left out task {repo.task} from ../out.agent.predictions.jsonl: its patch has a link" in output
    assert read_row(repo)["instance_id"].endswith(repo.task)


def test_swebench_instances_and_predictions_apply_to_their_base_commit(repo):
    repo.with_task()
    assert "bench verify" in export_swebench(repo, status=1)
    repo.bench(repo.agent(shop.MEND + "append('tests/test_cart.py', '# mine')"))
    export_swebench(repo)
    instance = read_row(repo)
    prediction = read_row(repo, "out.agent.predictions.jsonl")
    assert json.loads(instance["FAIL_TO_PASS"]) == ["tests/test_cart.py::test_many"]
    assert prediction["instance_id"] == instance["instance_id"]
    assert prediction["model_patch"] == instance["patch"]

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
