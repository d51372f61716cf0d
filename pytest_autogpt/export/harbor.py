"""Harbor task folders. Each holds its snapshot, so it needs no clone."""

import io
import json
import shlex
import shutil
import tarfile
from collections.abc import Iterable
from pathlib import Path

import tomlkit

from pytest_autogpt.core.diffs import make_patch
from pytest_autogpt.core.trees import EXECUTABLE, SUBMODULE, SYMLINK, Tree
from pytest_autogpt.export.tasks import ExportedTask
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
{path}:/tests
python -I /tests/check.py restore
{setup}
rm -f /logs/verifier/results.jsonl
export AUTOGPT_RECORDER='{{"results": "/logs/verifier/results.jsonl", "snapshot": "/app"}}'
PYTEST_ADDOPTS='-p _autogpt_recorder' {command}
python -I /tests/check.py reward > /logs/verifier/reward.txt
"""


def write_harbor(out: Path, tasks: Iterable[ExportedTask], timeout: float) -> dict[Path, int]:
    """Return `out`, with the number of tasks in it."""
    written = 0
    for item in tasks:
        folder = out / item.context.task.id
        for name, content in _files(item, timeout).items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode(errors="replace"))
            (folder / name).chmod(0o755 if name.endswith(".sh") else 0o644)
        shutil.copyfile(RECORDER_FILE, folder / "tests/_autogpt_recorder.py")
        shutil.copyfile(Path(__file__).with_name("harbor_check.py"), folder / "tests/check.py")
        written += 1
    return {out: written}


def _files(item: ExportedTask, timeout: float) -> dict[str, str | bytes]:
    context, found = item.context, item.verification
    tests, protection = context.settings, context.protection(found)
    protected = {path: file for path, file in context.fixed.items() if protection.covers(path)}
    protected |= {
        path: context.fixed[path] for path in ("pyproject.toml", "setup.cfg", "tox.ini") if path in context.fixed
    }
    shown = context.shown if tests.hide_tests else context.with_test_data(context.shown, found)
    path = item.import_path("/app")
    # Installed for its metadata and generated files. PYTHONPATH comes first, so /app is what is imported.
    version = f"SETUPTOOLS_SCM_PRETEND_VERSION={item.version}"
    build = f"RUN {version} pip install --no-deps -e . || {version} pip install --no-deps .\n"
    settings = {
        "schema_version": "1.4",
        "metadata": {"title": context.task.title, "date": context.task.date},
        "agent": {"timeout_sec": float(timeout)},
        "verifier": {"timeout_sec": float(tests.test_timeout)},
    }
    return {
        "instruction.md": write_prompt(context),
        "task.toml": tomlkit.dumps(settings),
        "environment/Dockerfile": _DOCKERFILE.format(
            python=item.python,
            build=build if found.environment.build else "",
            path=path.partition("=")[2],
        ),
        "environment/requirements.txt": "\n".join([*item.requirements(), ""]),
        "environment/snapshot.tar": _tar(shown),
        "solution/fix.patch": make_patch(shown, context.fixed),
        "solution/solve.sh": "#!/bin/bash\nset -e\ncd /app\ngit apply /solution/fix.patch\n",
        "tests/protected.tar": _tar(protected),
        "tests/required.json": json.dumps(
            {"tests": [*found.fail_to_pass, *found.pass_to_pass], "cases": found.case_counts}
        ),
        "tests/test.sh": _TEST.format(
            path=path,
            setup=f"sh -c {shlex.quote(item.setup_cmd)}" if item.setup_cmd else "",
            command="sh -c " + shlex.quote(tests.test_cmd.replace("{tests}", shlex.join(context.task.test_files))),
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
