"""SWE-bench instances, and each variant's predictions, as JSON Lines."""

import json
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from pytest_autogpt.analysis.outcomes import Outcomes
from pytest_autogpt.core.diffs import apply_patch
from pytest_autogpt.core.records import Trial
from pytest_autogpt.export.patches import text_patch
from pytest_autogpt.export.tasks import VERIFIER_FILE, Export, ExportedTask, NotExportableError, exported_names
from pytest_autogpt.runners.pytest import RECORDER_FILE
from pytest_autogpt.store.identity import CODE
from pytest_autogpt.store.store import Store

_ROOT = "/testbed"
_END_OF_FILE = "END_OF_AUTOGPT_FILE"

# SWE-bench reads results from the log, between the two markers. pytest's own log will not do: a
# project's options change its form, tests print into it, and SWE-bench cuts an id at its first space.
# So pytest runs before the first marker, and the verifier prints what the recorder saw.
# SWE-bench turns tracing on, which would print each marker twice.
_EVAL_SCRIPT = """\
#!/bin/bash
set +x
exec 2>&1
cd {root}
tools=$(mktemp -d)
{tools}
export PYTHONPATH={python_path}:"$tools"
{reset_tests}
git apply --whitespace=nowarn "$tools/tests.patch"
{setup}
export AUTOGPT_RECORDER='{{"results": "'"$tools"'/results.jsonl", "snapshot": "{root}"}}'
PYTEST_ADDOPTS='-p _autogpt_recorder' {command}
echo
echo '>>>>> Start Test Output'
python -I "$tools/check.py" list "$tools/required.json" "$tools/results.jsonl"
echo '>>>>> End Test Output'
"""

Row = dict[str, object]


def write_swebench(out: Path, tasks: Iterable[ExportedTask], variants: Sequence[Outcomes], store: Store) -> Export:
    """Write the instances to `out`, and the predictions beside it."""
    files: dict[Path, list[Row]] = {out: []}
    left_out = {}
    for item in tasks:
        try:
            instance = _instance(item)
        except NotExportableError as error:
            left_out[f"task {item.context.task.id}"] = str(error)
            continue
        files[out].append(instance)
        for variant in variants:
            for repeat, trial in enumerate(_trials(item, variant), 1):
                path = _predictions_file(out, variant.name, repeat)
                try:
                    prediction = _prediction(item, variant.name, store.files(trial).patch.read_bytes())
                except NotExportableError as error:
                    left_out[f"task {item.context.task.id} from {path}"] = str(error)
                    continue
                files.setdefault(path, []).append(prediction)
    out.parent.mkdir(parents=True, exist_ok=True)
    for path, rows in files.items():
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return Export(written={path: len(rows) for path, rows in files.items()}, left_out=left_out)


def _instance(item: ExportedTask) -> Row:
    context = item.context
    task = context.task
    if task.recipe:
        raise NotExportableError("it is made from today's code, which only harbor can hold")
    item.check_targets()
    tests = _test_paths(item)
    test_patch = text_patch(context.before, context.fixed, tests)
    instance: Row = {
        "repo": f"local/{_project_name(item)}",
        "instance_id": _instance_id(item),
        "base_commit": task.parent,
        "environment_setup_commit": task.commit,
        "patch": text_patch(context.before, context.fixed, context.paths - tests),
        "test_patch": test_patch,
        "problem_statement": task.prompt,
        "hints_text": "",
        "created_at": task.date,
        "version": item.version,
        "FAIL_TO_PASS": json.dumps(list(exported_names(item.verification.fail_to_pass))),
        "PASS_TO_PASS": json.dumps(list(exported_names(item.verification.pass_to_pass))),
        "image": f"{_project_name(item)}:{task.id}",
        "eval_script": _eval_script(item, tests, test_patch),
        "log_parser": "parse_log_pytest",
        "eval_type": "pass_and_fail",
        "python": item.python,
        "requirements": item.requirements(),
    }
    try:
        json.dumps(instance, ensure_ascii=False).encode()
    except UnicodeEncodeError:
        raise NotExportableError("the name of one of its files is not UTF-8") from None
    return instance


def _eval_script(item: ExportedTask, tests: set[str], test_patch: str) -> str:
    tools = {
        "_autogpt_recorder.py": RECORDER_FILE.read_text(),
        "check.py": VERIFIER_FILE.read_text(),
        "required.json": item.required_tests(_ROOT) + "\n",
        "tests.patch": test_patch,
    }
    writes = [f"cat > \"$tools/{name}\" <<'{_END_OF_FILE}'\n{text}{_END_OF_FILE}" for name, text in tools.items()]
    parent = item.context.task.parent
    resets = [f"git checkout {parent} -- {path} || rm -f {path}" for path in map(shlex.quote, sorted(tests))]
    return _EVAL_SCRIPT.format(
        root=_ROOT,
        tools="\n".join(writes),
        python_path=item.python_path(_ROOT),
        reset_tests="\n".join(resets),
        setup=item.setup_line(),
        command=item.test_line(),
    )


def _trials(item: ExportedTask, variant: Outcomes) -> Iterator[Trial]:
    trials = variant.scored.get(item.context.task.id, [])
    for trial in sorted(trials, key=lambda trial: trial.repeat):
        # After a rebase, a patch may have been made for other code than the task has now.
        if not trial.stored_task or trial.inputs.get(CODE) == item.context.code_key:
            yield trial


def _predictions_file(out: Path, variant: str, repeat: int) -> Path:
    if repeat == 1:
        return out.with_name(f"{out.stem}.{variant}.predictions.jsonl")
    return out.with_name(f"{out.stem}.{variant}.repeat{repeat}.predictions.jsonl")


def _prediction(item: ExportedTask, variant: str, patch: bytes) -> Row:
    context = item.context
    tree = context.protection(item.verification).restore(apply_patch(context.shown, patch))
    paths = {*context.before, *tree} - _test_paths(item)
    return {
        "instance_id": _instance_id(item),
        "model_name_or_path": variant,
        "model_patch": text_patch(context.before, tree, paths),
    }


def _test_paths(item: ExportedTask) -> set[str]:
    """Return the files of the test patch. One with both settings and part of the fix goes there whole."""
    context = item.context
    start = context.with_test_data(context.start, item.verification)
    return {path for path in context.paths if start.get(path) != context.before.get(path)}


def _instance_id(item: ExportedTask) -> str:
    return f"local__{_project_name(item)}-{item.context.task.id}"


def _project_name(item: ExportedTask) -> str:
    return re.sub(r"[^\w.-]+", "-", item.project).lower()
