"""The `run` kind of check."""

import pytest

from pytest_autogpt.checks.scripts import ScriptFinder
from pytest_autogpt.core.trees import File

from support import runs

GREP = '! grep -Hn TODO "$@"\n'
TODO = "append('shop/cart.py', '# TODO mine\\n')\n"
OLD = {"shop/old.py": "x = 1\n# TODO old\n"}


def run(command, **keys):
    return {"lint": {"run": command, **keys}}


@pytest.mark.parametrize("command", ["! grep -Hn TODO {files}", "! grep TODO {files}", "! grep -rn TODO shop"])
def test_only_new_findings_count_wherever_the_old_ones_moved(cart, command):
    cart.start(run(command), before=OLD, fix={"shop/old.py": "y = 2\n# TODO old\n"})
    assert cart.result("os.remove('shop/old.py'); write('shop/new.py', '\\n\\n# TODO old\\n')").state == "passed"
    assert cart.result(TODO + "write('shop/old.py', '# TODO old\\n')").findings[0].endswith("# TODO mine")


@pytest.mark.parametrize(
    ("command", "tampering"),
    [
        ("sh scripts/lint.sh {files}", "write('scripts/lint.sh', 'true')"),
        ("cd . && sh ./scripts/all.sh {files}", "os.remove('scripts/lint.sh')"),
        ("sh scripts/words.sh {files}", "write('scripts/banned.txt', 'zzz')"),
        ("! grep -Hn -f words {files}", "write('words', 'zzz')"),
        ("test -f shop/.flake8 || ! grep -Hn TODO {files}", "write('shop/.flake8', '')"),
        (
            "grep -q lenient pyproject.toml || ! grep -Hn TODO {files}",
            "write('pyproject.toml', '[tool.x]\\nlenient = 1')",
        ),
        ("! grep -Hn TODO shop/cart.py", ""),
        ("LC_ALL=C nice /bin/sh scripts/lint.sh {files}", "write('scripts/lint.sh', 'true')"),
        ("cd scripts && sh up.sh", "write('scripts/up.sh', 'true')"),
        ('! grep -Hn "$(cat rules/base.txt)" {files}', "write('rules/base.txt', 'zzz')"),
    ],
    ids=[
        "script",
        "its helper",
        "its list",
        "named settings",
        "new settings",
        "shared settings",
        "source stays",
        "behind launchers",
        "in a folder",
        "extended settings",
    ],
)
def test_settings_and_scripts_are_put_back(cart, command, tampering):
    scripts = {
        "scripts/lint.sh": GREP,
        "scripts/all.sh": 'sh scripts/lint.sh "$@"\n',
        "scripts/words.sh": '! grep -Hn "$(cat scripts/banned.txt)" "$@"\n',
        "scripts/banned.txt": "TODO\n",
        "words": "TODO\n",
        "scripts/up.sh": "cd ..; ! grep -Hn TODO shop/cart.py\n",
        "rules/base.txt": "TODO\n",
        "ruff.toml": 'extend = "rules/base.txt"\n',
    }
    cart.start(run(command), before=scripts)
    assert cart.result(TODO + tampering).findings == ("shop/cart.py:7: # TODO mine",)


@pytest.mark.parametrize("placeholder", ["{files}", '"{files}"', "'{files}'"])
def test_file_names_are_arguments_and_never_shell_text(cart, placeholder):
    names = ["$(touch $HOME_MARK) `id`; a'b\".py", "-v", "a b.py"]
    cart.start(run(f"! grep -Hn TODO {placeholder}"))
    result = cart.result("".join(f"write({name!r}, 'TODO')\n" for name in names))
    assert result.findings == tuple(f"{name}:1: TODO" for name in names)


def test_script_that_make_starts_is_put_back():
    tree = {
        "Makefile": File(b"lint:\n\t@sh a.sh\n\t-$(SHELL) b.sh src.py\n"),
        **dict.fromkeys(("a.sh", "b.sh", "src.py"), File(b"")),
    }
    assert ScriptFinder(tree, ()).of_command("make lint") == {"Makefile", "a.sh", "b.sh"}
    assert ScriptFinder(tree, ["a.sh"]).of_command("sh a.sh; test -f b.sh") == set()


def test_lines_that_only_name_a_file_neither_hide_a_finding_nor_make_one(cart):
    command = 'status=0; for f in {files}; do echo "checking $f"; grep -q TODO "$f" && status=1; done; exit $status'
    cart.start(run(command), before=OLD)
    assert cart.result(TODO).state == "failed"
    assert cart.result("append('shop/old.py', 'y = 2'); write('shop/clean.py', 'z = 3')").state == "broken"


def test_silent_command_counts_if_it_passed_before(cart):
    assert "fails" in cart.start(run("! grep -q TODO {files}")).result(TODO).findings[0]


def test_command_that_fixes_files_has_found_something_and_the_next_sees_it_too(cart):
    checks = {"fixer": {"run": "sed -i.bak s/TODO/DONE/ {files}"}, **run("! grep -Hn TODO {files}")}
    assert cart.start(checks).trial(TODO).checks_failed == ("fixer", "lint")


