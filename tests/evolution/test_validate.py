import json
import os
import shutil
import signal

from support import school, shop
from support.repo import Repo, eventually
from support.school import add, agent, listed, states, trials


def test_a_skill_that_helps_is_validated_on_held_out_tasks_and_promoted_as_tested(repo, workers):
    add(repo, "hint", kind="convention")
    repo.write({"AGENTS.md": "Our own words."})
    output = repo.cli("validate", "hint", "--agent", agent(repo, after=shop.spend(0.5)), *workers)
    assert "hint helps: +100 points on 7 held-out tasks" in output
    row = listed(repo)["hint"]
    assert row["state"] == "validated"
    assert row["effect"] == 1
    assert row["measurement"]["agent"] == "agent"
    assert row["measurement"]["cost_usd"] == 0.5 * trials(repo)
    if not workers:
        assert trials(repo) == 14
    assert (repo.path / "AGENTS.md").read_text() == "Our own words."

    repo.cli("skills", "promote", "hint")
    seen = [eval(line) for line in repo.noted("seen")]
    assert min(task for task, _ in seen) >= 8
    assert {told for _, told in seen} == {"Our own words.", (repo.path / "AGENTS.md").read_text().strip()}
    assert [task["split"] for task in repo.json("bench", "tasks")] == ["held_out"] * 8 + ["train"] * 8


def test_each_attempt_has_less_error_to_spend_until_the_tasks_have_moved_on(repo):
    school.add_tasks(repo, [16, 17])
    add(repo, "harm", school.HARM)
    assert "harm does harm" in repo.cli("validate", "harm", "--agent", agent(repo, unaided="True"))
    add(repo, "idle", "Be kind.")
    assert "attempt 2" in repo.cli("validate", "idle", "--agent", agent(repo))
    assert states(repo) == {"harm": "deprecated", "idle": "candidate"}
    assert listed(repo)["idle"]["measurement"]["verdict"] == "inconclusive"
    before = trials(repo)
    assert "Attempt 3 needs at least 12" in repo.cli("validate", "idle", "--agent", agent(repo), status=1)
    assert trials(repo) == before

    school.add_tasks(repo, range(18, 26))
    school.configure(repo, limit=16)
    repo.cli("learn", "--agent", agent(repo), "--learner", school.learner(repo))
    assert "attempt 1" in repo.cli("validate", "idle", "--agent", agent(repo, after=shop.spend(1)), "--budget", "1")


def test_a_kill_and_a_spent_budget_change_nothing_and_cost_no_attempt(repo):
    add(repo, "hint")
    command = agent(repo, before="if len(noted('seen')) == 5: time.sleep(60)", after=shop.spend(1))
    running = repo.start("-m", "pytest_autogpt.cli", "validate", "hint", "--agent", command)
    assert eventually(lambda: trials(repo) == 5)
    assert "Another autogpt command" in repo.cli("validate", "hint", "--agent", command, status=1)
    os.killpg(running.pid, signal.SIGKILL)
    running.wait()
    assert "Paused: $3.00 of the $3.00" in repo.cli("validate", "hint", "--agent", command, "--budget", "3")
    assert trials(repo) == 8
    assert states(repo) == {"hint": "candidate"}
    assert "Resuming hint, attempt 1" in repo.cli("validate", "hint", "--agent", command)
    assert trials(repo) == 15
    assert states(repo) == {"hint": "validated"}


def test_without_its_trials_an_unfinished_attempt_cannot_be_resumed(repo):
    school.add_tasks(repo, [16, 17])
    add(repo, "hint")
    validate = ["validate", "hint", "--agent", agent(repo, after=shop.spend(1)), "--budget", "1"]
    repo.cli(*validate)
    shutil.rmtree(repo.path / ".autogpt/data/attempts")
    assert "Testing hint, attempt 2" in repo.cli(*validate)


