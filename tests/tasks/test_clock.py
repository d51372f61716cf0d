import pytest

from pytest_autogpt.tasks.clock import file_reads_the_clock

PATH = "tests/test_a.py"
TARGET = "def test_target():\n    assert f() == 1\n"
OTHER = "def test_other():\n    assert time.time() > 0\n"


@pytest.mark.parametrize(
    ("text", "reads"),
    [
        (TARGET, False),
        (TARGET + OTHER, False),
        (TARGET + "class TestMore:\n    async def test_other(self):\n        date.today()\n", False),
        (TARGET.replace("f()", "f(date.today())") + OTHER, True),
        (TARGET + OTHER + "LIMIT = date.today()\n", True),
        (TARGET + OTHER + "def helper():\n    return datetime.now()\n", True),
        (TARGET.replace("f()", "test_other()") + OTHER, True),
        (TARGET + "@fixture(autouse=True)\ndef test_day():\n    shop.day = date.today()\n", True),
        (TARGET + OTHER + "print 'Python 2'\n", True),
    ],
)
def test_only_another_test_may_read_the_clock_without_a_new_check(text, reads):
    assert file_reads_the_clock(PATH, text, [f"{PATH}::test_target[1]"]) == reads


def test_an_id_of_another_form_may_stand_for_any_function():
    assert file_reads_the_clock(PATH, TARGET + OTHER, ["the target"])
