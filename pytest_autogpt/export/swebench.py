"""SWE-bench instances, and each variant's predictions, as JSON Lines."""

import json
import re
import shlex
from collections.abc import Iterable, Sequence
from pathlib import Path

from pytest_autogpt.analysis.outcomes import Outcomes
from pytest_autogpt.core.diffs import apply_patch, make_patch
from pytest_autogpt.core.trees import Tree
from pytest_autogpt.export.tasks import ExportedTask
from pytest_autogpt.store import Store
from pytest_autogpt.store.identity import CODE

_END_OF_PATCH = "END_OF_TEST_PATCH"


def write_swebench(
    out: Path, tasks: Iterable[ExportedTask], variants: Sequence[Outcomes], store: Store
) -> dict[Path, int]:
    """Return the files written, with the number of lines in each."""
    files: dict[Path, list[dict[str, object]]] = {out: []}
    for item in tasks:
        context, found = item.context, item.verification
        if not _portable(found.fail_to_pass):
            continue  # With no test left to turn green, an empty patch would resolve it.
        # A file that holds both settings and part of the fix goes whole with the tests.
        start = context.with_test_data(context.start, found)
        tests = {path for path in context.paths if start.get(path) != context.before.get(path)}
        instance = _instance(item, tests)
        files[out].append(instance)
        for variant in variants:
            # After a rebase, a patch may have been made for other code than the task has now.
            trials = [
                t
                for t in variant.scored.get(context.task.id, [])
                if not t.stored_task or t.inputs.get(CODE) == context.code_key
            ]
            for repeat, trial in enumerate(sorted(trials, key=lambda t: t.repeat), 1):
                tree = context.protection(found).restore(
                    apply_patch(context.shown, store.files(trial).patch.read_bytes())
                )
                suffix = f".repeat{repeat}" if repeat > 1 else ""
                files.setdefault(out.with_name(f"{out.stem}.{variant.name}{suffix}.predictions.jsonl"), []).append(
                    {
                        "instance_id": instance["instance_id"],
                        "model_name_or_path": variant.name,
                        "model_patch": _patch(context.before, tree, {*context.before, *tree} - tests),
                    }
                )
    out.parent.mkdir(parents=True, exist_ok=True)
    for path, rows in files.items():
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return {path: len(rows) for path, rows in files.items()}


def _instance(item: ExportedTask, tests: set[str]) -> dict[str, object]:
    context, found = item.context, item.verification
    task, name = context.task, re.sub(r"[^\w.-]+", "-", item.project).lower()
    test_patch = _patch(context.before, context.fixed, tests)
    script = [
        "#!/bin/bash",
        "cd /testbed",
        item.import_path("/testbed"),
        *(f"git checkout {task.parent} -- {shlex.quote(path)} || rm -f {shlex.quote(path)}" for path in sorted(tests)),
        f"git apply - <<'{_END_OF_PATCH}'\n{test_patch}{_END_OF_PATCH}",
        item.setup_cmd,
        "echo '>>>>> Start Test Output'",
        f"python -m pytest -rA --continue-on-collection-errors {shlex.join(task.test_files)}",
        "echo '>>>>> End Test Output'",
    ]
    return {
        "repo": f"local/{name}",
        "instance_id": f"local__{name}-{task.id}",
        "base_commit": task.parent,
        "environment_setup_commit": task.commit,
        "patch": _patch(context.before, context.fixed, context.paths - tests),
        "test_patch": test_patch,
        "problem_statement": task.prompt,
        "hints_text": "",
        "created_at": task.date,
        "version": item.version,
        "FAIL_TO_PASS": json.dumps(_portable(found.fail_to_pass)),
        "PASS_TO_PASS": json.dumps(_portable(found.pass_to_pass)),
        "image": f"{name}:{task.id}",
        "eval_script": "\n".join(filter(None, script)) + "\n",
        "log_parser": "parse_log_pytest",
        "eval_type": "pass_and_fail",
        "python": item.python,
        "requirements": item.requirements(),
    }


def _portable(tests: Sequence[str]) -> list[str]:
    """Return `tests`, less the ids that only our own grader can match. SWE-bench's cuts an id at its first space."""
    plain = (re.sub(r" \(\d+ subtests skipped\)$", "", test) for test in tests)
    return list(
        dict.fromkeys(test.split()[0] for test in plain if not re.search(r"\[\*\]$|<snapshot>|<workspace>", test))
    )


def _patch(old: Tree, new: Tree, paths: set[str]) -> str:
    parts = ({path: tree[path] for path in paths if path in tree} for tree in (old, new))
    return make_patch(*parts).decode(errors="surrogateescape")
