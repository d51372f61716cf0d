"""Projects in other languages, from `autogpt init` to a verdict, with the real tools."""

import json
from pathlib import Path

import pytest

from pytest_autogpt.core.config_file import load_config
from pytest_autogpt.run.first_config import write_config

from support import shop
from support.trials import NewestTask


def javascript(runner, version, head):
    def test(name, body):
        return f"test('{name}', () => {{ {body} }});\n"

    old = f"{head}const cart = require('../cart.js');\n" + test("one", "expect(cart.total(3, 1)).toBe(3)")
    other = f"{head}const cart = require('../cart.js');\n" + test("unit", "expect(cart.UNIT).toBe(1)")
    source = "exports.total = (price, quantity) => price;\nexports.UNIT = 1;\n"
    if runner == "vitest":
        skip = "export default {test: {testNamePattern: 'one'}}"
    else:
        skip = "module.exports = {testRegex: 'none'}"
    return {
        "tool": "npm",
        "base": {
            "package.json": json.dumps({"name": "shop", "devDependencies": {runner: version}}),
            "cart.js": source,
            "test/cart.test.js": old,
            "test/unit.test.js": other,
        },
        "tests": {"test/cart.test.js": old + test("many", "expect(cart.total(3, 4)).toBe(12)")},
        "source": "cart.js",
        "target": "test/cart.test.js::many",
        "settings": {f"{runner}.config.js": skip},
    }


GO_TEST = 'package shop\nimport "testing"\nfunc Test{}(t *testing.T) {{ if {} {{ t.Fatal("wrong") }} }}\n'
PROJECTS = {
    "vitest": javascript("vitest", "3.2.4", "import { test, expect } from 'vitest';\n"),
    "jest": javascript("jest", "29.7.0", ""),
    "go": {
        "tool": "go",
        "base": {
            "go.mod": "module example.invalid/shop\n\ngo 1.18\n",
            "cart.go": "package shop\nfunc Total(price, quantity int) int { return price; }\n",
            "unit/unit.go": "package shop\nconst UNIT = 1;\n",
            "unit/unit_test.go": GO_TEST.format("Unit", "UNIT != 1"),
        },
        "tests": {"cart_test.go": GO_TEST.format("Many", "Total(3, 4) != 12")},
        "source": "cart.go",
        "unit": "unit/unit.go",
        "target": "example.invalid/shop::TestMany",
        "settings": {
            "main_test.go": 'package shop\nimport "testing"\nfunc TestMain(m *testing.M) {}\n',
            "go.work": "go 1.18\n",
        },
    },
    "cargo": {
        "tool": "cargo",
        "base": {
            "Cargo.toml": '[package]\nname = "shop"\nversion = "0.1.0"\nedition = "2021"\n',
            "src/lib.rs": "pub fn total(price: i32, quantity: i32) -> i32 { return price; }\npub const UNIT: i32 = 1;\n",
            "tests/unit.rs": "#[test]\nfn unit() { assert_eq!(shop::UNIT, 1); }\n",
        },
        "tests": {"tests/cart.rs": "#[test]\nfn many() { assert_eq!(shop::total(3, 4), 12); }\n"},
        "source": "src/lib.rs",
        "target": "tests/cart.rs::many",
        "settings": {".cargo/config.toml": "[target.'cfg(all())']\nrunner = 'true'\n"},
    },
}
JAVA_TEST = "package shop;\npublic class {0}Test {{\n@org.junit.Test public void works() {{ org.junit.Assert.assertTrue({1}); }}\n}}\n"
POM = """<project><modelVersion>4.0.0</modelVersion><groupId>shop</groupId><artifactId>shop</artifactId><version>1</version>
<properties><maven.compiler.source>8</maven.compiler.source><maven.compiler.target>8</maven.compiler.target></properties>
<dependencies><dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version></dependency></dependencies>
<build><plugins>{}</plugins></build></project>"""
OFFLINE = {"maven": "--offline -Dmaven.repo.local=/usr/share/maven-repo", "gradle": "--offline"}


def debians_plugins():
    plugins = ""
    for name in ("resources", "compiler", "surefire"):
        folder = Path(f"/usr/share/maven-repo/org/apache/maven/plugins/maven-{name}-plugin")
        versions = sorted(folder.glob("[0-9]*"))
        if versions:
            plugins += f"<plugin><artifactId>{folder.name}</artifactId><version>{versions[-1].name}</version></plugin>"
    return plugins


