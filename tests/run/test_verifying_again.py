"""A new package in the user's Python has only the tasks verified again that may use it."""

import pytest

from pytest_autogpt.runtime.interpreter import Interpreter

from support import runs
from support.repo import SHELL_TESTS


@pytest.mark.usefixtures("_unsupervised")
@pytest.mark.parametrize(("source", "is_verified_again"), [("src/total.ts", False), ("src/total.py", True)])
def test_new_package(repo, monkeypatch, source, is_verified_again):
    repo.commit("Start", {source: "old\n", "scripts/release.py": "print()\n"})
    test = f"echo >> {repo.notes}/test_runs\ngrep -q new {source}\n"
    repo.commit("Fix the total", {source: "new\n", "tests/test_total.sh": test})
    repo.configure(**SHELL_TESTS)
    runs.bench(repo, "noop", "before")
    test_runs = len(repo.noted("test_runs"))

    monkeypatch.setattr(Interpreter, "fingerprint", lambda interpreter: "with one more package")
    assert runs.bench(repo, "noop", "after").reasons == ["no_change"]
    assert (len(repo.noted("test_runs")) > test_runs) == is_verified_again