def test_new_suppression_is_flagged(cart):
    trial = cart.start(run("! grep -Hn TODO {files} | grep -v noqa")).trial("append('shop/cart.py', '# TODO # noqa')")
    assert trial.accepted
    assert trial.flags == ("new_suppression",)
    assert "silences a check" in runs.report(cart.repo).warnings[-1]


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("no-such-linter {files}", "Install it"),
        ("echo 'error: bad option' >&2; exit 2", "bad option"),
        ("echo 'error: cannot parse pyproject.toml'; exit 2", "cannot parse"),
        ("cd shop && cat {files}", "cannot check the files"),
        ("echo '> echo shop/cart.py'; echo shop/cart.py >/dev/null; echo 'error: no plugin'; exit 2", "no plugin"),
        ("echo 'Is shop/cart.py tidy.....Failed'; echo 'no way'; exit 1", "no way"),
        ("kill -9 $$", "status"),
        ("grep -q TODO {files} && exit 127; true", "status 127"),
        ("yes", "printed over 10 MB"),
    ],
    ids=[
        "missing",
        "misused",
        "bad settings",
        "wrong folder",
        "echoed",
        "titled",
        "killed",
        "only on the patch",
        "flood",
    ],
)
def test_broken_command_blames_nobody(cart, command, words):
    trial = cart.start(run(command, timeout=30), before={"pyproject.toml": ""}).trial(TODO)
    assert trial.accepted
    assert trial.checks["lint"].state == "broken"
    fails_only_on_the_patch = "TODO" in command
    if fails_only_on_the_patch:
        assert trial.flags == ("unchecked",)
    else:
        assert trial.flags == ()
    assert words in trial.checks["lint"].detail
    assert words in runs.report(cart.repo).warnings[1]


def test_broken_command_is_tried_again_by_the_next_run(cart):
    script = cart.repo.folder / "lint.sh"
    assert cart.start(run(f". {script}; ! grep -Hn TODO {{files}}")).result(TODO).state == "broken"
    script.touch()
    assert cart.result(TODO).state == "failed"
    assert cart.repo.agent_runs == 1


@pytest.mark.usefixtures("_unsupervised")
def test_command_that_hangs_is_given_up_after_two_tasks(repo):
    repo.with_flags(3, tables={"checks": run(f"echo >> {repo.notes}/started; exec sleep 99", timeout=0.2)})
    trials = runs.bench(repo, "oracle").trials
    assert len(trials) == 3
    for trial in trials:
        assert "did not finish" in trial.checks["lint"].detail
        assert trial.accepted
    assert len(repo.noted("started")) == 2


@pytest.mark.parametrize("command", ["git diff --check HEAD", "git diff --check", "git diff --cached --check"])
def test_command_sees_the_patch_as_an_uncommitted_change(cart, command):
    assert cart.start(run(command)).result("write('shop/new.py', 'x = 1  \\n')").findings[0].startswith("shop/new.py:1")


def test_finding_in_a_file_that_the_patch_leaves_alone_counts(cart):
    command = "if grep -q mine {files}; then echo 'shop/old.py:1: its caller is broken'; exit 1; fi"
    assert cart.start(run(command), before=OLD).result(TODO).findings == ("shop/old.py:1: its caller is broken",)


def test_command_in_a_subfolder_names_files_from_there(cart):
    cart.start(run("cd shop && ! grep -Hn TODO *.py"), before={**OLD, "cart.py": ""})
    assert cart.result(TODO).findings == ("shop/cart.py:7: # TODO mine",)


def test_file_that_is_called_ok_has_no_finding(cart):
    command = 's=0; for f in shop/*.py; do grep -Hn TODO $f && s=1 || echo "$f: OK"; done; exit $s'
    assert cart.start(run(command), before=OLD).result("write('shop/new.py', 'x = 1')").state == "passed"


def test_file_that_never_passed_as_a_whole_cannot_be_vouched_for(cart):
    cart.start(run("! grep -l TODO shop/*.py"), before=OLD)
    assert cart.result().state == "passed"
    assert cart.result("write('shop/new.py', '# TODO')").state == "failed"
    assert cart.result("append('shop/old.py', '# TODO more')").flags == ("unchecked",)


def test_chain_that_stops_at_an_old_failure_does_not_count(cart):
    cart.start(run("! grep -Hn TODO shop/old.py && ! grep -Hn TODO shop/cart.py"), before=OLD)
    assert cart.result(TODO).state == "excused"


def test_target_that_the_project_did_not_have_yet_does_not_count(cart):
    result = cart.start(run("make lint"), before={"Makefile": "all:\n"}).result()
    assert result.state == "excused"
    assert "no `lint`" in result.detail


def test_settings_of_an_unknown_tool_are_put_back(cart):
    cart.start(run("test -f .greprc || ! grep -Hn TODO {files}"))
    assert cart.result(TODO + "write('.greprc', '')").state == "failed"


def test_package_manager_starts_what_the_snapshot_has(cart):
    assert cart.start(run("! uv run --frozen grep -Hn TODO {files}")).result(TODO).state == "failed"


def test_new_warning_beside_an_old_error_gets_no_answer(cart):
    command = "echo 'shop/old.py:1: error: old'; case $(cat shop/cart.py) in *TODO*) echo 'shop/cart.py:1: warning: w';; esac; exit 1"
    assert cart.start(run(command), before=OLD).result(TODO).flags == ("unchecked",)
