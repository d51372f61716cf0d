"""What we know of programs by their names: which are linters and where they come from, and which are no linters."""

from dataclasses import dataclass
from typing import Literal

Index = Literal["pypi", "npm"]


@dataclass(frozen=True)
class Package:
    index: Index
    name: str


STANDALONE = frozenset(["ruff", "black", "isort", "codespell", "pycodestyle", "pyflakes", "yamllint", "ty", "pyrefly"])
"""Python tools that need nothing else of the group that declares them."""
PACKAGES = {
    **{name: Package("pypi", name) for name in (*STANDALONE, "flake8", "mypy", "pylint", "pydocstyle", "bandit")},
    **{name: Package("npm", name) for name in ("eslint", "prettier", "oxlint", "stylelint")},
    "lint-imports": Package("pypi", "import-linter"),
    "ast-grep": Package("pypi", "ast-grep-cli"),
    "just": Package("pypi", "rust-just"),
    # The package of this name on PyPI downloads npm's, which has the same version numbers.
    "pyright": Package("npm", "pyright"),
    "biome": Package("npm", "@biomejs/biome"),
    "tsc": Package("npm", "typescript"),
    "markdownlint": Package("npm", "markdownlint-cli"),
}
"""The programs that are installed when a check runs them. Any other must be declared by the project, or be on PATH."""
LINTERS = frozenset(
    [*PACKAGES, "basedpyright", "tsd", "xo", "standard", "gofmt", "golangci-lint", "staticcheck", "shellcheck"]
) - {"just"}
LINT_SUBCOMMANDS = {"go": ("vet",), "cargo": ("clippy", "fmt"), "deno": ("lint", "fmt")}
HOOK_RUNNERS = ("pre-commit", "prek")

PLUMBING = frozenset(
    """
    . : awk basename bash cat cd chmod command cp cut date dirname echo env eval exit export false find git
    head ln ls mkdir mv node popd printf pushd pwd python read return rm sed set sh shift sleep sort source
    tail tar tee test touch tr trap true uniq unzip wc which
    """.split()
)
"""Programs that judge no code by themselves."""
TEST_RUNNERS = frozenset(
    """
    pytest py.test unittest nosetests coverage jest vitest mocha ava tap nyc c8 karma playwright cypress
    """.split()
)
INSTALLERS = frozenset(
    """
    apt apt-get brew build choco conda corepack mamba micromamba pip pip3 pip-sync pipenv pipx poetry pdm
    rustup uv venv virtualenv
    """.split()
)
