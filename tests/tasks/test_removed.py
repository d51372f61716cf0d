import io
import tarfile
import zipfile

import pytest

from pytest_autogpt.core.config_file import load_config
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.git import Git
from pytest_autogpt.core.trees import File
from pytest_autogpt.run.mining import Remine, current_tasks
from pytest_autogpt.store.store import Store
from pytest_autogpt.tasks.made import braces
from pytest_autogpt.tasks.made.base import spliced
from pytest_autogpt.tasks.made.functions import python_functions
from pytest_autogpt.tasks.registry import real_fixes
from pytest_autogpt.tasks.source import MineOptions

from support import runs
from support.library import checks_of, function, modules

pytestmark = pytest.mark.usefixtures("_unsupervised")


def mined(repo, refresh=False):
    remine = None
    if refresh:
        remine = Remine(options=MineOptions(), refresh=True)
    with Store(repo.path) as store:
        return current_tasks(Git(repo.path), store, load_config(repo.path), remine)


def without_bodies(path, code):
    """Return each function's documentation by its name, and the code with every body taken out."""
    data = code.encode()
    if path.endswith(".py"):
        functions = python_functions(path, data)
    else:
        functions = braces.functions_of(path, data)
    documentation = {function.name: function.documentation for function in functions}
    removals = [function.removal for function in functions]
    splices = [*removals, *braces.unused_imports(path, data, removals)]
    files = spliced({path: File(data)}, splices)
    return documentation, files[path].text


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_python_body_goes_with_its_comments(newline):
    head = 'class Café:\n\t@cached\n\tasync def f(\n\t\tself,  # it\n\t):\n\t\t"""Döc."""\n'
    tail = "\t# About g.\n\tdef g(self): return 1\n"
    code = f"{head}\t\t# how\n\t\tx = 'é'\n\t\treturn x\n\t\t# why\n{tail}".replace("\n", newline)
    left = f"{head}\t\traise NotImplementedError\n{tail}".replace("\n", newline)
    documentation, text = without_bodies("a.py", code)
    assert documentation == {"Café.f": "Döc."}
    assert text == left


def test_a_typescript_body():
    code = "/** Adds. */\nexport const add = (a: number) => {\n  return a;\n};\nclass C {\n  constructor() { }\n  m() {\n    go();\n  }\n}\n"
    fails = 'throw new Error("Not implemented");'
    documentation, text = without_bodies("a.ts", code)
    assert documentation == {"add": "Adds.", "C.m": ""}
    assert text == code.replace("return a;", fails).replace("go();", fails)


def test_a_go_body_takes_its_imports_along():
    head = 'package a\n\nimport (\n\t"io"\n'
    body = (
        '\t"strings"\n)\n\n// Up shouts.\nfunc (c *Cart) Up(w io.Writer) string {\n\treturn strings.ToUpper("a")\n}\n'
    )
    left = head + body.replace('\t"strings"\n', "").replace('return strings.ToUpper("a")', 'panic("not implemented")')
    documentation, text = without_bodies("a.go", head + body)
    assert documentation == {"Cart.Up": "Up shouts."}
    assert text == left


def test_functions_are_chosen_by_the_tests_that_reach_them(repo):
    served = function("served").replace("return served_so_far", "return _helper([served_so_far])")
    served += function("rest").replace("def rest", "def _helper")
    names = ("untested", "on_import", "everywhere", "copied", "indirect")
    code = (
        served
        + "".join(map(function, names))
        + "\nTABLE = on_import([])\n\ndef through(values): return indirect(values)\n"
    )
    conftest = "import pytest, shop.sums\n@pytest.fixture(autouse=True)\ndef each(): shop.sums.everywhere([])\n"
    files = {
        "shop/sums.py": code,
        "docs/copy.md": function("copied"),
        "tests/conftest.py": conftest,
        "tests/test_a.py": checks_of("sums", "served", "copied", "on_import"),
        "tests/test_b.py": checks_of("sums", "through"),
    }
    repo.start_shop(files)
    repo.configure(sources=["removed"])
    tasks, mining = mined(repo)
    assert {task.title: task.test_files for task in tasks} == {
        "Implement `served`, with `_helper`": ("tests/test_a.py",),
        "Implement `indirect`": ("tests/test_b.py",),
    }
    assert mining.funnels["removed"].dropped == {"helper": 1, "untested": 1, "central": 2, "copied": 1, "trivial": 2}
    [indirect] = [task for task in tasks if "indirect" in task.title]
    fix = real_fixes(Git(repo.path), tasks)[indirect.id]
    assert "+++ b/shop/sums.py\n" in fix
    assert "-    raise NotImplementedError\n+    # Go through them.\n" in fix


