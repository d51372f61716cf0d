from pathlib import Path

import pytest

from support import shop

pytestmark = pytest.mark.usefixtures("_unsupervised")

OBEYS = f"""
rules = "".join(path.read_text() for path in Path().glob("docs/*.md")) if Path("CLAUDE.md").exists() else ""
note("rules", rules)
if "switch" in rules:
    {shop.SWITCH_ON}{shop.spend(1)}"""
BY_MODEL = "note('models', sys.argv[2])\n" + shop.SWITCH_ON + shop.spend(1)
MODELS = {"variants": {"small": {"model": "s"}, "größer": {"model": "l"}}}


def test_our_files_against_none_and_then_a_branch_against_main_without_paying_twice(repo):
    repo.with_flags(7).commit("Add rules", {"CLAUDE.md": "@docs/rules.md", "docs/rules.md": "switch"})
    agent = repo.agent(OBEYS)
    report = repo.json("compare", "--agent", agent)
    assert report["recommendation"]["variant"] == "current"
    assert report["comparisons"][0]["verdict"] == "better"
    assert repo.noted("rules")[:4] == ["switch", "", "", "switch"]

    # A later variant of the same set-up, on fewer tasks, does not hide the first.
    repo.cli("bench", "run", "--agent", agent, "--agent-files", "current", "--limit", "1")
    repo.write({"docs/rules.md": "rest"})
    output = repo.cli("compare", "--agent", agent, "--against", "main", "--fail-on", "worse", status=1)
    assert "up to 7 trials to run, 7 stored; estimated cost $7.00" in output
    assert "the agent files of main" in output
    assert "The baseline, base, is proven better" in output
    assert repo.agent_runs == 22


def test_a_budget_cut_is_even_is_foretold_and_can_be_resumed(repo, workers):
    repo.with_flags(4, tables=MODELS)
    compare = ["compare", "small", "größer", "--agent", repo.agent(BY_MODEL) + " {model}", *workers]
    output = repo.cli(*compare, "--budget", "5")
    assert "the budget buys all 4 tasks for each of the 2 arms if a trial costs up to $0.62" in output
    assert "4 trials not started: $4.00 of the $5.00 budget" in output
    assert sorted(repo.noted("models")) == ["l", "l", "s", "s"]
    assert "the budget buys about 3 of the 4 tasks" in repo.cli(*compare, "--budget", "3")
    assert sorted(repo.noted("models")) == ["l"] * 3 + ["s"] * 3


def test_pytest_runs_an_item_for_each_task_and_variant_also_on_a_remote_worker(repo):
    repo.with_flags(
        2, tables=MODELS | {"variants": {"small": {"model": "s"}, "idle": {"agent": repo.agent("", "idle")}}}
    )
    agent = repo.agent(BY_MODEL) + " {model}"
    away = f"--tx=popen//chdir={repo.folder}/away"
    run = repo.bench(agent, "--autogpt-variant=small,idle", away, "-k", "flag-1")
    reasons = {}
    for test, item in zip(run.tests, run.items, strict=True):
        parameters = test["nodeid"].partition("[")[2]
        reasons[parameters] = item["reason"]
    assert reasons == {
        f"{repo.tasks[0]}-switch-on-flag-1-small]": "solved",
        f"{repo.tasks[0]}-switch-on-flag-1-idle]": "no_change",
    }
    assert [(row["name"], row["passed"]) for row in run.report["autogpt"]["variants"]] == [("small", 1), ("idle", 0)]
    assert "The best guess is small" in run.output
    alone = repo.bench(agent, "--autogpt-variant=small", "-k", "flag-1")
    assert alone.tests[0]["nodeid"].endswith("-switch-on-flag-1]")
    assert alone.items[0]["replayed"] is True
    assert repo.noted("models") == ["s"]


def test_repeated_models_with_junit(repo):
    repo.with_flags(2)
    models = ["--model", "a", "--model", "b", "-k", "flag-0", "--markdown", "--", "--junitxml=out.xml"]
    done = repo.module("pytest_autogpt.cli", "compare", "--agent", repo.agent(BY_MODEL) + " {model}", *models)
    assert done.stdout.startswith("### Agent benchmark"), done.stderr
    assert sorted(repo.noted("models")) == ["a", "b"]
    assert (repo.path / "out.xml").read_text().count("<testcase ") == 2


def test_nothing_is_paid_for_a_question_that_has_no_answer(repo):
    agent = repo.with_flags(1).agent(BY_MODEL)
    assert "There is no agent" in repo.cli("compare", "--agent", "", status=1)
    assert "Neither has any agent files" in repo.cli("compare", "--agent", agent, status=1)
    assert "Put {model} in its command" in repo.cli("compare", "--agent", agent, "--model=a", "--model=b", status=1)
    assert "autogpt compare --model A" in repo.cli("bench", "run", "--agent", agent, "--model=a", "--model=b", status=1)
    repo.commit("Add rules", {"AGENTS.md": "a\n"})
    repo.write({"AGENTS.md": "a\r\n"})
    assert "cannot tell base from current" in repo.cli("compare", "--agent", agent, "--against=HEAD", status=1)
    run = repo.bench(agent, "--autogpt-model", "a", "--autogpt-model=b")
    assert run.status == 4
    assert "Several models were given" in run.output
    assert repo.agent_runs == 0


def test_an_arm_that_cannot_work_gives_its_error_and_no_report_of_older_results(repo):
    repo.with_flags(2).write({"AGENTS.md": "a"})
    agent = repo.agent(f"if Path('AGENTS.md').exists(): sys.exit('no licence')\n{shop.spend(1)}")
    output = repo.cli("compare", "--agent", agent, status=1)
    assert "no licence" in output
    assert "current has no scored trial" in output


def test_doctor_lists_what_each_variant_will_see(repo):
    repo.with_flags(
        1,
        tables={"variants": {"lean": {"agent_files": "current", "without": ["docs/a.md"]}, "bad": {"overlay": "gone"}}},
    )
    repo.write({"CLAUDE.md": "@docs/a.md @~/mine.md", "docs/a.md": "Four", ".claude/skills/s/SKILL.md": "s"})
    output = " ".join(repo.cli("doctor", "--agent", "noop", status=1).split())
    current = output.partition("current noop")[2].partition("ok history")[0]
    lean = output.partition("ok lean")[2]
    assert "docs/a.md (about 1 token; imported)" in current
    assert "CLAUDE.md imports ~/mine.md, which is outside the repository" in current
    assert ".claude/skills/s (a skill)" in lean
    assert "docs/a.md" not in lean
    assert "FAILED bad The overlay" in output


def test_todays_text_of_an_imported_document_stays_out_of_the_patch(repo):
    repo.commit("Add a README", {"README.md": "Then\n"})
    repo.with_flags(1).write({"CLAUDE.md": "@README.md @new.md", "README.md": "Today\n", "new.md": "Today\n"})
    agent = repo.agent(shop.SWITCH_ON + "append('README.md', 'Mine\\n'); append('new.md', 'Mine\\n')")
    [item] = repo.bench(agent, "--autogpt-agent-files=current", "--autogpt-limit=1").items
    assert item["reason"] == "solved"
    assert "Today" not in Path(item["patch"]).read_text()
