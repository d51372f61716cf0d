import re

from pytest_autogpt.evolution.skills import history
from pytest_autogpt.evolution.skills.library import Library

from support import school, shop
from support.school import agent, learner, listed, skill, states, trials


def test_evolve_keeps_what_helps_then_rests_and_later_drops_what_harms(repo):
    teacher = learner(repo, hint=skill("hint"), idle=skill("idle", "Be kind."))
    evolve = ["evolve", "--agent", agent(repo), "--learner", teacher]
    assert "Next: autogpt skills promote hint" in repo.cli(*evolve)
    assert states(repo) == {"hint": "validated", "idle": "candidate"}
    assert listed(repo)["idle"]["measurement"] is None
    assert repo.git("status", "--porcelain") == "?? .autogpt/"
    assert [row["name"] for row in repo.json("bench", "report")["variants"]] == ["training"]

    runs = repo.agent_runs
    repo.cli(*evolve, "--promote")
    assert "Nothing new" in repo.cli(*evolve, "--promote", "--rounds", "3")
    assert repo.agent_runs == runs
    assert (repo.path / ".agents/skills/hint/SKILL.md").read_text() == skill("hint")

    # Another agent, which the same words mislead.
    evolve[2] = agent(repo, unaided="True", before=f"if {school.HINT!r} in told: sys.exit()")
    assert "Next: autogpt skills deprecate hint" in repo.cli(*evolve)
    assert states(repo)["hint"] == "production"
    assert listed(repo)["hint"]["effect"] == -1
    assert "Deprecated" not in repo.cli("evolve", "--agent", agent(repo), "--learner", teacher, "--promote")
    evolve[2] = agent(repo, unaided="True", before=f"if {school.HINT!r} in told: sys.exit()")
    assert "Deprecated hint" in repo.cli(*evolve, "--promote")
    assert states(repo)["hint"] == "deprecated"
    assert not (repo.path / ".agents").exists()


def test_one_budget_covers_the_learner_and_new_commits_move_the_cutoff(repo):
    teacher = learner(repo, after=shop.spend(3), idle=skill("idle", "Be kind."))
    evolve = ["evolve", "--agent", agent(repo, after=shop.spend(1)), "--learner", teacher]
    assert "Paused: $6.00 of the $6.00" in repo.cli(*evolve, "--budget", "6", "--rounds", "5")
    assert "Spent $7.00" in repo.cli(*evolve)
    assert trials(repo) == 10
    assert len(repo.noted("lessons")) == 1

    school.add_tasks(repo, [16, 17])
    assert "9 for training, the newest 9 held out" in repo.cli(*evolve)
    assert trials(repo) == 11
    assert len(repo.noted("lessons")) == 2
    assert "lesson09" not in "".join(repo.noted("evidence"))


def test_a_skill_validated_on_older_agent_files_is_tested_again(repo):
    school.add_tasks(repo, [16, 17])
    school.add(repo, "hint")
    command = agent(repo)
    repo.cli("validate", "hint", "--agent", command)
    repo.write({"AGENTS.md": school.HINT})
    assert "Run `autogpt validate hint` again" in repo.cli("skills", "promote", "hint", status=1)
    assert "attempt 2" in repo.cli("evolve", "--agent", command, "--learner", learner(repo), "--promote")
    assert states(repo) == {"hint": "candidate"}
    assert not (repo.path / ".agents").exists()


def test_agents_and_filters_from_hooks_are_used(repo):
    conftest = f"""\
from pytest_autogpt import CommandAgent
def pytest_autogpt_agent(name):
    return {{"pupil": CommandAgent({agent(repo)!r}), "teacher": CommandAgent({learner(repo, hint=skill("hint"))!r})}}.get(name)
def pytest_autogpt_modify_tasks(tasks):
    tasks[:] = [task for task in reversed(tasks) if "lesson0" not in task.title]
"""
    repo.write({".autogpt/conftest.py": conftest})
    assert "3 for training, the newest 3 held out" in repo.cli("learn", "--agent", "pupil", "--learner", "teacher")
    assert sorted(eval(line)[0] for line in repo.noted("seen")) == [11, 12]
    assert states(repo) == {"hint": "candidate"}


