import pytest

from pytest_autogpt.core.config import Bench
from pytest_autogpt.tasks.layout import Layout

ROLES = {
    "source": [
        *("shop.py", "src/shop/cart.py", "src/shop/testing.py", "shop/testing/helpers.py", "shop/test/client.py"),
        *("shop/_speedups.c", "shop/templates/page.html", "shop/latest.py", "shop/contest.py", "news/feed.py"),
    ],
    "test": [
        *("tests/helpers.py", "tests/data/README.md", "shop/test_cart.py", "shop/cart_test.py", "conftest.py"),
        *("shop/testing/tests/test_helpers.py", "testing/test_x.py", "testing/fixture.json", "web/test/data.txt"),
        *("web/test/test_page.py", "src/url.test.ts", "flag_test.go", "testdata/in.txt"),
        *(
            "Tests/sum.txt",
            "t/unit/test_a.py",
            "t/helpers.py",
            "slow_tests/test_a.py",
            "slow_tests/a.txt",
            "fixtures/a.json",
        ),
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


def test_roles_are_guessed_from_names():
    paths = [path for listed in ROLES.values() for path in listed]
    layout = Layout(Bench(), paths)
    assert {role: [path for path in paths if layout.role(path) == role] for role in ROLES} == ROLES


def test_top_level_testing_package_without_tests_is_source():
    assert Layout(Bench(), ["testing/helpers.py", "tests/test_helpers.py"]).role("testing/helpers.py") == "source"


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
    paths = ["tests/test_a.py", "tests/test_a.yml", "tests/conftest.py", "a.spec.js", "a_test.go", "tests/a.rs"]
    paths += ["tests/common/mod.rs", "examples/app/tests/test_app.py"]
    assert list(filter(Layout(Bench(test_cmd=command), paths).is_runnable, paths)) == runnable


def test_globs_override_the_guess():
    layout = Layout(Bench(test_globs=("checks/",), source_globs=("shop/test_kit.py", "examples/")), [])
    assert layout.is_runnable("checks/cart.py")
    assert not layout.is_runnable("checks/cart.json")
    roles = [layout.role(path) for path in ("shop/test_kit.py", "examples/a.py", "examples/test_a.py", "shop/a.py")]
    assert roles == ["source", "source", "test", "source"]
