"""Which release of a tool a project asks for."""

import json

import pytest

from pytest_autogpt.checks.versions import Versions
from pytest_autogpt.core.shell import calls_in
from pytest_autogpt.core.trees import File

HOOK = {".pre-commit-config.yaml": "repos: [{repo: a/ruff-pre-commit, rev: v0.2.0, hooks: [{id: ruff}]}]"}


def wanted(files, command="ruff check"):
    versions = Versions({path: File(text.encode()) for path, text in files.items()})
    [call] = calls_in(command)
    package = versions.package_of(call)
    if not package:
        return None
    if package.index == "npm":
        return versions.npm_requirement(package, call)
    return versions.requirements(package, call)[0].lines


@pytest.mark.parametrize(
    "files",
    [
        {"setup.py": "DEV = ['ruff==0.1.0']\nsetup(extras_require={'dev': DEV + other()})"},
        {"setup.cfg": "[options.extras_require]\nlint =\n  ruff==0.1.0\n"},
        {"pyproject.toml": "[project]\nname = 'a'\n[project.optional-dependencies]\nlint = ['ruff==0.1.0']"},
        {
            "pyproject.toml": "[dependency-groups]\nlint = ['ruff>=0']",
            "uv.lock": "[[package]]\nname = 'ruff'\nversion = '0.1.0'",
        },
        {"tox.ini": "[testenv:lint]\ndeps = ruff==0.1.0\n"},
        {".github/workflows/a.yml": "on: push\njobs: {a: {steps: [{run: pip install -U ruff==0.1.0}]}}"},
        {"requirements/lint.txt": "ruff==0.1.0", **HOOK},
    ],
    ids=["setup.py", "setup.cfg", "extra", "lock file", "tox", "CI", "before a hook"],
)
def test_pin_is_found_wherever_it_is(files):
    assert wanted(files) == ("ruff==0.1.0",)


def test_hook_or_command_may_pin_it():
    assert wanted(HOOK) == ("ruff==0.2.0",)
    assert wanted(HOOK, "uvx ruff@0.3.0 check") == ("ruff==0.3.0",)


def test_launchers_options_name_packages():
    assert wanted({}, "uvx --with flake8-bugbear==24.2.6 flake8") == ("flake8", "flake8-bugbear==24.2.6")
    assert wanted({}, "uvx -q --from house-tools==1.0 house-lint") == ("house-tools==1.0",)


def test_any_declared_tool_comes_with_its_group():
    assert wanted({"requirements-lint.txt": "vulture==2.0\nrich\n"}, "python -m vulture") == ("vulture==2.0", "rich")
    assert wanted({"package.json": json.dumps({"devDependencies": {"knip": "^5"}})}, "npx knip") == "knip@^5"


def test_program_that_nothing_declares_is_never_looked_up_by_its_name():
    assert wanted({}, "house-lint") is None


def test_project_is_never_installed_as_its_own_tool():
    assert wanted({"pyproject.toml": "[project]\nname = 'flake8'\n"}, "flake8") is None
