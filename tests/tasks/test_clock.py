import pytest

from pytest_autogpt.tasks.clock import targets_read_the_clock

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
        (TARGET + "def helper():\n    return datetime.now()\n", False),
        (TARGET + "def f():\n    return Clock()\nclass Clock:\n    def read(self):\n        time.time()\n", True),
        (TARGET.replace("f()", "globals()['g' + 'o']()") + "def go():\n    return date.today()\n", True),
        (TARGET + "def setup_function():\n    shop.day = date.today()\n", True),
        (TARGET + "@shop.register\ndef helper():\n    return date.today()\n", True),
        ('@mark.parametrize("day", [date.today()])\n' + TARGET, True),
        (TARGET.replace("f()", "test_other()") + OTHER, True),
        (TARGET + "@fixture(autouse=True)\ndef test_day():\n    shop.day = date.today()\n", True),
        (TARGET + OTHER + "print 'Python 2'\n", True),
    ],
)
def test_the_clock_counts_wherever_a_target_could_reach_it(text, reads):
    assert targets_read_the_clock({PATH: text}, [f"{PATH}::test_target[1]"]) == reads


def test_an_id_of_another_form_may_stand_for_any_function():
    assert targets_read_the_clock({PATH: TARGET + OTHER}, ["the target"])


def test_a_helper_may_be_in_another_file():
    files = {PATH: TARGET, "tests/helpers.py": "def f():\n    return date.today()\n"}
    assert targets_read_the_clock(files, [f"{PATH}::test_target"])
