import pytest

from pytest_autogpt.core.config_file import load_config
from pytest_autogpt.core.errors import AutogptError


def load(root, text):
    (root / ".autogpt").mkdir()
    (root / ".autogpt/config.toml").write_text(text)
    return load_config(root)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[checks.a]\nforbids = 'x'", "nearest valid one is `forbid`"),
        ("[checks.a]\nforbid = 'print('", "not a regular expression"),
        ('[checks.a]\nforbid = "print\\("', "single quotes"),
        ('[checks.a]\nforbid = "\\beval"', "backspace"),
        ("[checks.a]\nforbid = 'x'\nrun = 'y'", "has `run` and `forbid`"),
        ("[checks.a]\nown_tests = false", "this has none"),
        ("[checks.a]\nchanged = ['a']\npaths = ['b']", "no meaning beside `changed`"),
        ("[checks.a]\nchanged = ['!']", "gitignore"),
        ("[checks.a]\nrun = 'lint {file}'", "Write {files}"),
        ("[checks.a]\nrun = 'lint\xa0x'", "no-break space"),
        ("[checks.a]\nask = 'Good?'", "needs an agent"),
        ("[checks.a]\nrun = 'x'\nobjective = 'cost'", "key of [bench]"),
        ("[checks.'a,b']\nrun = 'x'", "cannot name a check"),
        ("[checks]\nrun = 'x'", "such as [checks.lint]"),
        ("[bench]\nobjective = 'speed'", '"accepted", "cost", "time"'),
        ("[bench]\nmargin = 10", "<= 1"),
    ],
)
def test_mistake_names_its_remedy(tmp_path, text, words):
    with pytest.raises(AutogptError) as caught:
        load(tmp_path, text)
    assert words in str(caught.value)


def test_judge_of_bench_serves_every_question_that_names_none(tmp_path):
    text = (
        "[bench]\njudge = 'claude'\njudge_model = 'm'\n[checks.a]\nask = 'A?'\n[checks.b]\nask = 'B?'\njudge = 'codex'"
    )
    checks = load(tmp_path, text).checks
    assert list(checks) == ["a", "b"]
    assert checks["a"].judge == "claude"
    assert checks["a"].judge_model == "m"
    assert checks["b"].judge == "codex"
    assert checks["b"].judge_model == ""
