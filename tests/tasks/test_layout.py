import pytest

from pytest_autogpt.core.config import Bench
from pytest_autogpt.tasks.layout import Layout

from support import runs, shop
from support.trees import tree_of

ROLES = {
    "source": [
        "shop.py",
        "src/shop/cart.py",
        "src/shop/testing.py",
        "shop/testing/helpers.py",
        "shop/test/client.py",
        "shop/_speedups.c",
        "shop/templates/page.html",
        "shop/latest.py",
        "shop/contest.py",
        "news/feed.py",
    ],
    "test": [
        "tests/helpers.py",
        "tests/data/README.md",
        "shop/test_cart.py",
        "shop/cart_test.py",
        "conftest.py",
        "shop/testing/tests/test_helpers.py",
        "testing/test_x.py",
        "testing/fixture.json",
        "web/test/data.txt",
        "web/test/test_page.py",
        "src/url.test.ts",
        "flag_test.go",
        "testdata/in.txt",
        "Tests/sum.txt",
        "t/unit/test_a.py",
        "t/helpers.py",
        "slow_tests/test_a.py",
        "slow_tests/a.txt",
        "fixtures/a.json",
    ],
    "other": [
        "README.md",
        "docs/conf.py",
        "CHANGES.rst",
        "setup.py",
        "requirements/dev.txt",
        ".github/ci.yml",
        "uv.lock",
    ],
}

SOURCE = "def total(): ...\n"
TEST = "from shop.cart import total\n\ndef test_total(): ...\n"


def layout_of(texts, **bench):
    tree = tree_of({"shop/__init__.py": "", "shop/cart.py": SOURCE, **texts})
    return Layout(Bench(**bench), tree, lambda paths: {path: tree[path] for path in paths})


def pytest_ini(*lines):
    return {"pytest.ini": "\n".join(["[pytest]", *lines])}


def test_roles_are_guessed_from_names():
    paths = [path for listed in ROLES.values() for path in listed]
    layout = Layout(Bench(), paths)
    for role, expected in ROLES.items():
        assert [path for path in paths if layout.role(path) == role] == expected


def test_top_level_testing_package_without_tests_is_source():
    layout = Layout(Bench(), ["testing/helpers.py", "tests/test_helpers.py"])
    assert layout.role("testing/helpers.py") == "source"


@pytest.mark.parametrize(
    ("command", "runnable"),
    [
        ("pytest", ["tests/test_a.py"]),
        ("jest", ["a.spec.js"]),
        ("go test", ["a_test.go"]),
        ("cargo test", ["tests/a.rs"]),
    ],
)
def test_only_the_runners_own_files_are_runnable(command, runnable):
    paths = [
        "tests/test_a.py",
        "tests/test_a.yml",
        "tests/conftest.py",
        "a.spec.js",
        "a_test.go",
        "tests/a.rs",
        "tests/common/mod.rs",
        "examples/app/tests/test_app.py",
    ]
    layout = Layout(Bench(test_cmd=command), paths)
    assert list(filter(layout.is_runnable, paths)) == runnable


def test_globs_override_the_guess():
    settings = Bench(test_globs=("checks/",), source_globs=("shop/test_kit.py", "examples/"))
    layout = Layout(settings, [])
    assert layout.is_runnable("checks/cart.py")
    assert not layout.is_runnable("checks/cart.json")
    assert layout.role("shop/test_kit.py") == "source"
    assert layout.role("examples/a.py") == "source"
    assert layout.role("examples/test_a.py") == "test"
    assert layout.role("shop/a.py") == "source"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("pytest.ini", "[pytest]\npython_files = test_*.py testing/python/*.py"),
        (".pytest.ini", "[pytest]\npython_files =\n  test_*.py\n  testing/python/*.py"),
        ("tox.ini", "[tox]\n[pytest]\npython_files = testing/*/*.py"),
        ("setup.cfg", "[tool:pytest]\npython_files = testing/python/*.py"),
        ("pyproject.toml", "[tool.pytest.ini_options]\npython_files = 'a.py testing/python/*.py'"),
        ("pyproject.toml", "[tool.pytest]\npython_files = ['testing/python/*.py']"),
        ("pytest.toml", "[pytest]\npython_files = ['testing/python/*.py']"),
        ("testing/pytest.ini", "[pytest]\npython_files = python/*.py"),
    ],
)
def test_python_files_is_read_wherever_pytest_reads_it(name, text):
    layout = layout_of({name: text, "testing/python/fixtures.py": TEST, "testing/helpers.py": ""})
    assert layout.is_runnable("testing/python/fixtures.py")
    assert layout.is_runnable("testing/python/deleted_since.py")
    assert layout.role("testing/helpers.py") == "test"
    assert not layout.is_runnable("testing/helpers.py")


