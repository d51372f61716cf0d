"""The stand-in for package managers."""

import os
import subprocess
import sys

import pytest

from pytest_autogpt.core import launchers


@pytest.mark.parametrize(
    ("command", "ran"),
    [
        ("uv run --frozen --group lint ruff check", "ruff check"),
        ("uvx ruff@0.5.0 check", "ruff check"),
        ("poetry run tools/a.py x", "python tools/a.py x"),
        ("pnpm lint --quiet", "npm run --silent lint -- --quiet"),
        ("npx --no-install ruff", "ruff"),
        ("npx absent", "npx absent"),
        ("uv lock --check", "uv lock --check"),
    ],
)
def test_it_runs_what_is_installed_and_leaves_the_rest_to_the_real_program(tmp_path, command, ran):
    for name in ("ruff", "python", "npm", "npx", "uv"):
        (tmp_path / name).write_text(f'#!/bin/sh\necho {name} "$@"\n')
        (tmp_path / name).chmod(0o755)
    (tmp_path / "package.json").write_text('{"scripts": {"lint": "x"}}')
    argv = [sys.executable, "-I", "-S", launchers.__file__, "/stand-ins", *command.split()]
    done = subprocess.run(argv, cwd=tmp_path, env={**os.environ, "PATH": str(tmp_path)}, capture_output=True, text=True)
    assert done.stdout.strip() == ran
