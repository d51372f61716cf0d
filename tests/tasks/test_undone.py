import pytest

from pytest_autogpt.core.config_file import load_config
from pytest_autogpt.core.git import Git
from pytest_autogpt.core.trees import File
from pytest_autogpt.run.mining import current_tasks
from pytest_autogpt.store.store import Store
from pytest_autogpt.tasks.made.base import spliced
from pytest_autogpt.tasks.made.reversal import Version, reversed_on
from pytest_autogpt.tasks.registry import load_sources

from support import runs, shop
from support.library import function, modules
from support.repo import PLAIN_TESTS

pytestmark = pytest.mark.usefixtures("_unsupervised")

OLD = 'def f(a):\n    """Doc."""\n    first = 1\n    second = wrong(a, "x")\n    third = 3\n'
FIXED = OLD.replace("wrong", "right")


@pytest.mark.parametrize(
    ("old", "fixed", "edit"),
    [
        (OLD, FIXED, lambda text: text.replace("first = 1", "one = 1").replace("third = 3", "three = 3")),
        (OLD, FIXED, lambda text: text.replace("\n", "\r\n")),
        (OLD, FIXED, lambda text: text.replace("    second", "    if a:\n        second")),
        (OLD, FIXED, lambda text: "x = 1\n" * 30 + text),
        (OLD, OLD.replace('    second = wrong(a, "x")\n', ""), lambda text: text.replace("third = 3", "three = 3")),
        (OLD, FIXED.replace("Doc", "New doc"), lambda text: text.replace("New doc", "Newer").replace("Doc", "Newer")),
    ],
    ids=["neighbours", "line ends", "indented", "moved", "deletion", "docstring"],
)
def test_a_fix_comes_out_of_a_file_that_has_changed_around_it(repo, old, fixed, edit):
    assert undone(repo, old, fixed, edit(fixed)) == edit(old)


def test_formatting_is_no_obstacle_but_a_later_change_is(repo):
    assert undone(repo, OLD, FIXED, FIXED.replace('a, "x")', "\n        a,\n        'x',\n    )")) == OLD
    assert undone(repo, OLD, FIXED, FIXED.replace("right", "better")) is None


def stored_version(git, text):
    data = text.encode()
    blob = git.run("hash-object", "-w", "--stdin", stdin=data).decode().strip()
    return Version(blob, data)


def undone(repo, old, fixed, now):
    """Return `now` with the change from `old` to `fixed` taken out, or None if it does not come out."""
    git = Git(repo.path)
    versions = [stored_version(git, text) for text in (old, fixed, now)]
    splices = reversed_on(git, "a.py", *versions)
    if splices is None:
        return None
    files = spliced({"a.py": File(now.encode())}, splices)
    return files["a.py"].text


def test_renames_are_followed_and_a_fix_that_later_code_needs_stays(repo):
    repo.start_shop({"NEWS.md": "- Older.\n"})
    repo.fix_shop({"NEWS.md": "- Totals count every item.\n- Older.\n"})
    repo.commit("Add sums", modules(sums=["mean"]))
    moved = {"shop/cart.py": None, "shop/basket.py": shop.MENDED, "shop/uses.py": "from shop.sums import mean\n"}
    tests = {
        "tests/test_cart.py": None,
        "tests/test_label.py": None,
        "tests/test_basket.py": shop.NEW_TEST.replace("cart", "basket"),
    }
    repo.commit("Reorganise", moved | tests)
    # With the history first, a task that overlaps another is still listed.
    repo.configure(sources=["history", "undone"], prompts="full")
    with Store(repo.path) as store:
        tasks, mining = current_tasks(Git(repo.path), store, load_config(repo.path))
    [task] = [task for task in tasks if task.source == "undone" and task.title != "Reorganise"]
    before = load_sources(Git(repo.path), task).before
    assert task.source_files == ("shop/basket.py",)
    assert task.test_files == ("tests/test_basket.py",)
    assert before["shop/basket.py"].text == shop.BROKEN
    assert before["NEWS.md"].text == "- Older.\n"
    assert task.prompt.endswith("Totals count every item.")
    assert mining.funnels["undone"].dropped == {"depended_on": 1}


def test_of_one_change_the_first_valid_task_is_taken(repo):
    repo.with_flags(2, sources=["history", "undone"])
    repo.commit(
        "Add a test that fails at first",
        {"shop/flag9.py": "ON = True\n", "tests/test_flag9.sh": "[ -f later ] && grep -q True shop/flag9.py\n"},
    )
    repo.commit("Fix that", {"later": "", "tests/test_cart.py": None, "tests/test_label.py": None})
    repo.configure(
        test_cmd="for t in {tests}; do sh $t || exit 1; done", regression="none", sources=["history", "undone"]
    )
    run = runs.bench(repo, "oracle")
    assert run.reasons == ["fix_fails", "solved", "solved", "solved", "duplicate", "duplicate"]
    assert [(row.name, row.tasks) for row in runs.report(repo).sources] == [("history", 2), ("undone", 1)]

    repo.configure(
        test_cmd="for t in {tests}; do sh $t || exit 1; done", regression="none", sources=["undone", "history"]
    )
    runs.bench(repo, "oracle")
    assert [(row.name, row.tasks) for row in runs.report(repo).sources] == [("undone", 3)]


def test_tasks_in_one_function_count_once(repo):
    def version(limit, start):
        return (
            function("mean")
            .replace("for value in values", f"for value in values[:{limit}]")
            .replace("* 0", f"* 0 + {start}")
        )

    def test(values, total):
        return f"from shop.sums import mean\n\ndef test_{total}():\n    assert mean({values}) == {total}\n"

    repo.steady().commit("Start", {"shop/__init__.py": "", "shop/sums.py": version(1, 1)})
    repo.commit("Start at nought", {"shop/sums.py": version(1, 0), "tests/test_a.py": test([4], 4)})
    repo.commit("Take more values", {"shop/sums.py": version(9, 0), "tests/test_b.py": test([4, 1], 5)})
    repo.configure(sources=["undone", "removed"], regression="none", **PLAIN_TESTS)
    assert runs.bench(repo, "oracle").reasons == ["solved", "duplicate", "duplicate"]
