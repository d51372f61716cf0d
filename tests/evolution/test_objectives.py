"""Evolution for what agent files really change. A wide margin lets eight held-out tasks prove the guard."""

from support import school, shop
from support.school import agent, learner, listed, skill, states, trials

TIDY = "Leave no debugging output."
NO_PRINT = {"checks": {"no-print": {"forbid": "print"}}}
PRINTS = f"if {TIDY!r} not in told: append(f'shop/flag{{task}}.py', 'print(1)\\n')\n"


def test_a_convention_is_learnt_from_failed_checks_and_explained(repo, tmp_path):
    school.configure(repo, {"objective": "accepted", "margin": 0.4}, NO_PRINT)
    rule = skill("tidy", f"{TIDY} ``` <b>", kind="convention")
    repo.write({".agents/skills/own/SKILL.md": skill("own", "Our own words.")})
    teacher = learner(repo, tidy=rule, idle=skill("idle", "Be kind."), broken="No front matter.")
    command = agent(repo, unaided="True", after=PRINTS + shop.spend(0.5))
    file = tmp_path / "pull.md"
    output = repo.cli("evolve", "--agent", command, "--learner", teacher, "--promote", "--summary", str(file))
    assert output.index("The objective is accepted patches") < output.index("Training: the agent solved 2 of 2")
    evidence = "".join(repo.noted("evidence"))
    for expected in ("not-accepted/", "check:no-print, in 2 trials", "print(1)", "one note"):
        assert expected in evidence
    assert states(repo) == {"tidy": "production", "idle": "candidate", "own": "production"}

    row = listed(repo)["tidy"]
    measures = row["measurement"]["measures"]
    assert row["effect"] == 0
    assert row["measurement"]["objective"] == "accepted"
    assert measures["tests"]["difference"] == 0
    assert measures["accepted"]["difference"] == 1
    assert measures["check:no-print"]["difference"] == 1
    assert measures["cost"]["ratio"] == 1
    summary = file.read_text()
    for text in (output, summary.replace(" | ", ": ").replace("**, ", ": ")):
        for expected in ("tidy: promoted", "broken: refused", "idle: ", "+100 points in accepted"):
            assert expected in text
    assert f"````\n{TIDY}" in summary
    repo.cli("bench", "report", "--html", "page.html")
    assert "check:no-print" in (repo.path / "page.html").read_text().partition('id="skills"')[2]


def test_a_convention_that_fails_the_tests_is_not_validated(repo):
    school.configure(repo, {"objective": "accepted", "margin": 0.1}, NO_PRINT)
    school.add(repo, "tidy", TIDY)
    command = agent(repo, unaided=f"task % 8 or {TIDY!r} not in told", after=PRINTS)
    assert "may fall by over 10 points" in repo.cli("validate", "tidy", "--agent", command)
    assert states(repo) == {"tidy": "candidate"}


def test_a_costly_part_of_the_agent_files_is_cut(repo):
    school.configure(repo, {"objective": "cost", "margin": 0.5})
    text = f"## Flags\n\n{school.HINT}\n\n## Ritual\n\nRead every file twice.\n"
    repo.write({"AGENTS.md": text})
    command = agent(repo, after="print('{\"total_cost_usd\": %s}' % (0.2 if 'twice' in told else 0.1))")
    teacher = learner(repo, brisk=skill("brisk", "", kind='cut\n  part: "AGENTS.md#Ritual"'))
    output = repo.cli("evolve", "--agent", command, "--learner", teacher, "--promote")
    assert "brisk saves money: 50% less cost" in output
    assert "- AGENTS.md#Ritual (" in "".join(repo.noted("evidence"))
    promoted = (repo.path / "AGENTS.md").read_text()
    assert {eval(line)[1] for line in repo.noted("seen")} == {text.strip(), promoted.strip()}
    assert "twice" not in promoted
    assert "Nothing new" in repo.cli("evolve", "--agent", command, "--learner", teacher)
    repo.cli("skills", "rollback")
    assert (repo.path / "AGENTS.md").read_text() == text


def test_an_agent_that_reports_no_cost_is_stopped_at_once(repo):
    school.configure(repo, {"objective": "cost"})
    school.add(repo, "hint")
    assert "the agent reports none" in repo.cli("validate", "hint", "--agent", agent(repo), status=1)
    assert trials(repo) == 2


def test_a_candidate_is_screened_again_for_a_new_objective(repo):
    school.add(repo, "tidy", TIDY)
    evolve = ["evolve", "--agent", agent(repo, unaided="True", after=PRINTS), "--learner", learner(repo)]
    assert "tidy: screened out" in repo.cli(*evolve)
    school.configure(repo, {"objective": "accepted", "margin": 0.4}, NO_PRINT)
    assert "tidy: validated" in repo.cli(*evolve)
