import os
import sys
import tempfile
from pathlib import Path

import pytest

pytestmark = [pytest.mark.toolchains, pytest.mark.skipif(os.geteuid() != 0, reason="the other tests show it already")]


def test_the_seal_holds_for_a_user_who_is_not_root(repo, tool):
    project = Path(__file__).parents[2]
    argv = [tool("bwrap"), "--dev-bind", "/", "/"]
    # Python and the project may lie in folders that only root can enter.
    needed = {Path(sys.base_prefix).resolve(), Path(sys.prefix).resolve(), project}
    closed = {folder for path in needed for folder in path.parents if not folder.stat().st_mode & 0o001}
    for folder in sorted(closed):
        argv += ["--tmpfs", folder]
    for path in sorted(needed):
        for folder in reversed(path.parents):
            if any(map(folder.is_relative_to, closed)):
                argv += ["--perms", "755", "--dir", folder]
        argv += ["--ro-bind", path, path]
    with tempfile.TemporaryDirectory(dir="/tmp") as home:
        os.chown(home, 65534, 65534)
        argv += [tool("setpriv"), "--reuid=65534", "--regid=65534", "--clear-groups", "--inh-caps=-all", "env", "-i"]
        argv += [
            "PATH=/usr/bin:/bin",
            f"HOME={home}",
            f"TMPDIR={home}",
            "CI=true",
            sys.executable,
            "-m",
            "pytest",
            "-q",
        ]
        tests = ["tests/seal/test_files.py", "tests/seal/test_network.py", "tests/seal/test_caches.py"]
        done = repo.run(*argv, "-pno:cacheprovider", *tests, cwd=project)
    assert done.returncode == 0, done.stdout + done.stderr