def test_an_outage_is_not_evidence(repo):
    add(repo, "hint")
    command = agent(repo, before="if len(noted('seen')) > 3 and not noted('fixed'): sys.exit('Service down')")
    assert "Service down" in repo.cli("validate", "hint", "--agent", command, status=1)
    (repo.notes / "fixed").write_text("yes")
    assert "+100 points on 7 held-out tasks" in repo.cli("validate", "hint", "--agent", command)


def test_a_skill_does_not_win_by_errors(repo):
    add(repo, "hint")
    crashes = f"if task % 4 == 0 and {school.HINT!r} in told: sys.exit(1)"
    repo.cli("validate", "hint", "--agent", agent(repo, unaided="task % 4 == 0", before=crashes))
    row = listed(repo)["hint"]
    assert row["state"] == "candidate"
    assert row["effect"] == 0.5
    assert row["measurement"]["tasks"] == 8


def test_tasks_whose_answer_a_skill_gives_away_are_left_out(repo):
    fix = "ON = True\n\n\ndef brand_new_helper():\n    return compute(1) + compute(2) + compute(3)\n"
    repo.commit("Teach lesson16", {"shop/flag16.py": fix, "tests/test_flag16.sh": "grep -q True shop/flag16.py\n"})
    add(repo, "names", "Call `brand_new_helper`.")
    add(repo, "quotes", "Write `return compute(1)+compute(2)+compute(3)`.")
    command = agent(repo, after=shop.spend(1))
    assert ": 7 held-out tasks" in repo.cli("validate", "names", "--agent", command, "--budget", "1")
    assert "7 held-out tasks (1 more left out" in repo.cli("validate", "quotes", "--agent", command, status=1)


def test_tasks_whose_answer_the_agent_files_hold_are_left_out_too(repo):
    fix = "ON = True\n\n\ndef brand_new_helper():\n    return 1\n"
    repo.commit("Teach lesson16", {"shop/flag16.py": fix, "tests/test_flag16.sh": "grep -q True shop/flag16.py\n"})
    repo.write({"AGENTS.md": "Call `brand_new_helper`.\n"})
    add(repo, "harmless", "Be tidy.")
    command = agent(repo, after=shop.spend(1))
    assert ": 7 held-out tasks" in repo.cli("validate", "harmless", "--agent", command, "--budget", "1")


def test_too_few_tasks_are_refused_before_anything_is_run_or_fixed(tmp_path):
    repo = school.build(Repo(tmp_path / "small"), tasks=4)
    add(repo, "hint")
    for command in (["validate", "hint"], ["evolve"]):
        assert "needs at least 7" in repo.cli(*command, "--agent", agent(repo), status=1)
    assert repo.agent_runs == 0
    assert {task["split"] for task in repo.json("bench", "tasks")} == {"train"}


def test_a_crash_is_no_second_try(repo):
    add(repo, "hint")
    crashes_once = f"if {school.HINT!r} in told and noted('seen').count(noted('seen')[-1]) == 1: sys.exit(1)"
    repo.cli("validate", "hint", "--agent", agent(repo, before=crashes_once))
    assert states(repo) == {"hint": "candidate"}
    assert listed(repo)["hint"]["effect"] == 0


def test_after_a_rebase_a_paused_attempt_goes_on(repo):
    school.add_tasks(repo, [16, 17])
    add(repo, "hint")
    validate = ["validate", "hint", "--agent", agent(repo, after=shop.spend(1)), "--budget", "1"]
    repo.cli(*validate)
    repo.git("rebase", "--quiet", "--force-rebase", "HEAD~3")
    assert "Resuming hint, attempt 1: 9 held-out tasks" in repo.cli(*validate)
    assert len(set(repo.noted("seen"))) == 2
    assert trials(repo) == 2