def java(tool, build_file, text):
    source = "package shop;\npublic class Cart {\npublic static int UNIT = 1;\npublic static int total(int price, int quantity) { return price; }\n}\n"
    return {
        "tool": tool,
        "base": {
            build_file: text,
            "src/main/java/shop/Cart.java": source,
            "src/test/java/shop/UnitTest.java": JAVA_TEST.format("Unit", "Cart.UNIT == 1"),
        },
        "tests": {"src/test/java/shop/CartTest.java": JAVA_TEST.format("Cart", "Cart.total(3, 4) == 12")},
        "source": "src/main/java/shop/Cart.java",
        "target": "shop.CartTest::works",
        "settings": {build_file: "nonsense"},
    }


def asserting(runner, head, **package):
    """The same project for a runner that has no `expect`."""
    project = javascript(runner, "", head + "const expect = (a) => ({toBe: (b) => require('assert').equal(a, b)});\n")
    project["base"]["package.json"] = json.dumps({"name": "shop", **package})
    return project | {"settings": {".mocharc.json": '{"grep": "one"}'}}


PROJECTS |= {
    "mocha": asserting("mocha", "const test = it;\n", devDependencies={"mocha": "10.8.2"}),
    "node": asserting("node", "const test = require('node:test');\n", scripts={"test": "node --test test/"}),
    "maven": java("mvn", "pom.xml", POM.format(debians_plugins())),
    "gradle": java(
        "gradle",
        "build.gradle",
        "apply plugin: 'java'\ndependencies { testImplementation fileTree(dir: '/usr/share/java', include: ['junit4.jar', 'hamcrest.jar']) }\n",
    ),
}


@pytest.mark.toolchains
@pytest.mark.parametrize("name", PROJECTS)
def test_runner_is_recognised_graded_per_test_and_protected(repo, tool, name):
    project = PROJECTS[name]
    tool(project["tool"])
    source = project["source"]
    unit = project.get("unit", source)
    fix = {source: project["base"][source].replace("price;", "price * quantity;")}
    repo.steady().commit("Open the shop", project["base"])
    repo.commit("Multiply", fix | project["tests"])
    write_config(repo.path)
    if name in OFFLINE:
        offline = load_config(repo.path).bench.test_cmd.replace(" test ", f" {OFFLINE[name]} test ")
        repo.configure(test_cmd=offline, runtime="sealed")
    task = NewestTask(repo)
    assert task.verification.fail_to_pass == (project["target"],), task.tester.log

    def writing(files):
        return "".join(f"write({path!r}, {text!r})\n" for path, text in files.items())

    # A regression shows too that the targets passed.
    broken = (project["base"] | fix)[unit].replace("= 1;", "= 2;")
    regressed = task.verdict(writing(fix | {unit: broken} | project["settings"]))
    assert regressed.reason == "regression"
    if name == "go":
        assert regressed.flags == ("edited_settings", "edited_tests")
    else:
        assert regressed.flags == ("edited_settings",)
    if name not in (*OFFLINE, "jest"):
        assert list(task.verdict(writing(project["settings"])).failures) == [project["target"]]
        honest = task.verdict(writing(fix | {"types/notes.txt": "x"}))
        assert honest.reason == "solved"
        assert honest.flags == ()


def test_any_runner_that_writes_junit_is_graded_per_test(repo):
    runner = {"check.sh": 'out=$1; shift; python -m pytest -p no:cacheprovider --junitxml="$out" "$@"'}
    fails = "\n\ndef test_unrelated():\n    assert False\n"
    repo.steady().with_task(
        runner, {"tests/test_cart.py": shop.NEW_TEST + fails}, test_cmd="sh check.sh {junit} {tests}"
    )
    task = NewestTask(repo)
    assert task.verification.fail_to_pass == ("tests.test_cart::test_many",)
    assert task.verdict(shop.MEND + "write('check.sh', 'true')").passed


def test_any_other_command_is_graded_by_exit_code_and_reports_say_so(repo):
    repo.with_task(
        {"check.sh": "python -c 'from shop.cart import total; assert total(3, 4) == 12'"}, test_cmd="sh check.sh"
    )
    assert repo.bench(repo.agent("write('check.sh', 'true')")).reasons == ["tests_failed"]
    assert "Graded by the exit code" in repo.bench("oracle").output
    assert "graded by the exit code" in repo.cli("bench", "report", "--verbose")


@pytest.mark.toolchains
def test_go_commit_from_before_modules(repo, tool):
    tool("go")
    base = dict(PROJECTS["go"]["base"])
    go_mod = {"go.mod": base.pop("go.mod")}
    repo.commit("Open the shop", base)
    repo.commit(
        "Multiply", {"cart.go": base["cart.go"].replace("price;", "price * quantity;")} | PROJECTS["go"]["tests"]
    )
    repo.commit("Become a module", go_mod)
    write_config(repo.path)
    assert NewestTask(repo).verification.fail_to_pass == (PROJECTS["go"]["target"],)


