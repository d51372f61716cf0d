import json
import time

from pytest_autogpt.agents.logins import SharedLogin


def stored(path):
    return json.loads(path.read_text())


def test_renewal_reaches_the_user_and_the_other_agents_and_a_removal_does_not(tmp_path):
    file, one, other = tmp_path / "auth.json", tmp_path / "1/auth.json", tmp_path / "2/auth.json"
    file.write_text('{"a": "first", "b": "kept"}')
    file.chmod(0o600)
    with SharedLogin(file, other, lambda login: False):
        with SharedLogin(file, one, lambda login: False):
            one.with_suffix(".new").write_text('{"a": "second"}')
            one.with_suffix(".new").replace(one)
        deadline = time.monotonic() + 30
        while "second" not in other.read_text() and time.monotonic() < deadline:
            time.sleep(0.02)
        assert "second" in other.read_text()
        other.write_text("not JSON")
    assert (stored(file), file.stat().st_mode & 0o777) == ({"a": "second", "b": "kept"}, 0o600)
    assert (one.exists(), other.exists()) == (False, False)
