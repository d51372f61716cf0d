"""Tasks behave as any other pytest items do."""

import sys
import xml.etree.ElementTree as ET
from pathlib import Path

import pytest

from support import shop


def test_first_run_needs_no_set_up(repo, workers):
    repo.start_shop()
    task = repo.fix_shop()
    run = repo.bench(
        repo.agent(shop.MEND + "print('working')\n" + shop.spend(0.25)),
        "--junitxml=../out.xml",
        *workers,
        python=sys.executable,
    )
    [item] = run.items
    assert run.status == 0
    assert run.tests[0]["nodeid"] == f".autogpt/config.toml::test_task[{task}-fix-the-total-of-several-items]"
    assert item["task"] == task
    assert item["variant"] == "agent"
    assert item["reason"] == "solved"
    assert item["cost_usd"] == 0.25
    assert item["replayed"] is False
    summary = run.report["autogpt"]
    assert summary["valid"] == 1
    assert summary["passed"] == 1
    assert summary["spent_usd"] == 0.25
    properties = ET.parse(repo.folder / "out.xml").iter("property")
    junit = {element.get("name"): element.get("value") for element in properties}
    assert junit["autogpt_patch"] == item["patch"]
    kept = {file.name: file.read_text() for file in Path(item["patch"]).parent.iterdir()}
    assert "+    return price * quantity" in kept["patch.diff"]
    assert "Fix the total" in kept["prompt.txt"]
    assert "working" in kept["transcript.txt"]
    assert "2 passed" in kept["tests.txt"]
    assert repo.git("status", "--porcelain", "-uall").split() == [
        "??",
        ".autogpt/.gitignore",
        "??",
        ".autogpt/config.toml",
    ]
    assert "up to 1 trial to run, 0 stored; estimated cost unknown; cap $25.00" in run.output
    assert "Next: autogpt bench report" in run.output


def test_failure_shows_the_task_its_tests_and_its_files_without_a_traceback(repo):
    repo.steady().start_shop()
    repo.fix_shop(message="Fix \x1b[2Jtotals")
    repo.configure()
    run = repo.bench(repo.agent(shop.FIDDLE))
    text = run.tests[0]["call"]["longrepr"]
    assert run.status == 1
    for part in (r"Fix \x1b[2Jtotals", "test_many", "assert 3 == 12", "patch.diff", "transcript.txt"):
        assert part in text
    assert "\x1b" not in run.output
    assert "pytest_autogpt" not in run.output


def test_choosing_items(repo):
    newest, middle, oldest = repo.with_flags(3).tasks
    listed = repo.bench("oracle", "--collect-only", "-q", "--autogpt-repeat=2").output.splitlines()
    ids = [line for line in listed if "::test_task[" in line]
    assert [name.partition("[")[2][:10] for name in ids] == repo.tasks * 2

    def chosen(*args, **options):
        run = repo.bench("oracle", "--autogpt-limit=1", *args, **options)
        return [item["task"] for item in run.items]

    assert chosen() == [newest]
    assert chosen("-k", middle) == [middle]
    assert chosen(ids[2]) == [oldest]
    assert chosen(f"../{ids[2]}", cwd=repo.path / "shop") == [oldest]


def test_last_failed(repo):
    repo.with_flags(2)
    agent = repo.agent("write('shop/flag0.py', 'ON = True')")
    assert repo.bench(agent).reasons == ["solved", "tests_failed"]
    assert repo.bench(agent, "--lf").reasons == ["tests_failed"]


def test_projects_own_pytest_set_up_does_not_apply(repo, workers, monkeypatch):
    monkeypatch.delenv("PYTEST_ADDOPTS")
    repo.with_flags(2)
    settings = (
        "[pytest]\naddopts = -x --cov=shop --cov-fail-under=100 --strict-markers --strict-config -m slow --own-flag -k no\n"
        "timeout = 0.01\nfilterwarnings = error\npython_functions = check_*\nusefixtures = database\nunheard_of = 1\n"
    )
    repo.write({"pytest.ini": settings, "conftest.py": "import absent", "tests/conftest.py": "import absent"})
    assert repo.bench("noop", *workers, python=sys.executable).reasons == ["no_change"] * 2
    assert repo.bench("oracle", "--timeout=0.01", *workers, python=sys.executable).status == 0


