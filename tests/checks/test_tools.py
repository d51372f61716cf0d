"""The real tools, installed from their indexes. Each old finding moves, and only the new one may be reported."""

import json

import pytest

from support import runs, shop
from support.repo import SHELL_TESTS

pytestmark = pytest.mark.toolchains

PRE_COMMIT = "repos:\n- repo: https://example.invalid/ruff\n  rev: abc123  # frozen: v{}\n  hooks:\n  - id: ruff\n"
ESLINT = {"eslint.config.mjs": "export default [{rules: {'no-eval': 'error', 'no-var': 'warn'}}];\n"}
CARGO = {"Cargo.toml": '[package]\nname = "a"\nversion = "0.1.0"\nedition = "2021"\n'}
GO = {"go.mod": "module a\n\ngo 1.19\n"}
GO_HEAD = 'package a\n\nimport "fmt"\n'

# The command, a path, a line with an old finding, one with a new finding, part of its text, and other files.
CASES = {
    "ruff": (
        "ruff check {files}",
        "a.py",
        "import os",
        "import sys",
        "`sys`",
        {"ruff.toml": "lint.select = ['F']"},
    ),
    "old ruff": (
        "ruff check {files}",
        "a.py",
        "import os",
        "import sys",
        "`sys`",
        {".pre-commit-config.yaml": PRE_COMMIT.format("0.0.280")},
    ),
    "ruff in a script": (
        "sh lint.sh",
        "a.py",
        "import os",
        "import sys",
        "`sys`",
        {"lint.sh": "ruff check --select F a.py\n"},
    ),
    "ruff format": (
        "uv run ruff format --check {files}",
        "a.py",
        "x=1",
        "y=2",
        "would rewrite",
        {},
    ),
    "flake8": ("flake8 {files}", "a.py", "x=1", "y = z", "F821", {}),
    "black": ("black --check {files}", "a.py", "x=1", "y=2", "would rewrite", {}),
    "mypy": (
        "mypy {files}",
        "a.py",
        "x: int = ''",
        "y: str = 1",
        "[assignment]",
        {"mypy.ini": "[mypy]\npretty = true\n"},
    ),
    "pyright": ("pyright {files}", "a.py", "x: int = ''", "y: str = 1", "not assignable", {}),
    "eslint": ("eslint {files}", "a.js", "eval('a');", "var b = eval('b');", "no-eval", ESLINT),
    "biome": ("biome lint {files}", "a.js", "debugger;", "eval('b');", "noGlobalEval", {}),
    "tsc": (
        "tsc --noEmit",
        "a.ts",
        "let a: number = '';",
        "let b: string = 1;",
        "TS2322",
        {"tsconfig.json": "{}"},
    ),
    "gofmt": (
        "gofmt -l {files}",
        "a.go",
        "package a\n\nvar  a = 1\n",
        "var  b = 2",
        "would rewrite",
        GO,
    ),
    "go vet": (
        "go vet ./...",
        "a.go",
        GO_HEAD + 'func A() { fmt.Printf("%d") }',
        'func B() { fmt.Printf("%s") }',
        "%s",
        GO,
    ),
    "clippy": (
        "cargo clippy -- -D warnings",
        "src/lib.rs",
        "pub fn a() -> u8 { return 1; }",
        "pub fn b(v: &Vec<u8>) -> u8 { v[0] }",
        "&Vec",
        CARGO,
    ),
}


def has_its_kind(files, path):
    return any(name.endswith(path[path.rindex(".") :]) for name in files)


def checked(repo, command, before, edits, **bench):
    # The real fix touches none of these files, so the tool runs only on the edits.
    paths = [*sorted({"*." + path.rpartition(".")[2] for edit in edits for path in edit}), "!/shop/*"]
    before = {path: "" for edit in edits for path in edit if not has_its_kind(before, path)} | before
    repo.commit("Open the shop", {"shop/cart.py": shop.BROKEN, **before})
    repo.commit(
        "Fix the total",
        {"shop/cart.py": shop.MENDED, "tests/test_cart.sh": "grep -q quantity$ shop/cart.py\n"},
    )
    repo.configure(
        tables={"checks": {"c": {"run": command, "paths": paths}}},
        **SHELL_TESTS,
        env="auto",
        **bench,
    )
    results = []
    for edit in edits:
        writes = "".join(f"write({path!r}, {text!r})\n" for path, text in edit.items())
        [trial] = runs.bench(repo, repo.agent(shop.MEND + writes)).trials
        results.append(trial.checks["c"])
    return results