def test_no_copy_of_the_answer_is_in_the_snapshot_and_the_task_stays_pinned(repo):
    built = {
        "build/lib/shop/sums.py": function("mean"),
        "shop/__pycache__/sums.pyc": b"\0mean_so_far",
        "dist/shop-1.whl": b"\0mean_so_far",
    }
    repo.steady().start_shop(modules(sums=["mean"]) | built)
    repo.configure(sources=["removed"], hide_tests=True)
    agent = repo.agent(
        "note('seen', repr((prompt, sh('grep -ral mean_so_far . $VIRTUAL_ENV; git log -p | grep mean_so_far'), sh('ls tests'))))"
    )
    assert runs.bench(repo, agent).reasons == ["no_change"]
    [(prompt, copies, visible)] = map(eval, repo.noted("seen"))
    assert "Return the mean" in prompt
    assert copies == ""
    assert "test_sums" not in visible
    assert runs.bench(repo, "oracle", "oracle").reasons == ["solved"]

    repo.commit("Go on", {"shop/later.py": ""})
    assert runs.bench(repo, agent).paid == 0
    mined(repo, refresh=True)
    again = runs.bench(repo, agent)
    assert again.paid == 1
    assert "differs in the code" in again.notices[0]
    assert runs.report(repo, "v").variants[0].valid == 1


def zipped(name, text):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, text)
    return buffer.getvalue()


def tarred(name, text):
    buffer = io.BytesIO()
    member = tarfile.TarInfo(name)
    member.size = len(text)
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        archive.addfile(member, io.BytesIO(text.encode()))
    return buffer.getvalue()


def test_a_function_with_a_copy_in_a_committed_archive_is_no_task(repo):
    archives = {
        "releases/shop-1.tar.gz": tarred("shop-1/shop/sums.py", function("mean")),
        "deploy/bundle.zip": zipped("shop/sums.py", function("median")),
        "tests/data/damaged.zip": b"PK\0",
        "tests/data/cut_short.tgz": tarred("sums.py", function("mode"))[:60],
    }
    repo.start_shop(modules(sums=["mean", "median", "mode"]) | archives)
    repo.configure(sources=["removed"])
    tasks, mining = mined(repo)
    assert [task.title for task in tasks] == ["Implement `mode`"]
    assert mining.funnels["removed"].dropped["copied"] == 2


def test_a_patch_must_also_pass_the_tests_outside_the_tasks_files(repo):
    many = "".join(f"def test_{n}(): assert mean([{n}]) == {n}\n" for n in range(45))
    other = "from shop.sums import *\ndef test_other(): assert globals()['me' + 'an']([1, 2]) == 3\n"
    files = {
        "tests/test_sums.py": f"from shop.sums import mean\n{many}",
        "tests/test_other.py": other,
        "tests/test_rest.py": many.replace("mean([", "sum(["),
    }
    repo.steady().start_shop(modules(sums=["mean"]) | files)
    repo.configure(sources=["removed"])
    agent = repo.agent("write('shop/sums.py', 'def mean(values): return values[0]')")
    assert runs.bench(repo, agent).reasons == ["regression"]


def test_faults_name_their_remedy(repo):
    repo.start_shop(modules(sums=["mean"]) | {"tests/conftest.py": "import no_such_module\n"})
    repo.configure(sources=["remove"])
    with pytest.raises(AutogptError, match=r"no task source 'remove'.*\"removed\""):
        mined(repo)
    repo.configure(sources=["removed"])
    with pytest.raises(AutogptError, match=r"(?s)no test passes.*no_such_module.*install_cmd"):
        mined(repo)
    repo.configure()
    with pytest.raises(AutogptError, match=r'sources = \["history", "undone", "removed"\]'):
        mined(repo)


def test_the_command_makes_tasks_with_the_users_hooks_and_workers_run_them(repo):
    repo.start_shop(modules(sums=["mean"]) | {"tests/conftest.py": "import os; os.environ['NEEDED']\n"})
    repo.configure(sources=["removed"], regression="none")
    repo.write(
        {".autogpt/conftest.py": "def pytest_autogpt_prepare_snapshot(snapshot): snapshot.env['NEEDED'] = '1'\n"}
    )
    [row] = repo.json("bench", "tasks", "--source", "removed")
    assert row["title"] == "Implement `mean`"
    assert row["size"] == 6
    assert repo.bench("oracle", "-n", "1").reasons == ["solved"]
    assert "not known to predict" in repo.cli("bench", "report", "--verbose")


@pytest.mark.toolchains
def test_go_functions_are_found_by_the_names_that_tests_mention(repo, tool):
    tool("go")
    source = 'package shop\n\nimport "strings"\n\nfunc Shout(a string) string {\n\tif a == "" {\n\t\treturn "!"\n\t}\n\treturn strings.ToUpper(a)\n}\n'
    test = 'package shop\nimport "testing"\nfunc TestIt(t *testing.T) { if Shout("a") != "A" { t.Fatal() } }\n'
    repo.commit(
        "Start", {"go.mod": "module example.invalid/shop\n\ngo 1.18\n", "shop.go": source, "shop_test.go": test}
    )
    repo.configure(test_cmd="go test {tests}", sources=["removed"], regression="none")
    assert repo.bench("oracle").reasons == ["solved"]