def test_exitfirst_on_the_command_line_is_obeyed(repo):
    assert repo.with_flags(2).bench("noop", "-x").reasons == ["no_change"]


def test_plugin_that_is_off_imports_nothing_and_writes_nothing(repo):
    repo.start_shop(
        {"tests/test_modules.py": "import sys\n\ndef test_modules():\n    print('loaded:', *sys.modules)\n"}
    )
    output = repo.run(sys.executable, "-m", "pytest", "-s").stdout
    loaded = set(output.partition("loaded:")[2].splitlines()[0].split())
    ours = {
        "pytest_autogpt",
        "pytest_autogpt.core",
        "pytest_autogpt.core.options",
        "pytest_autogpt.plugin",
        "pytest_autogpt.plugin.hookspecs",
    }
    assert {name for name in loaded if name.startswith("pytest_autogpt")} == ours
    assert not loaded & {"git", "click", "openai", "msgspec", "yaml", "tomlkit", "filelock", "jinja2"}
    assert "3 passed" in output
    assert not (repo.path / ".autogpt").exists()


def test_skips_are_explained_and_nothing_scored_is_a_failure(repo):
    run = repo.with_task({"shop/__init__.py": "import absent_library"}).bench(repo.agent(shop.MEND))
    assert run.reasons == ["environment"]
    assert run.status == 1
    assert repo.agent_runs == 0
    assert "No module named 'absent_library'" in run.output


def test_minimum_pass_rate(repo):
    repo.with_flags(2)
    half = repo.agent("write('shop/flag0.py', 'ON = True')")
    assert repo.bench(half, "--autogpt-min-pass-rate=0.5").status == 0
    assert repo.bench(half, "--autogpt-min-pass-rate=0.51").status == 1
    assert repo.bench(half, "--autogpt-min-pass-rate=0", "-x").status == 1
    cut = repo.bench(repo.agent(shop.SWITCH_ON + shop.spend(1)), "--autogpt-min-pass-rate=0", "--autogpt-budget=1")
    assert cut.reasons == ["budget", "solved"]
    assert cut.status == 1


def test_linked_worktree(repo):
    repo.with_flags(1).git("add", ".autogpt/config.toml")
    repo.git("commit", "--quiet", "--message", "Configure")
    repo.git("worktree", "add", "--quiet", "../linked")
    assert repo.bench("oracle", cwd=repo.folder / "linked/shop").reasons == ["solved"]
    assert (repo.folder / "linked/.autogpt/data").is_dir()


def test_worker_outside_the_repository_gets_everything_from_the_controller(repo):
    repo.with_flags(1)
    repo.write({"try/AGENTS.md": "rules", ".autogpt/conftest.py": "def pytest_autogpt_prompt():\n    return 'mine'\n"})
    agent = repo.agent("assert (prompt, Path('AGENTS.md').read_text()) == ('mine', 'rules')\n" + shop.SWITCH_ON)
    run = repo.bench(agent, "--autogpt-overlay=try", "--dist=load", f"--tx=popen//chdir={repo.folder / 'far'}")
    assert run.reasons == ["solved"]
    assert Path(run.items[0]["patch"]).is_relative_to(repo.path)


@pytest.mark.parametrize("placeholder", ["--say={prompt}", "{prompt}"])
def test_prompt_stays_text(repo, placeholder):
    repo.steady().start_shop()
    message = "--help $(touch ran) `touch ran` {model} {prompt_file} 'é\""
    repo.fix_shop(message=message)
    repo.configure()
    assert repo.bench(repo.agent("note('got', sys.argv[2])") + f" {placeholder}").reasons == ["no_change"]
    assert message in repo.noted("got")
