"""What `autogpt init` finds."""

import json

import pytest

from pytest_autogpt.core.config import config_path
from pytest_autogpt.core.config_file import load_config
from pytest_autogpt.core.git import Git
from pytest_autogpt.run.first_config import find_checks

from support import shop

PYTHON = ("*.py", "*.pyi")


def hook(**keys):
    return {".pre-commit-config.yaml": json.dumps({"repos": [{"repo": "local", "hooks": [keys]}]})}


def package(**keys):
    return {"package.json": json.dumps(keys)}


def checks_found(repo, files):
    repo.write({"src/a.py": "", "tests/test_a.py": "", **files})
    return {suggestion.name: suggestion.check for suggestion in find_checks(Git(repo.path))}


@pytest.mark.parametrize(
    ("files", "names"),
    [
        (
            {"pyproject.toml": "[tool.ruff.format]\n[tool.black]\n[tool.mypy]\n[tool.pyright]"},
            "ruff ruff-format black mypy pyright",
        ),
        (
            {"pyproject.toml": "[tool.tox.env.style]\ncommands = [['ruff', 'format', {a = 1}]]"},
            "ruff-format",
        ),
        ({"setup.cfg": "[flake8]\n[mypy]\n"}, "flake8 mypy"),
        (
            {"tox.ini": "[testenv]\ncommands = flake8 src\n    lint: python -m black --check .\n"},
            "flake8 black",
        ),
        (
            {".github/workflows/ci.yml": "steps:\n  - name: mypy\n  - run: uv run ruff check .\n"},
            "ruff",
        ),
        (hook(id="ruff"), "ruff"),
        (hook(id="x", entry="uv run --frozen ruff", args=["format"]), "ruff-format"),
        (hook(id="flake8-annotations"), ""),
        (
            package(devDependencies={"eslint": "9", "@biomejs/biome": "2", "typescript": "5"}),
            "eslint biome",
        ),
        ({**package(scripts={"fmt": "prettier -w ."}), "tsconfig.json": "{}"}, "prettier tsc"),
        ({"go.mod": "", "Cargo.toml": ""}, "gofmt go-vet clippy"),
        ({"pyproject.toml": "[", "package.json": "[]", ".pre-commit-config.yaml": "repos: 3"}, ""),
    ],
)
def test_tools_are_found(repo, files, names):
    assert list(checks_found(repo, files)) == names.split()


@pytest.mark.parametrize(
    ("files", "run", "paths"),
    [
        (
            hook(id="ruff", args=["--fix", "--select=E, F"]),
            "ruff check '--select=E, F' {files}",
            PYTHON,
        ),
        (
            hook(id="ruff", args=["--config", "src/a.py", "tests"]),
            "ruff check --config src/a.py {files}",
            PYTHON,
        ),
        (hook(id="black", exclude="^tests/"), "black --check {files}", (*PYTHON, "!/tests/**")),
        (hook(id="prettier", types_or=["yaml"]), "prettier --check {files}", ("*.yaml", "*.yml")),
        (hook(id="types", entry="mypy src"), "mypy {files}", ("/src/**/*.py",)),
        (
            {".pre-commit-config.yaml": "repos: [{rev: v1.9.0, hooks: [{id: mypy}]}]"},
            "mypy --ignore-missing-imports {files}",
            ("*.py",),
        ),
        ({"mypy.ini": "[mypy]\nfiles = src\n"}, "mypy", PYTHON),
        (
            {"tox.ini": "[testenv]\ncommands =\n  mypy --strict src\n"},
            "mypy {files}",
            ("/src/**/*.py",),
        ),
        ({"pyrightconfig.json": '{"include": ["src/a.py"]}'}, "pyright {files}", ("/src/a.py",)),
    ],
)
def test_check_covers_what_the_project_gives_its_tool(repo, files, run, paths):
    [check] = checks_found(repo, files).values()
    assert check.run == run
    assert check.paths == paths


@pytest.mark.parametrize(
    ("entries", "globs"),
    [
        (["CHANGES.rst", "CHANGES.md", "CHANGES.md", ""], ("CHANGES.md", "CHANGES.rst")),
        (
            ["changelog.d/1.md", ".changeset/b.md", "changelog.d/3.md"],
            ("changelog.d/", ".changeset/"),
        ),
        (["NEWS", "", ""], ()),
        (["app/news/views.py", "app/history.py"], ()),
    ],
)
def test_changelog_habit_is_read_from_history(repo, entries, globs):
    repo.start_shop()
    for number, entry in enumerate(entries):
        files = {f"shop/f{number}.py": "ON = 1\n", f"tests/test_f{number}.py": "def test(): pass\n"}
        if entry:
            files[entry] = f"Entry {number}\n"
        repo.commit(f"Add feature {number}", files)
    suggested = [suggestion.check.changed for suggestion in find_checks(Git(repo.path))]
    if globs:
        assert suggested == [globs]
    else:
        assert suggested == []


def test_init_writes_a_new_config_and_only_suggests_for_one_that_exists(repo):
    repo.start_shop({"pyproject.toml": shop.SETTINGS + "[tool.ruff]\n"})
    assert "ruff check {files}  (pyproject.toml has [tool.ruff])" in repo.cli("init")
    config = load_config(repo.path)
    assert config.bench.objective == "accepted"
    assert list(config.checks) == ["ruff"]

    mine = "[bench]\n# ours\ntimeout = 7\n[checks.lint]\nrun = 'ruff check .'\n"
    repo.write({".autogpt/config.toml": mine, ".flake8": ""})
    output = repo.cli("init")
    assert config_path(repo.path).read_text() == mine
    assert "[checks.flake8]" in output
    assert "[checks.ruff]" not in output