def test_a_rule_is_not_tested_apart_from_the_ignored_file_that_it_would_join(repo):
    repo.write({".gitignore": "AGENTS.md\n", "AGENTS.md": school.HARM})
    add(repo, "hint", kind="policy")
    assert "git ignores AGENTS.md" in repo.cli("validate", "hint", "--agent", agent(repo), status=1)


def test_the_baseline_is_bought_once_until_it_is_old_or_the_agent_has_changed(repo):
    conftest = f"""\
from dataclasses import replace
from pathlib import Path
from pytest_autogpt import CommandAgent
class Versioned(CommandAgent):
    def read(self, output):
        return replace(super().read(output), model="m", version=Path({str(repo.notes / "version")!r}).read_text())
def pytest_autogpt_agent(name):
    return Versioned({agent(repo)!r}) if name == "pupil" else None
"""
    repo.write({".autogpt/conftest.py": conftest})
    add(repo, "hint")

    def baseline_trials(version):
        (repo.notes / "version").write_text(version)
        before = trials(repo)
        output = repo.cli("validate", "hint", "--agent", "pupil")
        return sum(not eval(line)[1] for line in repo.noted("seen")[before:]), output

    school.add_tasks(repo, range(16, 24))
    assert baseline_trials("1")[0] == 7
    # An attempt that reuses a baseline has a stricter level, for which it takes eleven tasks.
    assert baseline_trials("1")[0] == 4
    assert listed(repo)["hint"]["measurement"]["reused"] == 7
    bought, output = baseline_trials("2")
    # The first task's second repeat is run before the new version shows.
    assert bought == 24 + 1
    assert "another model or version" in output
    school.configure(repo, baseline_days=0)
    assert baseline_trials("2")[0] == 24


def test_a_stored_baseline_is_not_compared_with_trials_of_a_new_prompt(repo):
    school.add_tasks(repo, range(16, 24))
    add(repo, "idle", "Be kind.")
    command = agent(repo, unaided="'clearly' in prompt", after="""print('{"model": "m"}')""")
    repo.cli("validate", "idle", "--agent", command)
    tasks = repo.json("bench", "tasks")
    tables = [f'[tasks."{task["id"]}"]\nprompt = "{task["title"]} clearly"\n' for task in tasks]
    repo.write({".autogpt/tasks.toml": "".join(tables)})
    assert "that are stored" in repo.cli("validate", "idle", "--agent", command)
    assert listed(repo)["idle"]["effect"] == 0


def test_no_baseline_is_reused_where_the_model_could_have_improved_unseen(repo):
    school.add_tasks(repo, range(16, 24))
    add(repo, "idle", "Be kind.")
    add(repo, "smile", "Smile often.")
    command = agent(repo, unaided="noted('improved')")
    repo.cli("validate", "idle", "--agent", command)
    repo.write({"../notes/improved": "yes"})
    assert "smile is not proven to help: 0 points" in repo.cli("validate", "smile", "--agent", command)


def test_a_dry_run_leaves_no_trace_in_the_history(repo):
    add(repo, "hint")
    before = sorted((repo.path / ".autogpt/history").iterdir())
    assert "free and is not recorded" in repo.cli("validate", "hint", "--agent", "noop")
    assert sorted((repo.path / ".autogpt/history").iterdir()) == before


def test_an_attempt_that_format_1_left_unfinished_goes_on_with_its_own_error_rate(repo):
    add(repo, "hint")
    validate = ["validate", "hint", "--agent", agent(repo, after=shop.spend(1))]
    repo.cli(*validate, "--budget", "4")
    [file] = repo.path.glob(".autogpt/data/attempts/*.json")
    attempt = json.loads(file.read_text())
    kept = {key: attempt[key] for key in ("id", "number", "subject", "tasks", "left_out", "repeats")}
    file.write_text(json.dumps(kept | {"seed": attempt["baseline"]["salt"], "given_up": {}}))
    assert "Resuming hint, attempt 1" in repo.cli(*validate)
    assert trials(repo) == 14
    assert states(repo) == {"hint": "validated"}
