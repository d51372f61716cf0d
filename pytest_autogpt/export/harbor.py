"""Harbor task folders. Each holds its snapshot, so it needs no clone."""

import io
import tarfile
from collections.abc import Iterable
from pathlib import Path

import tomlkit

from pytest_autogpt.core.diffs import make_patch
from pytest_autogpt.core.trees import EXECUTABLE, SUBMODULE, SYMLINK, Tree
from pytest_autogpt.export.tasks import VERIFIER_FILE, Export, ExportedTask, NotExportableError
from pytest_autogpt.runners.pytest import RECORDER_FILE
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
export PYTHONPATH={path}:/tests
python -I /tests/check.py restore
{setup}
rm -f /logs/verifier/results.jsonl
export AUTOGPT_RECORDER='{{"results": "/logs/verifier/results.jsonl", "snapshot": "/app"}}'
PYTEST_ADDOPTS='-p _autogpt_recorder' {command}
python -I /tests/check.py reward /tests/required.json /logs/verifier/results.jsonl > /logs/verifier/reward.txt
"""


def write_harbor(out: Path, tasks: Iterable[ExportedTask], timeout: float) -> Export:
    """Write a folder in `out` for each task."""
    written = 0
    left_out = {}
    for item in tasks:
        try:
            item.check_targets()
        except NotExportableError as error:
            left_out[f"task {item.context.task.id}"] = str(error)
            continue
        for name, content in _files(item, timeout).items():
            _write(out / item.context.task.id / name, content)
        written += 1
    return Export(written={out: written}, left_out=left_out)


def _write(path: Path, content: str | bytes) -> None:
    if isinstance(content, str):
        content = content.encode(errors="replace")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    path.chmod(_permissions(is_executable=path.suffix == ".sh"))


def _files(item: ExportedTask, timeout: float) -> dict[str, str | bytes]:
    context = item.context
    shown = context.shown
    if not context.settings.hide_tests:
        shown = context.with_test_data(shown, item.verification)
    settings = {
        "schema_version": "1.4",
        "metadata": {"title": context.task.title, "date": context.task.date},
        "agent": {"timeout_sec": float(timeout)},
        "verifier": {"timeout_sec": float(context.settings.test_timeout)},
    }
    test_script = _TEST.format(path=item.python_path("/app"), setup=item.setup_line(), command=item.test_line())
    return {
        "instruction.md": write_prompt(context),
        "task.toml": tomlkit.dumps(settings),
        "environment/Dockerfile": _dockerfile(item),
        "environment/requirements.txt": "\n".join([*item.requirements(), ""]),
        "environment/snapshot.tar": _tar(shown),
        "solution/fix.patch": make_patch(shown, context.fixed),
        "solution/solve.sh": "#!/bin/bash\nset -e\ncd /app\ngit apply /solution/fix.patch\n",
        "tests/_autogpt_recorder.py": RECORDER_FILE.read_bytes(),
        "tests/check.py": VERIFIER_FILE.read_bytes(),
        "tests/protected.tar": _tar(_protected_files(item)),
        "tests/required.json": item.required_tests("/app"),
        "tests/test.sh": test_script,
    }


def _dockerfile(item: ExportedTask) -> str:
    build = ""
    if item.verification.environment.build:
        # It is installed for its metadata and generated files. PYTHONPATH still has /app imported.
        version = f"SETUPTOOLS_SCM_PRETEND_VERSION={item.version}"
        build = f"RUN {version} pip install --no-deps -e . || {version} pip install --no-deps .\n"
    return _DOCKERFILE.format(python=item.python, build=build, path=item.python_path("/app"))


def _protected_files(item: ExportedTask) -> Tree:
    protection = item.context.protection(item.verification)
    return {
        path: file
        for path, file in item.context.fixed.items()
        if protection.covers(path) or path in ("pyproject.toml", "setup.cfg", "tox.ini")
    }


def _permissions(*, is_executable: bool) -> int:
    if is_executable:
        return 0o755
    return 0o644


def _tar(tree: Tree) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for path, file in sorted(tree.items()):
            entry = tarfile.TarInfo(path)
            entry.mode = _permissions(is_executable=file.mode == EXECUTABLE)
            if file.mode == SYMLINK:
                entry.type = tarfile.SYMTYPE
                entry.linkname = file.text
                archive.addfile(entry)
            elif file.mode != SUBMODULE:
                entry.size = len(file.data)
                archive.addfile(entry, io.BytesIO(file.data))
    return buffer.getvalue()
