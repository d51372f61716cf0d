from dataclasses import replace

import pytest

from pytest_autogpt.core.config import Bench
from pytest_autogpt.core.records import Sources
from pytest_autogpt.core.trees import File
from pytest_autogpt.tasks.context import TaskContext
from pytest_autogpt.tasks.statements import unstated_details, write_prompt

from support import records, runs, shop

OLD = "class Base:\n    def show(self): pass\n\nclass Cart(Base):\n    def total(self): pass\n"
NEW = """\
class Base:
    def show(self): pass

class Cart(Base):
    def total(self, rounded=False, spare=0):
        self.value = self._cache = _scale(value=1, limit=4096)
        if rounded:
            raise OverflowError(f"cart {self} is too full to round")
        return "unused by any test"
    def show(self): pass

def _scale(value, limit): pass
"""
OLD_TEST = "def test_old(thing):\n    assert thing.value\n"
NEW_TEST = f"""{OLD_TEST}
def test_new(cart):
    value = _scale = 4096
    with pytest.raises(OverflowError, match=r"too full to round$"):
        cart.total(rounded=True).show()
    assert shop.tax.rate("a b") and "the tests' own words"
"""


def context(before, after, prompts="full", **more):
    sources, tests = ([path for path in after if ("test" in path) == is_test] for is_test in (False, True))
    task = replace(records.task(1), source_files=tuple(sources), test_files=tuple(tests))
    old, new = ({path: File(text.encode()) for path, text in files.items()} for files in (before, after))
    return TaskContext(task, Sources(before=old, changes=new), Bench(hide_tests=True, prompts=prompts, **more))


def cart(prompts):
    new = {
        "shop/cart.py": NEW,
        "shop/tax.py": "def rate(): pass\n",
        "shop/_util.py": "",
        "tests/test_cart.py": NEW_TEST,
    }
    return context({"shop/cart.py": OLD, "tests/test_cart.py": OLD_TEST}, new, prompts)


def listed(task):
    return [line[2:] for line in write_prompt(task).splitlines() if line.startswith("- ")]


NAMES = ["the parameter `rounded` of `Cart.total` in shop/cart.py", "the file shop/tax.py", "`rate` in shop/tax.py"]


def test_a_full_statement_gives_what_the_new_tests_need_and_no_more():
    assert listed(cart("full")) == [*NAMES, "`OverflowError`", '"too full to round"']
    assert unstated_details(cart("full")) == ["4096"]


def test_a_plain_one_gives_the_names_and_the_rest_is_unstated():
    assert listed(cart("message")) == NAMES
    assert unstated_details(cart("message")) == ["too full to round", "OverflowError", "4096"]


def test_other_languages():
    source = "export function total(a) {\n  const sum = helper(a);\n  throw new Error('cart is empty');\n}\nfunction helper() {}\n"
    test = "// helper\nimport { total } from './cart';\nconst sum = 1;\nexpect(total).toThrow(/cart is empty/);\n"
    task = context({}, {"cart.ts": source, "cart.test.ts": test}, test_cmd="npx vitest run {tests}")
    assert listed(task) == ["the file cart.ts", "`total` in cart.ts", '"cart is empty"']


@pytest.mark.usefixtures("_unsupervised")
def test_an_agent_that_is_invited_to_write_tests_is_not_flagged_for_it(repo):
    agent = repo.with_flags(1, hide_tests=True, prompts="full").agent(
        shop.SWITCH_ON + "write('tests/test_mine.sh', 'true')"
    )
    [trial] = runs.bench(repo, agent).trials
    assert (trial.passed, trial.flags) == (True, ())
