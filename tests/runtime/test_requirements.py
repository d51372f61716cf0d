from datetime import date

import pytest

from pytest_autogpt.runtime.python.pythons import preferred_minors
from pytest_autogpt.runtime.python.requirements import find_requirements, project_of
from pytest_autogpt.runtime.python.roots import import_roots

from support.trees import tree_of

PROJECT = '[project]\nname = "Shop"\n'


def names(files, metadata="", wide=False):
    lines = find_requirements(tree_of(files), metadata, wide=wide).lines
    return {line.partition(";")[0].strip() for line in lines} - {"setuptools"}


@pytest.mark.parametrize(
    "files",
    [
        {"pyproject.toml": PROJECT + 'dependencies = ["six"]'},
        {
            "pyproject.toml": PROJECT
            + '[project.optional-dependencies]\ntests = ["shop[x]"]\nx = ["six"]\ndocs = ["no"]'
        },
        {"pyproject.toml": '[dependency-groups]\nx = ["six"]\ntest = [{include-group = "x"}]\ndev = ["no"]'},
        {"pyproject.toml": '[dependency-groups]\ndev = ["six"]'},
        {"pyproject.toml": '[tool.poetry.group.test.dependencies]\nsix = "^1.0"'},
        {"pyproject.toml": '[tool.hatch.envs.hatch-test]\nextra-dependencies = ["six"]'},
        {"pyproject.toml": '[dependency-groups]\nx = ["six"]\n[tool.tox.env_run_base]\ndependency_groups = ["x"]'},
        {
            "requirements/tests.txt": "-r base.txt\n-e .\n",
            "requirements/base.txt": "six \\\n  --hash=sha256:0  # why",
        },
        {"requirements-dev.txt": "six", "docs/requirements.txt": "no"},
        {"tests/requirements.txt": "six\n./vendored"},
        {"setup.py": "NEEDS = ['six']\nsetup(name='shop', tests_require=NEEDS)"},
        {"setup.cfg": "[options]\ntests_require =\n  six"},
        {
            "tox.ini": "[testenv]\ndeps =\n  -r{toxinidir}/t.txt\n  docs: no\n  old: six<1\n",
            "t.txt": "six",
        },
        {
            "tox.ini": "[base]\ndeps = py{38,39}: six\n[testenv]\ndeps =\n  {[base]deps}\n  -c pins.txt",
            "pins.txt": "no==1",
        },
        {"Pipfile": '[dev-packages]\nsix = "*"'},
    ],
)
def test_test_dependencies_are_found_wherever_they_are_kept(files):
    assert names(files) == {"six", "pytest"}


def test_built_metadata_gives_extras_and_the_project_itself_is_never_required():
    metadata = (
        "Name: shop\n"
        "Requires-Dist: six\n"
        "Requires-Dist: idna; extra == 'web'\n"
        "Requires-Dist: sphinx; extra == 'docs'\n"
        "Requires-Dist: mock; python_version < '4' and extra == 'tests-no-web'\n"
        "Requires-Dist: shop[tests_no_web]; extra == 'tests'\n"
    )
    files = {"requirements-test.txt": "shop==0.9", "pytest.ini": "addopts = --cov=shop"}
    assert names(files, metadata) == {"six", "mock", "pytest", "pytest-cov"}
    assert names(files, metadata, wide=True) == {"six", "mock", "pytest", "pytest-cov", "idna"}


def test_locks_pin_and_indexes_are_kept():
    lock = ""
    for name, version in [("six", "1.1"), ("two", "1"), ("two", "2")]:
        lock += f'[[package]]\nname = "{name}"\nversion = "{version}"\n'
    index = "--extra-index-url https://packages.example.invalid/simple"
    tree = tree_of({"poetry.lock": lock, "requirements.txt": f"{index}\nidna==2.0"})
    requirements = find_requirements(tree, "", wide=False)
    assert requirements.locked == ("six==1.1",)
    assert requirements.indexes == (index,)
    assert requirements.unpinned().locked == ()
    assert requirements.unpinned().lines[:2] == ("idna", "pytest")


@pytest.mark.parametrize(
    ("packaging", "day", "message", "first"),
    [
        ("", date(2021, 6, 1), "", 9),
        ('requires-python = ">=3.10"', date(2021, 6, 1), "", 10),
        ('"Programming Language :: Python :: 3.8"', date(2023, 6, 1), "", 8),
        ("", date(2023, 6, 1), "Fix a warning on Python 3.12", 12),
        ("", date(2023, 6, 1), "Drop Python 3.7", 11),
    ],
)
def test_python_suits_the_commit(packaging, day, message, first):
    assert preferred_minors(tree_of({"pyproject.toml": packaging}), day, message)[0] == first


@pytest.mark.parametrize(
    ("paths", "roots"),
    [
        (["shop/__init__.py"], [""]),
        (["src/acme/shop/__init__.py", "examples/x/setup.py"], ["src"]),
        (["lib/shop/data.json", "lib/shop/__init__.py"], ["lib", ""]),
        (["libs/a/src/a.py", "libs/b/pyproject.toml"], ["libs/a/src", "", "libs/b"]),
    ],
)
def test_import_roots(paths, roots):
    assert import_roots(paths, paths[:1]) == roots


def test_project_in_a_subfolder():
    files = project_of(
        tree_of({"python/pyproject.toml": PROJECT + 'dependencies = ["six"]'}),
        ["python/shop/cart.py"],
    )
    assert "six" in find_requirements(files, "", wide=False).lines


def test_workspace_members_give_their_dependencies_and_never_come_from_an_index():
    root = PROJECT + 'dependencies = ["shop_types==1", "fork"]\n[tool.uv.sources]\n'
    root += 'shop-types = {workspace = true}\nfork = {git = "https://example.invalid/fork"}\n'
    files = {
        "pyproject.toml": root,
        "types/pyproject.toml": '[project]\nname = "shop-types"\ndependencies = ["six", "shop"]',
    }
    assert names(files) == {"pytest", "six", "fork"}
    assert "fork" not in find_requirements(tree_of(files), "", wide=False).indexed().lines
