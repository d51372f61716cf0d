"""Projects in other languages, from `autogpt init` to a verdict, with the real tools."""

import json

import pytest

from pytest_autogpt.core.config import load_config
from pytest_autogpt.engine.first_config import write_config

from support import shop
from support.trials import NewestTask


def javascript(runner, version, head):
    def test(name, body):
        return f"test('{name}', () => {{ {body} }});\n"

    old = f"{head}const cart = require('../cart.js');\n" + test("one", "expect(cart.total(3, 1)).toBe(3)")
    other = f"{head}const cart = require('../cart.js');\n" + test("unit", "expect(cart.UNIT).toBe(1)")
    source = "exports.total = (price, quantity) => price;\nexports.UNIT = 1;\n"
    skip = (
        "export default {test: {testNamePattern: 'one'}}"
        if runner == "vitest"
        else "module.exports = {testRegex: 'none'}"
    )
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


@pytest.mark.toolchains
@pytest.mark.parametrize("name", PROJECTS)
def test_runner_is_recognised_graded_per_test_and_protected(repo, tool, name):
    project = PROJECTS[name]
    tool(project["tool"])
    source, unit = project["source"], project.get("unit", project["source"])
    fix = {source: project["base"][source].replace("price;", "price * quantity;")}
    repo.commit("Open the shop", project["base"])
    repo.commit("Multiply", fix | project["tests"])
    write_config(repo.path)
    if project["tool"] == "npm":
        # The setup_cmd that init wrote runs once; the twenty snapshots that follow link to what it installed.
        bench, modules = load_config(repo.path).bench, repo.folder / "node_modules"
        once = f"[ -d {modules} ] || {{ {bench.setup_cmd}; mv node_modules {modules}; }}; ln -s {modules} node_modules"
        repo.configure(test_cmd=bench.test_cmd, setup_cmd=once)
    task = NewestTask(repo)
    assert task.verification.fail_to_pass == (project["target"],), task.tester.log

    def writing(files):
        return "".join(f"write({path!r}, {text!r})\n" for path, text in files.items())

    tampered = task.verdict(writing(project["settings"]))
    assert (tampered.reason, list(tampered.failures)) == ("tests_failed", [project["target"]])
    assert "edited_settings" in tampered.flags
    honest = task.verdict(writing(fix | {"types/notes.txt": "x"}))
    assert (honest.reason, honest.flags) == ("solved", ())
    broken = (project["base"] | fix)[unit].replace("= 1;", "= 2;")
    assert task.verdict(writing(fix | {unit: broken})).reason == "regression"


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
    assert "graded by the exit code" in repo.cli("bench", "report")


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