@pytest.mark.parametrize(
    "files",
    [
        {"pytest.ini": "", "tox.ini": "[pytest]\npython_files = check_*.py"},
        {"setup.cfg": "[other]\npython_files = check_*.py"},
        {"web/pytest.ini": "[pytest]\npython_files = check_*.py"},
        {"tests/sample/pytest.ini": "[pytest]\npython_files = check_*.py"},
        {"pyproject.toml": "[tool.pytest\npython_files = ['check_*.py']"},
        {"pyproject.toml": "[tool.pytest]\npython_files = 3"},
        pytest_ini("python_files = 'check_*.py"),
        pytest_ini("python_files = check_*.py", "norecursedirs = sample"),
    ],
)
def test_a_setting_that_does_not_apply_names_no_test(files):
    layout = layout_of({"tests/sample/check_cart.py": TEST, **files})
    assert not layout.is_runnable("tests/sample/check_cart.py")


def test_python_files_means_nothing_to_another_runner():
    files = {"check_cart.py": TEST, **pytest_ini("python_files = check_*.py")}
    assert layout_of(files, test_cmd="make test").is_runnable("check_cart.py")
    assert layout_of(files, test_cmd="python -m unittest {tests}").role("check_cart.py") == "source"


def test_a_name_makes_a_test_only_of_a_module_with_tests_that_no_source_imports():
    layout = layout_of(
        {
            **pytest_ini("python_files = check_*.py", "python_functions = it_*", "testpaths = shop"),
            "shop/check_cart.py": "def it_adds(): ...",
            "shop/check_stock.py": SOURCE,
            "shop/check_link.py": "def test_connection(): ...",
            "shop/server.py": "from . import check_link",
            "tools/check_style.py": TEST,
        }
    )
    assert layout.is_runnable("shop/check_cart.py")
    assert layout.role("shop/check_stock.py") == "source"
    assert layout.role("shop/check_link.py") == "source"
    assert layout.role("tools/check_style.py") == "source"


@pytest.mark.parametrize("pattern", ["*.py", "*", "[!_]*.py", "*.py shop/*.py", "**/*.py"])
@pytest.mark.parametrize("testpaths", ["", ".", "tests", "shop tests"])
@pytest.mark.parametrize("source", [SOURCE, SOURCE + TEST], ids=["plain", "with tests inside"])
def test_a_pattern_for_every_module_leaves_the_source_as_it_is(pattern, testpaths, source):
    settings = pytest_ini(f"python_files = {pattern}", f"testpaths = {testpaths}")
    layout = layout_of({**settings, "shop/cart.py": source, "tests/cart.py": TEST, "run.py": ""})
    assert layout.role("shop/cart.py") == "source"
    assert layout.role("shop/added_later.py") == "source"
    assert layout.role("run.py") == "source"
    assert layout.is_runnable("tests/cart.py")


@pytest.mark.parametrize("test", ["shop/test_cart.py", "shop/test/cart.py", "shop/tests/cart.py"])
def test_tests_inside_a_package_do_not_make_it_a_folder_of_tests(test):
    settings = pytest_ini("python_files = *.py", "testpaths = shop")
    layout = layout_of({**settings, "money.py": "", test: f"import money\n{TEST}"})
    assert layout.role("shop/cart.py") == "source"
    assert layout.is_runnable(test)


def test_a_helper_that_a_wide_pattern_matches_is_not_run():
    layout = layout_of({**pytest_ini("python_files = tests/*.py"), "tests/helpers.py": SOURCE})
    assert layout.role("tests/helpers.py") == "test"
    assert not layout.is_runnable("tests/helpers.py")


@pytest.mark.parametrize(
    "lines",
    [
        ["python_files = *.py", "testpaths = checks"],
        ["python_files = *.py", "testpaths = shop ./checks/"],
        ["python_files = checks/*.py"],
    ],
)
def test_a_folder_that_the_settings_take_whole_is_a_folder_of_tests(lines):
    layout = layout_of({**pytest_ini(*lines), "checks/__init__.py": "", "checks/cart.py": TEST})
    assert layout.is_runnable("checks/cart.py")
    assert layout.role("checks/prices.json") == "test"
    assert layout.role("shop/cart.py") == "source"


@pytest.mark.parametrize("path", ["testing/python/cart.py", "shop/check_cart.py"])
def test_a_commit_whose_test_only_python_files_names_is_a_task(repo, path):
    repo.start_shop(pytest_ini("python_files = test_*.py check_*.py testing/python/*.py"))
    repo.commit("Fix the total", {"shop/cart.py": shop.MENDED, path: shop.FIX["tests/test_cart.py"]})
    repo.configure()
    [fixed] = runs.bench(repo, repo.agent(shop.MEND)).trials
    [emptied] = runs.bench(repo, repo.agent(f"write({path!r}, 'def test_nothing(): pass')")).trials
    assert fixed.passed
    assert not emptied.passed
