import json
import time

from pytest_autogpt.agents.logins import LoginFile, SharedLogin


def stored(path):
    return json.loads(path.read_text())


def test_renewal_reaches_the_user_and_the_other_agents_and_no_other_change_does(tmp_path):
    file, one, other = tmp_path / "auth.json", tmp_path / "1/auth.json", tmp_path / "2/auth.json"
    file.write_text('{"a": {"refresh": "first"}, "b": "kept", "c": {"key": "mine"}}')
    file.chmod(0o600)
    with SharedLogin(LoginFile(file), other, lambda login: False):
        with SharedLogin(LoginFile(file), one, lambda login: False):
            one.with_suffix(".new").write_text(
                '{"a": {"refresh": "second"}, "c": {"key": "junk"}, "d": {"refresh": "junk"}}'
            )
            one.with_suffix(".new").replace(one)
        deadline = time.monotonic() + 30
        while "second" not in other.read_text() and time.monotonic() < deadline:
            time.sleep(0.02)
        assert "second" in other.read_text()
        other.write_text("not JSON")
    assert (stored(file), file.stat().st_mode & 0o777) == (
        {"a": {"refresh": "second"}, "b": "kept", "c": {"key": "mine"}},
        0o600,
    )
    assert (one.exists(), other.exists()) == (False, False)


def test_link_in_place_of_the_copy_is_not_followed(tmp_path):
    file, copy, other = (tmp_path / name for name in ("auth.json", "copy.json", "other.json"))
    file.write_text('{"a": {"refresh": "mine"}}')
    other.write_text('{"a": {"refresh": "other"}}')
    with SharedLogin(LoginFile(file), copy, lambda login: False):
        (tmp_path / "link").symlink_to(other)
        (tmp_path / "link").replace(copy)
    assert (stored(file), stored(other)) == ({"a": {"refresh": "mine"}}, {"a": {"refresh": "other"}})
