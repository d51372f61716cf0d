import re
from pathlib import Path

import pytest

from pytest_autogpt.core.front_matter import SkillError
from pytest_autogpt.core.trees import File
from pytest_autogpt.evolution.admission import check_learnt
from pytest_autogpt.evolution.skills.format import parse_skill
from pytest_autogpt.evolution.skills.library import Library
from pytest_autogpt.tasks.giveaways import FixLines

from support import library, school, shop
from support.repo import Repo, dies_before_storing
from support.school import agent, learner, skill, states, trials

FIX = "+import decimal\n+    total = price * quantity\n+    return round(total, 2)\n     old = context(line)\n"
OLD = " ".join(f"word{n}" for n in range(100))


def test_the_learner_sees_training_trials_and_nothing_held_out(repo):
    repo.write({".agents/skills/own/SKILL.md": skill("own", "Our own skill.")})
    school.add(repo, "earlier", "An earlier idea.")
    command = agent(repo, unaided="task % 2", after="append('shop/flag0.py', '# fiddled')\n" + shop.spend(1))
    repo.cli("bench", "run", "--agent", command, "--limit", "12")
    school.configure(repo, train=20)
    teacher = learner(repo, hint=skill("hint"), broken="no front matter", again=skill("again", "An earlier idea!"))
    output = repo.cli("learn", "--learner", teacher)
    assert trials(repo) == 12
    assert states(repo) == {"earlier": "candidate", "hint": "candidate", "own": "production"}
    assert "Refused broken: SKILL.md must start with front matter" in output
    assert "Refused again: It is a duplicate of `earlier`" in output

    evidence = "\n".join(repo.noted("evidence"))
    assert set(re.findall(r"lesson(\d\d)", evidence)) == {"04", "05", "06", "07"}
    held_out = [task["id"] for task in repo.json("bench", "tasks") if task["split"] == "held_out"]
    for task in held_out:
        assert task not in evidence
    assert str(repo.path) not in evidence
    for expected in ("failed/", "solved-cheaply/", "solved-dearly/", "+ON = True", "# fiddled", "tests_failed"):
        assert expected in evidence
    assert "harness/dot-agents/skills/own/SKILL.md.txt" in evidence
    assert "An earlier idea." in evidence


def test_a_learner_that_cannot_work_is_an_error_and_its_trials_are_kept(repo):
    command = agent(repo)
    assert "no agent `nobody`" in repo.cli("learn", "--agent", command, "--learner", "nobody", status=1)
    assert trials(repo) == 0
    down = repo.agent("sys.exit('Not logged in')", name="down")
    assert "Not logged in" in repo.cli("learn", "--agent", command, "--learner", down, status=1)
    assert "proposed nothing" in repo.cli("learn", "--agent", command, "--learner", learner(repo))
    assert trials(repo) == 2


@pytest.mark.parametrize("stage", ["patch.diff", "hint/SKILL.md"], ids=["its output is not stored", "nor admitted"])
def test_a_kill_after_the_learner_has_finished_does_not_buy_it_twice(repo, stage):
    command = agent(repo)
    repo.cli("bench", "run", "--agent", command, "--task", repo.git("rev-parse", "HEAD~12")[:10])
    repo.write({".autogpt/conftest.py": dies_before_storing(stage, repo.notes / "fuse")})
    learn = ["learn", "--agent", command, "--learner", learner(repo, after=shop.spend(2), hint=skill("hint"))]
    repo.cli(*learn, status=-9)
    assert "before the last command was cut off, at no cost" in repo.cli(*learn)
    assert states(repo) == {"hint": "candidate"}
    assert repo.noted("lessons") == ["one"]
    assert not any(Path(folder).exists() for folder in repo.noted("runs"))


@pytest.mark.parametrize(
    ("text", "refusal"),
    [
        (skill("new", "Multiply, then round money."), None),
        (skill("new", "Use `import decimal`, as in `old = context(line)`."), None),
        (skill("old", OLD + " And one more thing."), None),
        (skill("old", OLD, description="A better trigger."), None),
        (skill("new", "Write total=price*quantity and\n`return round(total, 2)`."), "copies the fix of task abc"),
        (skill("new", extra="license: total = price * quantity; return round(total, 2)\n"), "copies the fix"),
        (skill("new", "Mark it `@pytest.mark.slow`."), None),
        (skill("new", "Read @config/secrets.env"), "import a file"),
        (skill("mine", "Other words."), "the user's own"),
        (skill("new", "@@ -1 +1 @@\n-a\n+b"), "holds a diff"),
        (skill("new", "word " * 1000), "too long"),
        (skill("new", "word " * 200, kind="policy"), "too long"),
        (skill("new", OLD.upper() + " too"), "duplicate of `old`"),
        (skill("old", OLD.replace(" ", "\n")), "duplicate of `old`"),
        (skill("old", OLD.replace("word", "other")), "an edit may change 80"),
        (skill("new", "Tabs, never spaces."), "AGENTS.md says that already"),
        (skill("new", extra="allowed-tools: Bash\n"), "grant tools"),
        (skill("new", "Run !`date` first."), "run a command"),
        (skill("new", "See @~/notes.md"), "import a file"),
    ],
)
def test_what_a_learner_may_propose(tmp_path, text, refusal):
    def parsed(text):
        return parse_skill(re.search(r"name: (.*)", text)[1], {"SKILL.md": File(text.encode())})

    known = Library(tmp_path)
    known.add(parsed(skill("old", OLD)), "learner")
    known.add(parsed(skill("mine", "My draft.")), "user")
    arguments = parsed(text), known, {"AGENTS.md": File(b"- Tabs, never spaces.\n")}, FixLines({"abc": FIX})
    if refusal:
        with pytest.raises(SkillError, match=refusal):
            check_learnt(*arguments)
    else:
        assert check_learnt(*arguments) is None


def test_a_young_repository_is_split_by_file_and_no_held_out_line_reaches_the_learner(tmp_path):
    repo = Repo(tmp_path / "young").steady()
    repo.commit("Start", {"shop/__init__.py": ""} | library.modules(**{f"m{n}": [f"sum{n}"] for n in range(4)}))
    repo.configure(sources=["removed"], regression="none")
    reads_all = "print(*(path.read_text() for path in Path('shop').glob('*.py')))"
    output = repo.cli("learn", "--agent", repo.agent(reads_all), "--learner", learner(repo))
    assert "1 for training (1 of them from today's code, split by source file), 3 held out" in output
    [studied] = [task for task in repo.json("bench", "tasks") if task["split"] == "train"]
    evidence = "".join(repo.noted("evidence"))
    assert set(re.findall(r"sum\d", evidence)) == set(re.findall(r"sum\d", studied["title"]))
    assert "[held out]" in evidence