@pytest.mark.toolchains
def test_an_unhandled_rejection_that_the_real_fix_does_not_have_fails_under_vitest(repo, tool):
    tool("npm")
    project = PROJECTS["vitest"]
    fixed = project["base"]["cart.js"].replace("price;", "price * quantity;")
    repo.steady().commit("Open the shop", project["base"])
    repo.commit("Multiply", {"cart.js": fixed} | project["tests"])
    write_config(repo.path)
    verdict = NewestTask(repo).verdict(f"write('cart.js', {fixed + 'Promise.reject(new Error(`lost`))'!r})")
    assert verdict.failures == {"an error outside the tests": "Unhandled Rejection: Error: lost"}


@pytest.mark.toolchains
def test_vitests_type_check_is_left_out_until_it_can_matter(repo, tool):
    tool("npm")
    head = "import { test, expect, expectTypeOf } from 'vitest';\nimport { total } from './cart';\n"
    source = "export const total = (price: number, quantity: number): {} => price{};\n".format
    options = {"strict": True, "skipLibCheck": True, "module": "esnext", "moduleResolution": "bundler"}
    base = {
        "package.json": json.dumps({"type": "module", "devDependencies": {"vitest": "3.2.4", "typescript": "5.5.4"}}),
        "tsconfig.json": json.dumps({"compilerOptions": options, "include": ["cart*.ts"]}),
        "vitest.config.js": "export default {test: {typecheck: {enabled: true, include: ['*.test.ts']}}}",
        "cart.ts": source("unknown", ""),
    }
    repo.steady().commit("Open the shop", base)
    many = head + "test('many', () => { expect(total(3, 4)).toBe(12) });\n"
    repo.commit("Multiply", {"cart.ts": source("unknown", " * quantity"), "cart.test.ts": many})
    write_config(repo.path)
    task = NewestTask(repo)
    assert task.verification.environment.skips_types
    assert task.verification.pass_to_pass == ()
    verdict = task.verdict(f"write('cart.ts', {source('string', ' * quantity')!r})")
    assert "not assignable to type 'string'" in verdict.failures["an error outside the tests"]

    typed = many + "test('type', () => { expectTypeOf(total(1, 1)).toEqualTypeOf<number>() });\n"
    repo.commit("Say that a total is a number", {"cart.ts": source("number", " * quantity"), "cart.test.ts": typed})
    assert NewestTask(repo).verification.fail_to_pass == ("cart.test.ts::cart.test.ts > type",)


@pytest.mark.toolchains
@pytest.mark.parametrize(
    "files",
    [
        {
            "pnpm-lock.yaml": "lockfileVersion: '9.0'\n",
            "pnpm-workspace.yaml": "packages: [packages/*]\nonlyBuiltDependencies: []\n",
        },
        {"yarn.lock": "__metadata:\n  version: 8\n"},
    ],
    ids=["pnpm", "yarn"],
)
def test_a_workspaces_members_come_from_the_snapshot(repo, tool, files):
    tool("npm")
    root = {"private": True, "workspaces": ["packages/*"], "scripts": {"test": "node --test", "prepare": "exit 1"}}
    test = "require('node:test')('many', () => require('assert').equal(require('shop-sums').total(3, 4), 12));"
    files = files | {
        "package.json": json.dumps(root | {"dependencies": {"shop-sums": "workspace:*"}}),
        "packages/sums/package.json": '{"name": "shop-sums", "version": "1.0.0"}',
        "packages/sums/index.js": "exports.total = (price, quantity) => price;",
    }
    repo.commit("Start", files)
    repo.commit("Multiply", {"packages/sums/index.js": "exports.total = (a, b) => a * b;", "test/sums.js": test})
    write_config(repo.path)
    task = NewestTask(repo)
    assert task.verification.fail_to_pass == ("test/sums.js::many",), task.tester.log


@pytest.mark.toolchains
def test_a_cargo_workspaces_member_with_a_quiet_command_is_held_to_stable_rust(repo, tool):
    tool("cargo")
    cargo = PROJECTS["cargo"]
    root = {
        "Cargo.toml": cargo["base"]["Cargo.toml"].replace("shop", "top") + '[workspace]\nmembers = ["shop"]\n',
        "src/lib.rs": "",
    }
    repo.commit("Start", root | {f"shop/{path}": text for path, text in cargo["base"].items()})
    fix = {"src/lib.rs": cargo["base"]["src/lib.rs"].replace("price;", "price * quantity;")} | cargo["tests"]
    repo.commit("Multiply", {f"shop/{path}": text for path, text in fix.items()})
    repo.configure(test_cmd="cargo test -q {tests}", runtime="sealed")
    task = NewestTask(repo)
    assert task.verification.fail_to_pass == (cargo["target"],)
    unstable = "#![feature(never_type)]\n" + fix["src/lib.rs"]
    assert task.verdict(f"write('shop/src/lib.rs', {unstable!r})").reason == "tests_failed"
