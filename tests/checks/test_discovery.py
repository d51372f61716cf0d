"""Which of a project's commands are taken for checks, before any is tried."""

import json

import pytest

from pytest_autogpt.checks.discovery.ast_grep import find_patterns
from pytest_autogpt.checks.discovery.commands import find_commands
from pytest_autogpt.checks.discovery.settings import checks_from_settings
from pytest_autogpt.core.trees import File

RUFF = "https://example.invalid/astral-sh/ruff-pre-commit"


def tree_of(files):
    return {path: File(text.encode()) for path, text in files.items()}


def workflow(*steps, job="build", on="push", **keys):
    steps = [{"run": step} if isinstance(step, str) else step for step in steps]
    return {".github/workflows/ci.yml": json.dumps({"on": on, "jobs": {job: {"steps": steps, **keys}}})}


def hooks(*rows, repo="local", rev="v0.5.0"):
    return {".pre-commit-config.yaml": json.dumps({"repos": [{"repo": repo, "rev": rev, "hooks": rows}]})}


def scripts(**named):
    return {"package.json": json.dumps({"scripts": named})}


def commands(files):
    return [suggested.check.run for suggested in find_commands(tree_of(files)).checks]


TAKEN = {
    "options": (workflow("pip install flake8\nflake8 . \\\n  --select=E9"), ["flake8 . --select=E9"]),
    "cannot fail": (workflow("flake8 --exit-zero", "mypy . || true", {"run": "ruff check", "continue-on-error": True}), []),
    "launcher": (workflow("uv run --frozen ruff check src"), ["uv run --frozen ruff check src"]),
    "unknown tool in a lint job": (workflow("echo hi", "vulture src", job="lint"), ["vulture src"]),
    "unknown tool elsewhere": (workflow("vulture src"), []),
    "tests in a lint job": (workflow("python -m pytest", "npm ci", "go test ./...", job="checks"), []),
    "folder": (workflow({"run": "eslint .", "working-directory": "web"}), ["cd web && eslint ."]),
    "earlier lines": (workflow("cd api\nFILES=src\nmypy $FILES"), ["cd api && FILES=src && mypy $FILES"]),
    "variable": (workflow({"run": "mypy .", "env": {"MYPYPATH": "stubs"}}), ["export MYPYPATH=stubs && mypy ."]),
    "beside an expression": (workflow("echo ${{ matrix.os }}\nruff check"), ["ruff check"]),
    "in a pipe": (workflow("set -o pipefail\nruff check | tee out"), ["bash -eo pipefail -c 'ruff check | tee out'"]),
    "in a loop": (workflow("for f in a b; do flake8 $f; done"), ["bash -e -c 'for f in a b; do flake8 $f; done'"]),
    "job's variable": (workflow("cargo clippy", env={"RUSTFLAGS": "-Dwarnings", "A": 1}), ["export RUSTFLAGS=-Dwarnings && cargo clippy"]),
    "tox's variable": ({"tox.ini": "[testenv:a]\nsetenv = MYPYPATH={toxinidir}/s\ncommands = mypy ."}, ["export MYPYPATH=./s && mypy ."]),
    "switched off": ({**workflow({"run": "mypy .", "if": False}), "tox.ini": "[testenv:a]\nignore_outcome = true\ncommands = mypy"}, []),
    "odd shapes": ({"pyproject.toml": "[tool]\ntox = 3", ".gitlab-ci.yml": "a: !!bool b", "package.json": "[" * 5000}, []),
    "nightly": (workflow("ruff check", on="schedule"), []),
    "action": (workflow({"uses": "astral-sh/ruff-action@v3", "with": {"src": "src"}}), ["ruff check src"]),
    "gitlab": ({".gitlab-ci.yml": "lint:\n  before_script: !reference [.a, b]\n  script: [pip install ruff, ruff check]\n"}, ["ruff check"]),
    "make, whole": ({"Makefile": "TY := ty\nlint:\n\t@$(TY) check\n\toxlint\n"}, ["make lint"]),
    "make and CI, once": ({"Makefile": "lint:\n\truff check\n", **workflow("ruff check")}, ["ruff check"]),
    "make, less its tests": ({"Makefile": "check: lint\n\tpytest\n\tmypy .\nlint:\n\truff check\n"}, ["make lint", "mypy ."]),
    "make, less its install": ({"Makefile": "lint: env\n\t.venv/bin/ruff check\nenv:\n\tpip install ruff\n"}, ["ruff check"]),
    "make, less its fixer": ({"Makefile": "lint:\n\tblack .\n\tflake8\n"}, ["flake8"]),
    "a circle": ({"Makefile": "lint: lint\n\tmake lint\n\tblack .\n"}, []),
    "just": ({"justfile": "lint dir='.':\n    ruff check\ntest:\n    pytest\n"}, ["just lint"]),
    "package scripts": (scripts(lint="eslint .", types="tsc -b", check="npm run lint && npm run types"), ["npm run lint", "npm run types"]),
    "node's own runner": (scripts(check="node --run fix", fix="eslint --fix"), []),
    "inside the tests' script": ({**scripts(test="xo && ava"), **workflow("npm test")}, ["xo"]),
    "tox.ini": ({"tox.ini": "[tox]\nenvlist = py3{11,12}, lint\n[testenv]\ncommands =\n  !lint: pytest\n  lint: flake8 {posargs:src}\n"}, ["flake8 src"]),
    "tox in TOML": ({"pyproject.toml": "[tool.tox.env.typing]\ncommands = [['mypy', {replace = 'posargs', default = ['a b']}]]"}, ["mypy 'a b'"]),
    "a gate that fixes": (workflow("ruff check --fix --exit-non-zero-on-fix"), ["ruff check --fix --exit-non-zero-on-fix"]),
    "hooks, one by one": ({**hooks({"id": "ruff"}, {"id": "ruff-format"}, repo=RUFF), **workflow("pre-commit run -a")}, ["pre-commit run ruff --all-files", "pre-commit run ruff-format --all-files"]),
    "hooks that see no code": (hooks({"id": "a", "entry": "x", "stages": ["commit-msg"]}, {"id": "b", "entry": "pytest"}), []),
    "broken files": ({"pyproject.toml": "[", "package.json": "[]", ".pre-commit-config.yaml": "repos: 3", "tox.ini": "x", ".github/workflows/a.yml": "{"}, []),
}  # fmt: skip


