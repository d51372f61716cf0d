"""Running a steady project's tests once for each version of its code.

The product runs tests again and again, to tell chance from failure. Where a sample's results depend on nothing but
its files, that only repeats what the tests of grading cover, so the first results are given back. A sample is steady
only if its repository is marked so.
"""

import os
import pickle
from pathlib import Path

from pytest_autogpt.core.files import write_whole
from pytest_autogpt.core.keys import digest, tree_digest
from pytest_autogpt.grading.test_runs import TaskTester

MARK = ".git/steady"
_really_run = TaskTester.run


def install():
    TaskTester.run = _run


def _run(tester, heading, tree, environment, files, timeout=0, detail="failures", **turn):
    worker, settings = tester.preparer.worker, tester.context.settings
    conftest = worker.repository / ".autogpt/conftest.py"
    is_set_up = (
        worker.settings.setup_cmd
        or worker.settings.services_cmd
        or (conftest.exists() and "prepare_snapshot" in conftest.read_text())
    )
    if is_set_up or worker.settings.sandbox or not (worker.repository / MARK).exists():
        return _really_run(tester, heading, tree, environment, files, timeout, detail, **turn)

    # An observed run can stand for a plain one.
    detail = "reads" if detail == "failures" and tree == tester.context.fixed else detail
    kept = Path(
        os.environ["TEST_RESULTS"],
        digest([tree_digest(tree), settings.test_cmd, environment, files, detail, sorted(turn.get("leave_out", ()))]),
    )
    if kept.exists():
        results = pickle.loads(kept.read_bytes())
        tester.log.append(f"##### {heading}\n{results.log}\n")
        return results
    results = _really_run(tester, heading, tree, environment, files, timeout, detail, **turn)
    results.had_company = False
    if not results.timed_out:
        write_whole(kept, pickle.dumps(results))
    return results
