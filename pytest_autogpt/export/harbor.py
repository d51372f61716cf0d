"""Harbor task folders. Each holds its snapshot, so it needs no clone."""

import io
import json
import shlex
import shutil
import tarfile
from collections.abc import Iterable
from pathlib import Path

import tomlkit

from pytest_autogpt import runners
from pytest_autogpt.core.records import Verification
from pytest_autogpt.core.trees import EXECUTABLE, SUBMODULE, SYMLINK, Tree
from pytest_autogpt.execution.patch import make_patch
from pytest_autogpt.export import scripts
from pytest_autogpt.tasks.context import TaskContext
from pytest_autogpt.tasks.statements import write_prompt

_DOCKERFILE = """\
FROM python:{python}
WORKDIR /app
COPY requirements.txt /tmp/requirements.txt
RUN pip install --no-cache-dir -r /tmp/requirements.txt
ADD snapshot.tar /app
RUN git init -q && git add -Af && git -c user.name=Developer -c user.email=developer@example.invalid commit -qm Snapshot
{build}ENV PYTHONPATH={path}
"""
_TEST = """\
#!/bin/bash
mkdir -p /logs/verifier
echo 0 > /logs/verifier/reward.txt
cd /app
{path}:/tests
python -I /tests/check.py restore
{setup}
rm -f /logs/verifier/results.jsonl
export AUTOGPT_RECORDER='{{"results": "/logs/verifier/results.jsonl", "snapshot": "/app"}}'
PYTEST_ADDOPTS='-p _autogpt_recorder' {command}
python -I /tests/check.py reward > /logs/verifier/reward.txt
"""


def write_harbor(out: Path, cases: Iterable[tuple[TaskContext, Verification]]) -> dict[Path, int]:
    """Returns `out`, with the number of tasks in it."""
    written = 0
    for case, found in cases:
        folder = out / case.task.id
        for name, content in _files(case, found).items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode(errors="replace"))
            (folder / name).chmod(0o755 if name.endswith(".sh") else 0o644)
        shutil.copyfile(Path(runners.__file__).with_name("recorder.py"), folder / "tests/_autogpt_recorder.py")
        shutil.copyfile(Path(__file__).with_name("harbor_check.py"), folder / "tests/check.py")
        written += 1
    return {out: written}


def _files(case: TaskContext, found: Verification) -> dict[str, str | bytes]:
    bench, protection = case.bench, case.protection(found)
    protected = {path: file for path, file in case.fixed.items() if protection.covers(path)}
    protected |= {path: case.fixed[path] for path in ("pyproject.toml", "setup.cfg", "tox.ini") if path in case.fixed}
    path = scripts.import_path(case, "/app")
    # Installed for its metadata and generated files. PYTHONPATH comes first, so /app is what is imported.
    version = f"SETUPTOOLS_SCM_PRETEND_VERSION={case.builder.version}"
    build = f"RUN {version} pip install --no-deps -e . || {version} pip install --no-deps .\n"
    settings = {
        "schema_version": "1.4",
        "metadata": {"title": case.task.title, "date": case.task.date},
        "agent": {"timeout_sec": float(bench.timeout)},
        "verifier": {"timeout_sec": float(bench.test_timeout)},
    }
    return {
        "instruction.md": write_prompt(case),
        "task.toml": tomlkit.dumps(settings),
        "environment/Dockerfile": _DOCKERFILE.format(
            python=scripts.python_version(case, found),
            build=build if found.environment.build else "",
            path=path.partition("=")[2],
        ),
        "environment/requirements.txt": "\n".join([*scripts.requirements(case, found), ""]),
        "environment/snapshot.tar": _tar(case.shown),
        "solution/fix.patch": make_patch(case.shown, case.fixed),
        "solution/solve.sh": "#!/bin/bash\nset -e\ncd /app\ngit apply /solution/fix.patch\n",
        "tests/protected.tar": _tar(protected),
        "tests/required.json": json.dumps({"tests": [*found.targets, *found.kept], "cases": found.case_counts}),
        "tests/test.sh": _TEST.format(
            path=path,
            setup=f"sh -c {shlex.quote(bench.setup_cmd)}" if bench.setup_cmd else "",
            command="sh -c " + shlex.quote(bench.test_cmd.replace("{tests}", shlex.join(case.task.test_files))),
        ),
    }


def _tar(tree: Tree) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for path, file in sorted(tree.items()):
            entry = tarfile.TarInfo(path)
            entry.mode = 0o755 if file.mode == EXECUTABLE else 0o644
            if file.mode == SYMLINK:
                entry.type, entry.linkname = tarfile.SYMTYPE, file.text
                archive.addfile(entry)
            elif file.mode != SUBMODULE:
                entry.size = len(file.data)
                archive.addfile(entry, io.BytesIO(file.data))
    return buffer.getvalue()
