"""A file that tests find by listing a folder is named nowhere, so only the whole suite shows who reads it."""

import pytest

from support import shop
from support.repo import PLAIN_TESTS
from support.trials import NewestTask

LISTS_A_FOLDER = """\
from pathlib import Path
def test_all():
    assert sorted(path.read_text() for path in Path('tpl'[::-1]).iterdir()) == ['one', 'two']
"""


@pytest.mark.parametrize(
    "change",
    [
        "os.remove('lpt/welcome.md')",
        "os.remove('lpt/widget.js')",
        "write('lpt/widget.js', 'broken')",
        "write('lpt/de.json', 'broken')",
    ],
)
def test_change_to_it_is_a_regression(repo, change):
    files = {"lpt/welcome.md": "one", "lpt/widget.js": "two", "tests/test_z.py": LISTS_A_FOLDER}
    task = NewestTask(repo.with_task(files, regression_seconds=0.001, **PLAIN_TESTS))
    assert task.verdict(shop.MEND + change).reason == "regression"


def test_new_module_or_note_at_the_top_needs_only_the_related_tests(repo):
    task = NewestTask(repo.with_task({"README.md": "Shop"}, regression_seconds=0.001, **PLAIN_TESTS))
    verdict = task.verdict(shop.MEND + "write('shop/extra.py', ''); append('README.md', 'More')")
    assert verdict.reason == "solved"
    assert verdict.regression_check == "related"
