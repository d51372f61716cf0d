"""The product as users get it: built, installed outside the checkout, on each Python and pytest that we support."""

import os
import subprocess
import tomllib
import zipfile
from pathlib import Path

import pytest

from pytest_autogpt.runtime.python.pythons import Pythons

from support.tools import uv_in

pytestmark = pytest.mark.install

ROOT = Path(__file__).parents[2]
# Between them these use all that we ask of pytest and xdist, and the errors of msgspec.
PLUGIN_TESTS = [
    "tests/plugin/test_items.py",
    "tests/plugin/test_store_faults.py",
    "tests/plugin/test_examples.py::test_other_fixtures_can_be_overridden",
    "tests/evolution/test_loop.py::test_agents_and_filters_from_hooks_are_used",
    "tests/builtin/test_loop.py::test_it_plans_acts_and_evaluates_through_the_plugin",
]


def run(*argv, **options):
    done = subprocess.run(argv, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout[-5000:] + done.stderr
    return done.stdout


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    """Built from the source archive, so that this is checked too."""
    folder = tmp_path_factory.mktemp("dist")
    uv_in(folder).run("build", f"--out-dir={folder}", ROOT)
    return next(folder.glob("*.whl"))


def python(version, folder):
    found = Pythons().find(version, uv_in(folder))
    return found or (pytest.fail if os.environ.get("CI") else pytest.skip)(f"Python {version} is not at hand")


def test_the_wheel_holds_the_whole_package_and_nothing_else(wheel):
    shipped = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    listed = run("git", "ls-files", "--cached", "--others", "--exclude-standard", "pytest_autogpt", cwd=ROOT)
    assert shipped == set(listed.split())
    assert "pytest_autogpt/py.typed" in shipped


@pytest.mark.parametrize(("version", "resolution"), [("3.11", "lowest-direct"), ("3.13", "highest")])
def test_installed_in_an_environment(wheel, tmp_path, version, resolution):
    uv, venv = uv_in(tmp_path), tmp_path / "venv"
    uv.run("venv", f"--python={python(version, tmp_path)}", venv)
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    direct = [
        *project["dependencies"],
        *project["optional-dependencies"]["builtin"],
        "pytest-cov>=5",
        "pytest-timeout>=2.3",
    ]
    uv.run("pip", "install", f"--python={venv}", "--compile-bytecode", f"--resolution={resolution}", wheel, *direct)
    # Not `python -m`, which would import the checkout.
    assert " passed" in run(venv / "bin/pytest", "-q", "-pno:cacheprovider", *PLUGIN_TESTS, cwd=ROOT)


def test_installed_as_a_tool_it_runs_the_demo_and_uses_the_projects_environment(wheel, repo):
    folders = {"UV_TOOL_DIR": str(repo.folder / "tools"), "UV_TOOL_BIN_DIR": str(repo.folder / "bin")}
    uv_in(repo.folder, folders).run(
        "tool", "install", f"--python={python('3.13', repo.folder)}", "--compile-bytecode", wheel
    )
    autogpt = repo.folder / "bin/autogpt"

    output = run(autogpt, "demo", cwd=repo.notes)
    assert "These figures come from scripted agents" in output
    # How many tasks it takes depends on which trials are in flight when it has its answer.
    assert "Use tidy: it is proven better than baseline on accepted patches (100% against " in output
    assert '"Leave no debugging output behind": followed 100%' in output
    assert "Promoted house-rules, in AGENTS.md" in output
    assert "Promoted keep-it-short" not in output
    assert os.listdir(repo.notes) == []

    repo.with_task(before={"shop/__init__.py": "import only_in_the_venv\n"})
    (repo.make_venv() / "only_in_the_venv.py").touch()
    assert "1 passed" in run(autogpt, "bench", "run", "--agent", "oracle", cwd=repo.path)
    assert "[builtin] extra" in repo.run(autogpt, "bench", "run", "--agent", "builtin").stderr
