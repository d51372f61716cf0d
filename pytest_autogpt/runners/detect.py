"""Recognising a project's test runner, for its first config."""

import json
import re
import shlex
from pathlib import Path

from pytest_autogpt.core.config import Bench

_PYTHON_FILES = ("pyproject.toml", "setup.py", "setup.cfg", "pytest.ini", "tox.ini")
# Histories change package managers, so each snapshot picks by the lock file that it has.
_NODE_SETUP = (
    "if [ -f pnpm-lock.yaml ]; then npx --yes pnpm@9 install --no-frozen-lockfile --prefer-offline --shamefully-hoist "
    "--config.manage-package-manager-versions=false --config.package-manager-strict=false; "
    "elif [ -f package-lock.json ]; then npm install --prefer-offline --no-audit --no-fund; "
    'else npm install --prefer-offline --no-audit --no-fund --legacy-peer-deps --before="$AUTOGPT_DATE"; fi'
)


def detect_commands(root: Path) -> tuple[str, str]:
    """``test_cmd`` and ``setup_cmd``."""
    if not any((root / name).exists() for name in _PYTHON_FILES):
        runner = _node_runner(root / "package.json")
        if runner:
            return f"npx --no-install {runner} {{tests}}", _NODE_SETUP
        if (root / "go.mod").exists():
            return "go test {tests}", _go_setup(root / "go.mod")
        if (root / "Cargo.toml").exists():
            return "cargo test {tests}", "cargo fetch"
    return Bench.test_cmd, Bench.setup_cmd


def _go_setup(go_mod: Path) -> str:
    """Commits from before Go modules have no go.mod, and get one under today's name."""
    found = re.search(r'^module\s+"?([^\s"]+)', go_mod.read_text(errors="replace"), re.MULTILINE)
    name = shlex.quote(found[1] if found else "project")
    return f"if [ -f go.mod ]; then go mod download; else go mod init {name} && go mod tidy; fi"


def _node_runner(package_json: Path) -> str | None:
    try:
        package = json.loads(package_json.read_bytes())
        names = {*package.get("devDependencies", {}), *package.get("dependencies", {})}
        names.update(package.get("scripts", {}).get("test", "").split())
    except (OSError, ValueError, AttributeError):
        return None
    return "vitest run" if "vitest" in names else "jest" if "jest" in names else None
