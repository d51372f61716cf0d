"""Running a steady project's tests once for each version of its code.

The product runs tests again and again, to tell chance from failure. Where a sample's results depend on nothing but
its files, that only repeats what the tests of grading cover, so the first results are given back. A sample is steady
only if its repository is marked so.
"""

import os
import pickle
from dataclasses import replace
from pathlib import Path

from pytest_autogpt.core.files import write_whole
from pytest_autogpt.core.keys import digest, tree_digest
from pytest_autogpt.core.tags import Tag, settings_of
from pytest_autogpt.grading.test_runs import TaskTester

MARK = ".git/steady"
_really_run = TaskTester.run


def install():
    TaskTester.run = _run


def _run(tester, heading, tree, spec, *, alone=False):
    if not _is_steady(tester.snapshots.factory):
        return _really_run(tester, heading, tree, spec, alone=alone)

    if spec.detail == "failures" and tree == tester.context.fixed:
        # An observed run can stand for a plain one.
        spec = replace(spec, detail="reads")
    key = digest([tree_digest(tree), settings_of(tester.context.settings, Tag.VERIFICATION), replace(spec, timeout=0)])
    kept = Path(os.environ["TEST_RESULTS"], key)
    if kept.exists():
        results = pickle.loads(kept.read_bytes())
        tester.note(heading, results.log)
        return results
    results = _really_run(tester, heading, tree, spec, alone=alone)
    results.was_concurrent = False
    if not results.timed_out:
        write_whole(kept, pickle.dumps(results))
    return results


def _is_steady(factory):
    bench = factory.bench
    if bench.setup_cmd or bench.services_cmd or factory.hook:
        return False
    return (factory.runtime.repository.root / MARK).exists()
