import sys

from support import shop
from support.repo import SHELL_TESTS


def test_from_init_to_report(repo):
    repo.with_flags(2).commit("Tidy", {"shop/cart.py": shop.BROKEN + "X = 1\n", "tests/test_cart.sh": "true\n"})
    elsewhere = {"cwd": repo.notes}
    assert "left as it is" in repo.cli("init", "--repo", "../repo", **elsewhere)
    assert "3  tasks" in repo.cli("bench", "mine")
    assert {task["status"] for task in repo.json("bench", "tasks")} == {"unverified"}
    funnel = repo.cli("bench", "verify", "-n", "2")
    assert "4  commits read" in funnel
    assert "1  of them have no test that needs the fix" in funnel
    assert "2  valid" in funnel
    assert "also pass without it" in funnel
    assert [(task["status"], task["reason"]) for task in repo.json("bench", "tasks")][:2] == [
        ("invalid", "already_passing"),
        ("valid", None),
    ]
    assert "No trials are stored" in repo.cli("bench", "report", status=1)

    agent = repo.agent("if Path('AGENTS.md').exists():\n    " + shop.SWITCH_ON + shop.spend(0.5))
    (repo.notes / "rules").mkdir()
    (repo.notes / "rules/AGENTS.md").write_text("x")
    repo.cli("bench", "run", "--agent", "oracle", "--task", repo.tasks[0][:6], "--", "--junitxml=one.xml")
    assert (repo.path / "one.xml").read_text().count("<testcase") == 1
    repo.cli("bench", "run", "--agent", agent, "--variant", "baseline")
    repo.cli("bench", "run", "--repo", "../repo", "--agent", agent, "--overlay", "rules", **elsewhere)
    lines = repo.cli("bench", "report", "--verbose").splitlines()
    head = lines.index("variant               valid  passed  pass rate  agent's avg time      cost")
    table = lines[head + 1 : head + 3]
    assert [line.split()[:4] + line.split()[5:] for line in table] == [
        ["baseline", "2", "0", "0%", "$1.00"],
        ["agent+rules", "2", "2", "100%", "$1.00"],
    ]


def test_commands_that_run_nothing_import_nothing_that_runs(repo):
    repo.with_task().cli("bench", "run", "--agent", "oracle")
    for command in ("mine", "report"):
        done = repo.run(sys.executable, "-X", "importtime", "-m", "pytest_autogpt.cli", "bench", command)
        assert done.returncode == 0, done.stderr
        imported = {line.rpartition(" ")[2].removeprefix("pytest_autogpt.") for line in done.stderr.splitlines()}
        assert "store.store" in imported
        assert not imported & {"pytest", "jinja2", "genai_prices", "h11", "run.engine", "runtime.seal.mechanisms"}


def test_a_page_is_offered_only_if_none_was_written(repo):
    repo.with_task().cli("bench", "run", "--agent", "oracle")
    repo.cli("bench", "run", "--agent", "noop")
    assert "--html FILE" in repo.cli("bench", "report")
    assert "--html FILE" not in repo.cli("bench", "report", "--html", "page.html")


def test_exit_statuses(repo):
    repo.with_task()
    repo.cli("bench", "run", "--agent", "noop", status=0)
    repo.cli("bench", "run", "--agent", "noop", "--min-pass-rate", "0.5", status=1)
    assert "There is no agent" in repo.cli("bench", "run", "--agent", "nobody", status=1)
    assert "There is no task" in repo.cli("bench", "run", "--task", "zzz", status=1)
    assert "There is no variant `x`. There are: noop" in repo.cli("bench", "report", "x", status=1)
    assert "not a commit" in repo.cli("bench", "mine", "--rev", "nowhere", status=1)
    assert "not in a git repository" in repo.cli("init", "--repo", str(repo.notes), status=1)
    assert "a whole number" in repo.cli("bench", "run", "--repeat", "0", status=2)
    assert "give a date" in repo.cli("bench", "mine", "--since", "whenever", status=2)


def test_mining_options_are_remembered(repo):
    repo.with_flags(1).cli("bench", "mine", "--title-only")
    repo.switch_on(5, message="Subject\n\nBody", shell=True)
    assert repo.json("bench", "tasks")[0]["prompt"] == "Subject"


def test_verify_retries_tasks_lost_to_their_environment(repo):
    repo.with_flags(1, setup_cmd=f"test -e {repo.notes}/ready")
    assert "1  of them have tests that cannot run (environment)" in repo.cli("bench", "verify")
    (repo.notes / "ready").touch()
    assert "1  valid" in repo.cli("bench", "verify")


def test_doctor_names_what_is_wrong_and_runs_no_agent(repo):
    agent = repo.with_flags(1).agent("")
    assert "FAILED" not in repo.cli("doctor", "--agent", agent)
    assert repo.agent_runs == 0
    repo.configure(**SHELL_TESTS, setup_cmd="echo 'Error: no database'; false", agent="absent {prompt}")
    output = repo.cli("doctor", status=1)
    assert [line.split()[1] for line in output.splitlines() if line.startswith("FAILED")] == ["environment", "agent"]
    assert "no database" in output
    repo.configure(timeout="soon")
    assert "FAILED  config" in repo.cli("doctor", status=1)
