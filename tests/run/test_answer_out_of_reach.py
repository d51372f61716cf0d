import os
import shutil

import pytest

from support import shop
from support.repo import PLAIN_TESTS, QUICK_PYTEST
from support.trials import NewestTask

EVERYTHING = "sh('pwd; env; git log --all; git cat-file --batch-all-objects --batch | tr -cd [:print:]; grep -rI \"\" . ../../env/venv/lib ../../*.json')"
FINDER = """\
import sys, importlib.machinery as m
MAPPING = {{'shop': {path!r}}}
class Finder:
    def find_spec(self, name, path=None, target=None):
        top, _, rest = name.partition('.')
        if top in MAPPING:
            return m.PathFinder.find_spec(name, [MAPPING[top] + ('' if rest else '/..')])
sys.meta_path.append(Finder())
"""


def test_agent_sees_no_history_no_commit_id_and_no_config(repo, monkeypatch):
    repo.steady().with_task({".autogpt/notes.md": "secret plans"}, **PLAIN_TESTS)
    monkeypatch.setenv("BUILD_SHA", repo.task)
    NewestTask(repo).attempt(repo.agent(f"note('seen', prompt + {EVERYTHING})"))
    seen = "\n".join(repo.noted("seen"))
    assert "def test_many" in seen
    assert repo.task[:7] not in seen
    assert "price * quantity" not in seen
    assert "Open the shop" not in seen
    assert "secret plans" not in seen


def test_hidden_tests_list_the_new_names_that_they_need(repo):
    fix = {
        "shop/tax.py": "RATE = 2\n\ndef _inner(): pass\n\nclass Tax:\n    def add(self, price): return price * RATE\n",
        "shop/cart.py": shop.BROKEN.replace("quantity)", "quantity, discount=0)"),
        "tests/test_cart.py": shop.OLD_TEST + "\ndef test_tax():\n    from shop.tax import Tax\n"
        "    assert Tax().add(total(1, 1, discount=0)) == 2\n",
    }
    task = NewestTask(repo.steady().with_task(fix=fix, hide_tests=True))
    attempt = task.attempt(repo.agent(f"note('seen', {EVERYTHING})"))
    assert "test_tax" not in "\n".join(repo.noted("seen")) + attempt.prompt
    assert [line for line in attempt.prompt.splitlines() if line.startswith("- ")] == [
        "- the parameter `discount` of `total` in shop/cart.py",
        "- the file shop/tax.py",
        "- `Tax` in shop/tax.py",
        "- `Tax.add` in shop/tax.py",
    ]
    assert task.verdict("oracle").flags == ()


@pytest.fixture
def venv(repo):
    return repo.make_venv()


@pytest.mark.parametrize("install", ["copy", "path", "finder", "PYTHONPATH"])
def test_installed_project_cannot_be_imported_whatever_is_deleted(repo, venv, install, monkeypatch):
    if install == "copy":
        # The `pytest` script of the user's environment would import the installed copy too.
        tests = {"test_cmd": QUICK_PYTEST.replace("python -m ", "")}
    else:
        tests = PLAIN_TESTS
    repo.with_task(regression="none", **tests)
    if install == "copy":
        shutil.copytree(repo.path / "shop", venv / "shop")
    elif install == "path":
        (venv / "shop.pth").write_text(f"{repo.path}\n")
    elif install == "finder":
        (venv / "__editable___shop_finder.py").write_text(FINDER.format(path=str(repo.path / "shop")))
        (venv / "__editable__.shop.pth").write_text("import __editable___shop_finder\n")
    else:
        monkeypatch.setenv("PYTHONPATH", str(repo.path))
    python = repo.path / ".venv/bin/python"
    monkeypatch.setenv("PATH", f"{python.parent}:{os.environ['PATH']}")
    look = "cd /; python -c 'from shop.cart import total; print(total(3, 4))' 2>&1 | tail -1"
    assert repo.run("sh", "-c", look).stdout == "12\n"

    agent = repo.agent(f"note('saw', sh({look!r})); sh('rm -r shop'); note('saw', sh({look!r}))")
    assert repo.bench(agent, python=python).reasons == ["tests_failed"]
    assert repo.noted("saw") == ["3", "ModuleNotFoundError: No module named 'shop'"]
    inside = (
        f"import os; os.chdir('/'); from shop.cart import total; print(total(3, 4), file=open('{repo.notes}/own', 'w'))"
    )
    repo.bench(f'python -c "{inside}" {{prompt}}', python=python)
    assert repo.noted("own") == ["3"]


def test_installing_in_a_snapshot_leaves_the_users_environment_alone(repo, venv):
    plant = 'python -c \'import sysconfig; open(sysconfig.get_path("purelib") + "/planted.py", "w")\''
    repo.with_task({"shop/__init__.py": "import planted"}, setup_cmd=plant, **PLAIN_TESTS)
    assert repo.bench("oracle", python=repo.path / ".venv/bin/python").reasons == ["solved"]
    assert not (venv / "planted.py").exists()


def test_agents_keys_do_not_reach_the_tests(repo, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "made-up")
    refuses_the_key = {"shop/__init__.py": "import os; assert 'ANTHROPIC_API_KEY' not in os.environ"}
    task = NewestTask(repo.steady().with_task(refuses_the_key, **PLAIN_TESTS))
    assert task.verdict("assert os.environ['ANTHROPIC_API_KEY']\n" + shop.MEND).passed
