import pytest

from support import runs, shop
from support.repo import SHELL_TESTS

TEST = {"tests/test_cart.sh": "grep -q quantity$ shop/cart.py\n"}


class Shop:
    """One task with a shell test, whose patches are checked."""

    def __init__(self, repo):
        self.repo = repo

    def start(self, checks, before=None, fix=None, **bench):
        before = {"shop/cart.py": shop.BROKEN, **(before or {})}
        fix = {"shop/cart.py": shop.MENDED, **TEST, **(fix or {})}
        self.repo.steady().commit("Open the shop", before)
        self.task = self.repo.commit("Fix the total", fix)
        return self.configure(checks, **bench)

    def configure(self, checks, **bench):
        self.repo.configure(tables={"checks": checks}, **SHELL_TESTS | bench)
        return self

    def run(self, code="", variant="v", **options):
        """A scripted agent makes the right fix, and then runs `code`."""
        return runs.bench(self.repo, self.repo.agent(shop.MEND + code), variant, **options)

    def trial(self, code="", **options):
        return self.run(code, **options).trials[0]

    def result(self, code=""):
        [result] = self.trial(code).checks.values()
        return result


@pytest.fixture
def cart(repo, _unsupervised):
    return Shop(repo)