@pytest.mark.parametrize(("command", "path", "old", "new", "words", "others"), CASES.values(), ids=CASES)
def test_tool_reports_only_the_new_finding(repo, command, path, old, new, words, others):
    comment = "// Moved."
    if path.endswith(".py"):
        comment = "# Moved."
    moved = f"{comment}\n{old}\n"
    edits = [{path: moved.replace("\n\n\n", "\n").rstrip() + "\n"}, {path: f"{moved}{new}\n"}]
    same, worse = checked(repo, command, {path: old.rstrip() + "\n", **others}, edits)
    assert same.state == "passed", same
    assert worse.state == "failed", worse
    [finding] = worse.findings
    new_line = len(moved.splitlines()) + 1
    assert finding.startswith(f"{path}:{new_line}: ")
    assert words in finding


@pytest.mark.parametrize("command", ["ruff format --check {files}", "black --check {files}"])
def test_formatter_is_not_escaped_by_tidying_elsewhere_or_by_a_file_that_it_cannot_parse(repo, command):
    edits = [{"old.py": "a = 1\n", "new.py": "z=[1,2]\n"}, {"scratch.py": "def (:\n"}]
    tidied_elsewhere, unparsable = checked(repo, command, {"old.py": "a=1\n"}, edits)
    assert tidied_elsewhere.state == "failed"
    assert unparsable.state == "failed"


def test_prettier_is_taken_from_the_hook_that_pins_it(repo):
    hooks = {"repos": [{"repo": "x/mirrors-prettier", "rev": "v3.1.0", "hooks": [{"id": "prettier"}]}]}
    before = {".pre-commit-config.yaml": json.dumps(hooks), "a.js": "a();\n"}
    tidy, untidy = checked(repo, "prettier --check {files}", before, [{"a.js": "b();\n"}, {"a.js": "b( )\n"}])
    assert tidy.state == "passed"
    assert untidy.state == "failed"


@pytest.mark.parametrize(
    ("declared", "version"),
    [
        (
            {
                ".pre-commit-config.yaml": PRE_COMMIT.format("0.1.4"),
            },
            "0.1.4",
        ),
        ({"requirements-dev.txt": "ruff==0.1.6\n"}, "0.1.6"),
        ({}, "0.1.9"),
    ],
    ids=["hook", "pin", "date"],
)
def test_tool_has_the_version_of_the_commits_day(repo, declared, version):
    repo.time = 1703500000  # 25 December 2023
    checked(repo, f"ruff --version > {repo.notes}/version", declared, [{"a.py": "x = 1\n"}])
    assert repo.noted("version") == [f"ruff {version}"]


def test_check_runs_in_the_seal(repo, tool):
    tool("bwrap")
    command = f"test ! -e {repo.path}/shop && ruff check --select F {{files}}"
    clean, unclean = checked(repo, command, {}, [{"a.py": "x = 1\n"}, {"a.py": "import os\n"}], runtime="sealed")
    assert clean.state == "passed"
    assert "`os`" in unclean.findings[0]


def test_hook_keeps_to_its_excludes_and_the_agent_can_run_it(repo):
    repo_of_hooks = {"repo": "x/ruff-pre-commit", "rev": "v0.5.0", "hooks": [{"id": "ruff", "args": ["--fix"]}]}
    before = {
        ".pre-commit-config.yaml": json.dumps({"exclude": "^old/", "repos": [repo_of_hooks]}),
        "a.py": "",
        "old/a.py": "",
    }
    edits = [{"old/a.py": "import os\n"}, {"a.py": "import os\n"}]
    excluded, unclean = checked(repo, "pre-commit run ruff-check --all-files", before, edits, runtime="sealed")
    assert excluded.state == "passed"
    assert unclean.findings == ("a.py:1: the check would rewrite `import os`",)

    lints = f"write('a.py', 'import os\\n'); os.system('pre-commit run -a; ruff --version > {repo.notes}/version')"
    assert runs.bench(repo, repo.agent(shop.MEND + lints)).trials[0].accepted
    assert repo.noted("version") == ["ruff 0.5.0"]


def test_agent_finds_no_release_of_the_project_among_a_tools_dependencies(repo):
    """black depends on pathspec, which this project is."""
    old = {"pathspec/__init__.py": "ON = 0\n", "requirements-dev.txt": "black==24.2.0\n"}
    repo.commit("Begin", old)
    repo.commit("Switch it on", {"pathspec/__init__.py": "ON = 1\n", "tests/test_on.sh": "grep -q 1 pathspec/*.py\n"})
    repo.configure(tables={"checks": {"c": {"run": "black --check ."}}}, **SHELL_TESTS, env="auto", runtime="sealed")
    search = """
views = Path(os.environ["VIRTUAL_ENV"]).parent.glob("tools/*/shared/0/black")
for site in (view.resolve().parent for view in views):
    note("seen", [os.access(site / name / "__init__.py", os.R_OK) for name in ("black", "pathspec")])
"""
    runs.bench(repo, repo.agent(search))
    assert repo.noted("seen") == ["[True, False]"]