@pytest.mark.parametrize(("files", "expected"), TAKEN.values(), ids=TAKEN)
def test_lint_commands_are_taken_as_the_project_runs_them(files, expected):
    assert commands(files) == expected


LEFT_OUT = {
    "formatter": (workflow("black ."), "changes files"),
    "fixer": (scripts(lint="eslint --fix ."), "changes files"),
    "script that is called a formatter": ({"Makefile": "format:\n\tpython tidy.py\n", "tidy.py": ""}, "changes files"),
    "any formatter": (workflow("clang-format -i a.c", job="lint"), "changes files"),
    "script that is called a fix": ({"Makefile": "lint-fix:\n\tpython tidy.py\n", "tidy.py": ""}, "changes files"),
    "generator": (scripts(**{"build:types": "tsc"}), "changes files"),
    "watcher": (scripts(check="tsc -w"), "does not end"),
    "failure put off": (workflow("black --check . || FAILED=1"), "cannot fail"),
    "failure lost in a pipe": (workflow("ruff check | tee out"), "cannot fail"),
    "unknown tool in a deployment": (workflow("npx surge", job="check-and-deploy"), "deployment"),
    "late subcommand": (workflow("python setup.py sdist upload", job="lint"), "deploy"),
    "secret of its job": (workflow("sonar-scanner", job="quality", env={"SONAR_TOKEN": "${{ secrets.A }}"}), "secret"),
    "nox": (workflow("nox -s lint"), "environment of its own"),
    "deploys": (workflow("./deploy.sh", job="checks"), "deploy"),
    "script that publishes": ({"lint.sh": "ruff check\ngit push\n", **workflow("sh lint.sh")}, "deploy"),
    "secret in its text": (workflow("sonar-lint ${{ secrets.KEY }}"), "secret"),
    "secret in its step": (workflow({"run": "ruff check", "env": {"A": "${{ secrets.KEY }}"}}), "secret"),
    "value of the runner": (workflow({"run": "flake8 $ALL", "env": {"ALL": "${{ steps.a.b }}"}}), "only its runner"),
    "hook that publishes": (hooks({"id": "a", "entry": "twine upload"}), "publish"),
    "hook with no package": (hooks({"id": "house-style"}, repo="https://example.invalid/ours"), "no package"),
    "namesake of a hook": (hooks({"id": "black"}, repo="https://example.invalid/ours"), "no package"),
    "hook at a branch": (hooks({"id": "ruff"}, repo=RUFF, rev="main"), "no version"),
    "hook in an image": (hooks({"id": "a", "entry": "x", "language": "docker"}), "docker"),
}


@pytest.mark.parametrize(("files", "words"), LEFT_OUT.values(), ids=LEFT_OUT)
def test_what_cannot_be_a_check_is_named_with_the_reason(files, words):
    suggestions = find_commands(tree_of(files))
    assert suggestions.checks == []
    [why] = suggestions.left_out.values()
    assert words in why


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"pyproject.toml": "[tool.ruff.format]\n"}, ["ruff check .", "ruff format --check ."]),
        ({"setup.cfg": "[mypy]\n", "src/a/__init__.py": "", "tests/__init__.py": ""}, ["mypy src"]),
        ({"mypy.ini": "[mypy]\nfiles = src\n"}, ["mypy"]),
        ({"tsconfig.json": '{"files": [], "references": [{"path": "a"}]}'}, ["tsc --build"]),
    ],
)
def test_command_is_made_from_a_tools_settings(files, expected):
    assert [suggested.check.run for suggested in checks_from_settings(tree_of(files))] == expected


def test_projects_own_ast_grep_rules_are_patterns():
    rules = "id: no-eval\nlanguage: Python\nrule: {matches: evals}\nignores: [tests/**]\n---\nid: bad\nrule: {kin: x}\n"
    files = {
        "sgconfig.yml": "ruleDirs: [rules]\nutilDirs: [utils]\n",
        "rules/all.yml": rules,
        "utils/a.yml": "id: evals\nrule: {pattern: eval($A)}\n",
    }
    suggestions = find_patterns(tree_of(files))
    [suggested] = suggestions.checks
    assert suggested.check.pattern["utils"] == {"evals": {"pattern": "eval($A)"}}
    assert suggested.check.paths == ("*", "!tests/**")
    assert list(suggestions.left_out) == ["the ast-grep rule bad"]


@pytest.mark.parametrize(
    ("path", "text"),
    [
        (".github/workflows/ci.yml", "jobs:\n\tlint: {}\n"),
        (".pre-commit-config.yaml", "```yaml\nrepos: []\n```\n"),
        ("package.json", '{"scripts": {"lint": "eslint ."},}'),
    ],
)
def test_file_that_cannot_be_parsed_is_named(repo, path, text):
    said = repo.with_task({path: text}).cli("init")
    assert f"the commands of {path}: it cannot be read (" in said
