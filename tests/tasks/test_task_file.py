import shutil

import pytest

from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.tasks.task_file import TaskFile

from support import records, runs, shop

pytestmark = pytest.mark.usefixtures("_unsupervised")

FILE = ".autogpt/tasks.toml"


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ('# Ours\n[tasks.0123abcdef]\nprompt = "a\nb"\n', r"line 3.*'''"),
        ("[tasks.0123abcdef]\n[tasks.0123abcdef]\n", r"line 2.*one table"),
        (
            "[tasks.aaaaaaa]\nexclude = true\n\n[tasks.0123abcdef]\n# Why\nexlude = true\n",
            r"line 6: unknown key `exlude`.*`exclude`",
        ),
        ('[tasks."0123abcdef"]\nexclude = "yes"\n', r"line 2: `exclude` cannot be 'yes'. Write true or false"),
        ('[tasks]\n0123abcdef = { prompt = " " }\n', r"line 2: `prompt` cannot be"),
        ("\n[tasks.fix-totals]\nexclude = true\n", r"line 2: `fix-totals` is not a task's table"),
        ("\n\n[task.0123abcdef]\n", r"line 3: `task` cannot stand here"),
    ],
)
def test_a_mistake_is_named_with_its_line(repo, text, problem):
    repo.write({FILE: text})
    with pytest.raises(AutogptError, match=problem):
        TaskFile(repo.path)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_writing_keeps_what_people_wrote_and_holds_any_text(repo, newline):
    ours = (
        "# Ours\n[tasks.0000000002]  # slow\nexclude = false\n\n# Last\n[tasks.0000000001]\nprompt = 'Mine.'\n".replace(
            "\n", newline
        )
    )
    repo.write({FILE: ours})
    awkward = 'Say """ and \\n, \x1b, é\n[tasks.x]\nends in "'
    for number in (1, 2, 3):
        TaskFile(repo.path).write_prompt(records.task(number, "A\ntitle"), awkward, "there")
    entries, text = TaskFile(repo.path).entries, (repo.path / FILE).read_bytes().decode()
    assert [(name[-1], each.prompt.strip().replace("\r", "")) for name, each in entries.items()] == [
        ("2", awkward),
        ("1", "Mine."),
        ("3", awkward),
    ]
    assert [line for line in text.split(newline) if line and line in ours.split(newline)] == list(
        filter(None, ours.split(newline))
    )


def test_entries_follow_a_rebase_and_a_changed_prompt_is_a_new_attempt(repo):
    agent = repo.with_flags(3).agent("note('prompts', repr(prompt))\n" + shop.SWITCH_ON)
    runs.bench(repo, agent, "old")
    runs.bench(repo, agent)
    repo.write(
        {FILE: f"[tasks.{repo.tasks[0]}]\nexclude = true\n[tasks.{repo.tasks[1][:7].upper()}]\nprompt = 'Reworded.'\n"}
    )
    repo.renumber()
    run = runs.bench(repo, agent)
    assert (len(run.reasons), run.paid, "differs in the prompt" in run.notices[0]) == (2, 1, True)
    assert "Reworded." in repo.noted("prompts")[-1]
    report = runs.report(repo)
    assert report.variants[0].valid == 1
    assert any("Left out 1 task on which the variants had different prompts" in line for line in report.warnings)


def test_the_commands_show_what_the_agent_gets_and_say_what_will_be_paid(repo):
    agent = repo.with_flags(2).agent("write(NOTES / 'prompt', prompt)\n" + shop.spend(1))
    repo.write({".autogpt/conftest.py": "def pytest_autogpt_prompt(prompt): return prompt + 'From the hook.\\n'\n"})
    repo.bench(agent, "--autogpt-repeat=2", "-k", repo.tasks[1])
    long = "Switch on the flag that is still off, so that the shop can open."
    repo.write({FILE: f"[tasks.{repo.tasks[1]}]\nprompt = '{long}'\n[tasks.abcdef0123]\nexclude = true\n"})
    output = repo.bench(agent, "-k", repo.tasks[1]).output
    assert "1 of those have a changed prompt in tasks.toml" in output
    assert "line 3: there is no task abcdef0123" in output
    assert (repo.notes / "prompt").read_text() in repo.cli("bench", "tasks", repo.tasks[1][:6])
    rows = repo.json("bench", "tasks", "--flag", "any", "--max-size", "2")
    assert [(row["size"], row["flags"]) for row in rows] == [(2, ["thin_prompt"]), (2, ["never_solved"])]
    assert "1 of 2 tasks" in repo.cli("bench", "tasks", "--flag", "thin_prompt")


def test_describe_pays_once_refuses_quotes_and_is_followed_in_another_clone(repo):
    repo.with_flags(1)
    repo.commit("Start sums", {"shop/sum.py": ""})
    repo.commit(
        "Add", {"shop/sum.py": "TOTAL = price * quantity\n", "tests/test_sum.sh": "grep -q TOTAL shop/sum.py\n"}
    )
    repo.switch_on(7, shell=True)
    code = "print('Set TOTAL = price * quantity.' if 'TOTAL' in prompt else 'The flag must be on. See #12.')\n"
    describe = ("bench", "describe", "--agent", repo.agent(code + shop.spend(1)))
    output = repo.cli(*describe, "--budget", "2")
    assert "refused, because it quotes the fix" in output
    assert "with 1 task to go" in output
    repo.cli(*describe)
    assert repo.agent_runs == 3

    shutil.rmtree(repo.path / ".autogpt/data")
    repo.renumber()
    assert [row["prompt"] for row in repo.json("bench", "tasks")] == [
        "The flag must be on.",
        "Add",
        "The flag must be on.",
    ]