def test_errors_hold_nothing_up_and_are_not_paid_for_every_night(repo):
    command = agent(repo, before="if task == 7 or 'Crash' in told: sys.exit(1)")
    evolve = ["evolve", "--agent", command, "--learner", learner(repo, crash=skill("crash", "Crash now."))]
    school.configure(repo, train=4, screen=3)
    assert "crash: screened out" in repo.cli(*evolve)
    runs = repo.agent_runs
    assert "Nothing new" in repo.cli(*evolve)
    assert repo.agent_runs == runs


def test_paused_rounds_go_on(repo):
    evolve = ["evolve", "--agent", agent(repo, after=shop.spend(1)), "--learner", learner(repo), "--rounds", "2"]
    assert "Paused" in repo.cli(*evolve, "--budget", "3")
    output = repo.cli(*evolve)
    assert "Round 1" not in output
    assert "Round 2" in output
    assert trials(repo) == 4


def test_all_the_skills_in_production_are_screened_at_once_and_the_projects_own_are_never_deleted(repo):
    texts = {"hint": school.HINT, "harm": school.HARM}
    repo.write({f".agents/skills/{name}/SKILL.md": skill(name, text) for name, text in texts.items()})
    command = agent(repo, unaided="True")
    evolve = ["evolve", "--agent", command, "--learner", learner(repo), "--promote"]
    assert "in production" not in repo.cli(*evolve)
    assert trials(repo) == 2
    evolve.append("--retest")
    output = repo.cli(*evolve)
    assert "Screening 2 skills in production" in output
    assert "Next: delete your skill harm" in output
    assert listed(repo)["harm"]["effect"] == -1
    assert states(repo) == {"hint": "production", "harm": "production"}
    assert (repo.path / ".agents/skills/harm/SKILL.md").exists()
    runs = repo.agent_runs
    assert "Nothing new" in repo.cli(*evolve)
    assert repo.agent_runs == runs


def test_a_paused_screening_goes_on_after_a_rebase_and_though_a_candidate_has_come_since(repo):
    school.add(repo, "idle", "Be kind.")
    evolve = ["evolve", "--agent", agent(repo, after=shop.spend(1)), "--learner", learner(repo)]
    assert "Paused" in repo.cli(*evolve, "--budget", "5", "--summary", "../paused.md")
    assert "not finished" in (repo.folder / "paused.md").read_text()
    repo.git("rebase", "--quiet", "--force-rebase", "HEAD~16")
    school.add(repo, "late", "Be late.")
    assert "idle: screened out" in repo.cli(*evolve, "--budget", "4")
    assert sum("kind." in line for line in repo.noted("seen")) == 4


def test_it_runs_no_more_trials_than_it_priced_and_goes_on_when_asked_again(repo):
    school.add_tasks(repo, range(16, 24))
    evolve = ["evolve", "--agent", agent(repo), "--learner", learner(repo)]
    repo.cli(*evolve)
    endings = {"one": "Look in the shop for them all.", "two": "None may be left off.", "three": "Do it first thing."}
    for name, ending in endings.items():
        school.add(repo, name, f"{school.HINT} {ending}", description=ending)
        version = listed(repo)[name]["version"]
        screened = history.Screened(name=name, version=version, passed=True, tasks=2, wins=2, losses=0, cost_ratio=None)
        Library(repo.path).record(screened)
    before = trials(repo)
    output = repo.cli(*evolve)
    most = int(re.search(r"runs at most (\d+) trials", output)[1])
    assert f"Paused: the {most} trials that were priced have been run." in output
    assert trials(repo) - before == most
    assert "Resuming" in repo.cli(*evolve)
