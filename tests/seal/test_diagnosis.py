from pathlib import Path

from pytest_autogpt.runtime.refusals import explain
from pytest_autogpt.runtime.seal.diagnosis import missed_files, missed_variables
from pytest_autogpt.runtime.seal.policy import FileRules


def test_variable_is_named_only_if_it_is_read_or_an_error_is_about_it():
    text = "logging.DEBUG\nmonkeypatch.setenv('GITHUB_TOKEN', 'x')\nprocess.env.REGION\nE KeyError: 'DB_URL'\n"
    refusals = missed_variables(["DEBUG", "GITHUB_TOKEN", "REGION", "DB_URL"], text)
    assert [refusal.value for refusal in refusals] == ["DB_URL", "REGION"]


def test_closed_temporary_folder_is_named_with_its_remedy():
    rules = FileRules(hidden=(), readable=(), writable=())
    refusals = missed_files(rules, Path("/new-home"), (), "PermissionError: [Errno 13] Permission denied: '/tmp/a'")
    assert "Install bubblewrap, or have the tests use TMPDIR" in explain(refusals)
