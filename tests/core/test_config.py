import pytest

from pytest_autogpt.core.config import Price, config_path
from pytest_autogpt.core.config_file import load_config
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.work import Usage
from pytest_autogpt.run.first_config import add_test_commands
from pytest_autogpt.runners.registry import runner_for


def load(root, text):
    config_path(root).parent.mkdir(exist_ok=True)
    if isinstance(text, str):
        text = text.encode()
    config_path(root).write_bytes(text)
    return load_config(root)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[bench]\nhide_test = true", "unknown key `hide_test`. The nearest valid one is `hide_tests`"),
        ("[bnech]", "nearest valid one is `bench`"),
        ("timeout = 5", r"Put it under a \[bench\] line"),
        ("[bench]\ntimeout = true", "`timeout` cannot be True"),
        ("[bench]\ntimeout = 0", "`timeout` cannot be 0"),
        ("[bench]\nbudget = nan", "`budget` cannot be nan"),
        ('[bench]\nenv = "old"', 'one of "auto", "current", "dated"'),
        ('[bench]\ntest_globs = "tests"', "`test_globs` cannot be 'tests'"),
        ('[bench]\ntest_cmd = "pytest\xa0-q"', "`test_cmd` holds a no-break space"),
        ("bench = 1", "must be a table"),
        ("[prices.big]\ninput = 1", "missing required field `output`"),
        ("[bench]\nagent = claude", "not valid TOML.*line 2"),
        ("[bench]".encode("utf-16"), "Save it as UTF-8"),
    ],
)
def test_mistake_is_named_with_its_file(tmp_path, text, message):
    with pytest.raises(AutogptError, match=rf"config\.toml.*{message}"):
        load(tmp_path, text)


def test_byte_order_mark_and_windows_line_ends(tmp_path):
    assert load(tmp_path, b"\xef\xbb\xbf[bench]\r\ntimeout = 7\r\n").bench.timeout == 7


def test_init_gives_a_config_the_test_command_that_it_lacks_and_keeps_the_rest(tmp_path):
    load(tmp_path, "[bench]\n# ours\ntimeout = 7\n\n[prices.m]\ninput = 1\noutput = 2\n")
    (tmp_path / "go.mod").touch()
    assert add_test_commands(tmp_path) == ["test_cmd", "setup_cmd"]
    assert "# ours\ntimeout = 7" in config_path(tmp_path).read_text()
    assert load_config(tmp_path).bench.test_cmd.startswith("go test")
    assert load_config(tmp_path).prices == {"m": Price(input=1, output=2)}


@pytest.mark.parametrize(
    ("command", "runner"),
    [
        ("uv run pytest {tests}", "pytest"),
        (".venv/bin/pytest", "pytest"),
        ("npx vitest run {tests}", "vitest"),
        ("cargo +nightly test {tests}", "cargo"),
        ("./run-pytest-alike.sh --xml {junit}", "junit"),
        ("make check", "exit_code"),
    ],
)
def test_runner_is_known_by_its_command(command, runner):
    assert runner_for(command).name == runner


def test_cached_tokens_have_their_own_price():
    usage = Usage(model="m", input_tokens=3_000_000, cached_tokens=1_000_000, output_tokens=500_000)
    assert Price(input=2, cached_input=1, output=10).of(usage) == 10
