"""These build real environments, so they need a package index."""

import pytest

from pytest_autogpt.core.workspace import cache_root
from pytest_autogpt.runtime.python.uv import _error_summary

from support import shop
from support.trials import NewestTask

DAY = "2023-01-10T12:00Z"
SETUPTOOLS = '[build-system]\nrequires = ["setuptools>=61", "wheel", "setuptools_scm"]\nbuild-backend = "setuptools.build_meta"\n'
NEEDS_OLD_SIX = {"requirements.txt": "six", "shop/__init__.py": "import six\nassert six.__version__ == '1.16.0'\n"}
EXTENSION = """#include <Python.h>
static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "speed", NULL, -1, NULL};
PyMODINIT_FUNC PyInit_speed(void) { PyObject *m = PyModule_Create(&module); PyModule_AddIntConstant(m, "N", 1); return m; }
"""


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("AUTOGPT_CACHE_DIR", str(tmp_path / "cache"))


def test_commits_share_one_environment_of_their_day_which_can_be_rebuilt(repo):
    repo.start_shop(NEEDS_OLD_SIX, date=DAY)
    repo.fix_shop(date=DAY)
    repo.fix_shop(
        {"shop/cart.py": shop.MENDED + "X = 1", "tests/test_cart.py": shop.NEW_TEST + "from shop.cart import X"},
        date=DAY,
    )
    repo.configure(env="auto", regression="none")
    assert repo.bench("oracle", "-n", "2").reasons == ["solved"] * 2
    assert {task["environment"] for task in repo.json("bench", "tasks")} == {"dated"}
    [built] = cache_root().glob("envs/*/")
    assert "1 cached environment" in repo.cli("clean")
    assert repo.bench(repo.agent(shop.FIDDLE), "--autogpt-limit=1").reasons == ["tests_failed"]
    assert list(cache_root().glob("envs/*/")) == [built]


@pytest.mark.parametrize("raised", ["ValueError: no such extra", "packaging.requirements.InvalidRequirement: a comma"])
def test_a_failed_build_is_summed_up_by_what_it_raised(raised):
    log = f"Traceback (most recent call last):\n  ...\n{raised}\nerror: Failed to build `project`\n"
    assert _error_summary(log) == raised


def test_current_environment_is_kept_where_it_works(repo):
    assert NewestTask(repo.with_task(env="auto")).verification.environment.kind == "current"
    assert not (cache_root() / "envs").exists()


def test_offline_falls_back_and_says_so(repo, monkeypatch):
    monkeypatch.setenv("UV_OFFLINE", "1")
    monkeypatch.setenv("UV_CACHE_DIR", str(repo.folder / "empty"))
    run = repo.with_task(env="dated").bench("oracle")
    assert run.reasons == ["solved"]
    assert "index cannot be reached, so the current environment was used" in run.output


def test_pips_index_setting_is_respected(repo, monkeypatch):
    monkeypatch.setenv("PIP_INDEX_URL", "http://127.0.0.1:9/simple")
    monkeypatch.setenv("UV_HTTP_RETRIES", "0")
    for name in ("UV_DEFAULT_INDEX", "UV_INDEX_URL"):
        monkeypatch.delenv(name, raising=False)
    run = repo.with_task(env="dated").bench("oracle")
    assert "127.0.0.1:9/simple" in next(repo.path.glob(".autogpt/data/verify/*")).read_text()
    assert run.reasons == ["solved"]


@pytest.mark.toolchains
def test_generated_files_metadata_and_extension_modules(repo, tool):
    tool("cc")
    files = {
        "pyproject.toml": SETUPTOOLS
        + '[project]\nname = "shop"\ndynamic = ["version"]\n[tool.setuptools]\npackages = ["shop"]\n'
        '[tool.setuptools_scm]\nwrite_to = "shop/_version.py"\n',
        "setup.py": "from setuptools import *\nsetup(ext_modules=[Extension('shop.speed', ['shop/speed.c'])])",
        "shop/speed.c": EXTENSION,
        "shop/__init__.py": "from importlib.metadata import version\nfrom shop._version import __version__\n"
        "assert version('shop') == __version__ == '2.5'\n",
    }
    repo.start_shop(files)
    repo.git("tag", "v2.5")
    test = "from shop import speed\n\ndef test_speed():\n    assert speed.N == 2\n"
    repo.commit(
        "Double the speed", {"shop/speed.c": EXTENSION.replace('"N", 1', '"N", 2'), "tests/test_speed.py": test}
    )
    repo.configure(env="auto", regression="none")
    task = NewestTask(repo)
    agent = repo.agent("write('shop/speed.c', Path('shop/speed.c').read_text().replace(', 1)', ', 1 + 1)'))")
    attempt = task.attempt(agent)
    assert attempt.patch.count(b"diff --git") == 1
    assert task.grade(attempt).passed


def test_released_copy_of_the_project_is_never_installed(repo):
    """pytest itself depends on a project of this name."""
    pyproject = '[project]\nname = "iniconfig"\nversion = "9"\n'
    pyproject += "[tool.setuptools]\npy-modules = ['iniconfig']"
    repo.start_shop({"pyproject.toml": pyproject, "iniconfig.py": "ParseError = IniConfig = 0"})
    repo.fix_shop()
    repo.configure(env="dated")
    pins = [pin.partition("==")[0] for pin in NewestTask(repo).verification.environment.pins]
    assert "pytest" in pins
    assert "iniconfig" not in pins


@pytest.mark.toolchains
def test_recorder_works_on_python_3_7_with_pytest_5(repo):
    settings = "[tool:pytest]\naddopts = -x\n[metadata]\nclassifiers = Programming Language :: Python :: 3.7"
    repo.start_shop(
        {"setup.cfg": settings, "pyproject.toml": "", "requirements.txt": "pytest<6"}, date="2020-06-10T00:00Z"
    )
    repo.fix_shop(date="2020-06-11T00:00Z")
    repo.configure(env="dated")
    task = NewestTask(repo)
    environment = task.verification.environment
    assert environment.python == "3.7"
    assert "pytest==5.4.3" in environment.pins
    assert task.verdict(shop.MEND).passed
    assert "assert 3 == 12" in task.verdict(shop.FIDDLE).failures["tests/test_cart.py::test_many"]


def test_gettext_catalogues_are_compiled_from_each_snapshots_own_text(repo):
    path = "shop/locale/de/LC_MESSAGES/shop.po"
    catalogue = 'msgid "tea"\nmsgstr "Tee"\n'
    test = "import gettext\n\ndef test_tea():\n    assert gettext.translation('shop', 'shop/locale', ['de']).gettext('tea') == 'Tee'"
    repo.steady().start_shop({path: catalogue.replace("Tee", "Kaffee")})
    repo.commit("Translate tea", {path: catalogue, "tests/test_tea.py": test})
    repo.configure()
    task = NewestTask(repo)
    assert task.verdict("oracle").passed
    assert task.verdict(f"write({path!r}, 'not a catalogue')").reason == "tests_failed"
