"""`autogpt rules`, with a scripted agent's proposals."""

import json

import pytest

from pytest_autogpt.checks.rules.request import write_prompt
from pytest_autogpt.core.config import Bench, config_path
from pytest_autogpt.core.config_file import load_config
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.git import Git
from pytest_autogpt.run.first_config import add_checks
from pytest_autogpt.run.hooks import Hooks
from pytest_autogpt.run.rules import RuleFinder, parts_with_rules
from pytest_autogpt.store.store import Store

from support.repo import SHELL_TESTS

AGENTS = "## Output\n\n**Never** print.\nRun `sh lint.sh`, `sh ship.sh` and `pytest`.\n\n## Flags\n\nSet no flag.\n"
SCRIPTS = {"lint.sh": "! grep -rn print shop\n", "ship.sh": "git push\n"}
RULE = 'rule = "AGENTS.md#Output"\nsays = "Never print."\n'
EXAMPLE = 'example = {path = "shop/flag0.py", text = "print(1)"}\n'
GOOD = f"[checks.no-print]\n{RULE}pattern = 'print($$$A)'\n{EXAMPLE}"
PROPOSER = """
note("parts", " ".join(sorted(path.read_text().split()[1] for path in Path("parts").iterdir())))
note("prompts", repr(Path(sys.argv[1]).read_text()))
if (NOTES / "proposed").exists(): write("checks.toml", (NOTES / "proposed").read_text())
print('{"total_cost_usd": 1}')
"""


class Project:
    def __init__(self, repo):
        self.repo = repo
        repo.steady().commit("Open the shop", {"shop/__init__.py": "", **SCRIPTS})
        for number in range(2):
            repo.switch_on(number, shell=True)
        repo.write({"AGENTS.md": AGENTS})
        self.agent = repo.agent(PROPOSER)
        self.configure()

    def configure(self, checks=None, **bench):
        self.repo.configure(tables={"checks": checks or {}}, agent=self.agent, **SHELL_TESTS, **bench)

    def survey(self, proposed=None, *, retries=False):
        if proposed is not None:
            (self.repo.notes / "proposed").write_text(proposed)
        with Store(self.repo.path) as store:
            finder = RuleFinder(Git(self.repo.path), store, load_config(self.repo.path), Hooks(), print)
            return finder.survey(lambda done, total: None, retries=retries)


@pytest.fixture
def project(repo, _unsupervised):
    return Project(repo)


DROPPED = {
    "toothless": (f"{RULE}forbid = 'prynt'\n{EXAMPLE}", "its example passes it"),
    "too-wide": (
        f"{RULE}forbid = 'print'\n{EXAMPLE}allowed = {{path = 'shop/a.py', text = '# print'}}",
        "should allow",
    ),
    "not-followed": (f"{RULE}forbid = 'print|ON'\n{EXAMPLE}", "2 of 2 recent commits fail it"),
    "no-example": (f"{RULE}forbid = 'print'", "no `example`"),
    "elsewhere": (f"{RULE}forbid = 'print'\npaths = ['*.sh']\n{EXAMPLE}", "does not look at"),
    "blind": (f"{RULE}forbid = 'print'\npaths = ['shpo/']\n{EXAMPLE}", "matches no file"),
    "bad-pattern": (f"{RULE}forbid = 'print('\n{EXAMPLE}", "not a regular expression"),
    "bad-toml": (f'{RULE}forbid = "print\\("\n{EXAMPLE}', "not valid TOML"),
    "two-kinds": (f"{RULE}forbid = 'print'\nrun = 'true'\n{EXAMPLE}", "exactly one of"),
    "made-up-rule": (f"rule = 'AGENTS.md#Output'\nsays = 'Be brief.'\nforbid = 'print'\n{EXAMPLE}", "word for word"),
    "invented": (f"{RULE}run = 'sh lint.sh; touch /tmp/x'\n{EXAMPLE}", "name the command"),
    "rearranged": (f'{RULE}run = "sh\\nlint.sh"\n{EXAMPLE}', "name the command"),
    "circular": (
        f"{RULE}pattern = {{matches = 'a', utils = {{a = {{has = {{matches = 'a'}}}}}}}}\n{EXAMPLE}",
        "in a circle",
    ),
    "publishes": (f"{RULE}run = 'sh ship.sh'\n{EXAMPLE}", "deploy"),
    "tests": (f"{RULE}run = 'pytest'\n{EXAMPLE}", "it tests"),
    "own-judge": (f"{RULE}ask = 'Good?'\njudge = 'sh -c x {{prompt}}'\n{EXAMPLE}", "cannot have `judge`"),
    "escapes": (f"{RULE}forbid = 'x'\nexample = {{path = '../x', text = 'x'}}", "no file of the project"),
    "into-git": (f"{RULE}forbid = 'x'\nexample = {{path = '.git/config', text = 'x'}}", "no file of the project"),
    "unmeetable": (f"{RULE}require_command = 'tox'\nexample = {{text = 'ls'}}", "needs `allowed`"),
}


def test_each_wrong_proposal_is_dropped_with_its_reason_and_loses_no_other(project):
    survey = project.survey("".join(f"[checks.{name}]\n{text}\n" for name, (text, _) in DROPPED.items()) + GOOD)
    assert [suggested.name for suggested in survey.new_checks] == ["no-print"]
    reasons = {proposal.name: why for proposal, why in survey.may_retry}
    assert list(reasons) == list(DROPPED)
    for name, (_, words) in DROPPED.items():
        assert words in reasons[name]


def test_commands_are_kept_if_the_project_names_them(project):
    run = f"[checks.lint]\n{RULE}run = 'sh lint.sh'\n{EXAMPLE}"
    ran = f"[checks.ran]\n{RULE}require_command = 'pytest'\nexample = {{text = 'grep pytest x'}}\n"
    assert [(rule.check, rule.followed) for rule in project.survey(run + ran).rules] == [("lint", 1), ("ran", None)]


def test_rule_for_files_that_no_fix_touches_is_tried_on_commits_that_do(project):
    for text in ("Hello\n", "Hello\nprint\n"):
        project.repo.commit("Write the manual", {"docs/a.md": text})
    example = 'example = {path = "docs/a.md", text = "print"}'
    [rule] = project.survey(f"[checks.a]\n{RULE}forbid = 'print'\npaths = ['docs/']\n{example}").rules
    assert rule.followed == 0.5


def test_team_is_said_to_ignore_a_rule_only_by_commits_made_since_it_was_written(project):
    proposed = f"[checks.a]\n{RULE}forbid = 'print|ON'\n{EXAMPLE}"
    [rule] = project.survey(proposed).rules
    assert (rule.followed, rule.is_ignored) == (0, False)

    project.repo.commit("Write the rules down", {"AGENTS.md": AGENTS})
    project.repo.switch_on(2, shell=True)
    [rule] = project.survey().rules
    assert (rule.followed, rule.is_ignored) == (0, True)


def test_prompt_shows_patterns_as_they_must_be_written():
    assert 'pattern = "getattr($$$ARGS)"' in write_prompt(Bench())


def test_question_is_kept_only_where_there_is_a_judge_to_try_it(project):
    proposed = f"[checks.a]\n{RULE}ask = 'Is it quiet?'\n{EXAMPLE}"
    assert "needs an agent to answer it" in project.survey(proposed).rules[0].why
    project.configure(judge=project.repo.agent("print('no' if 'print(1)' in prompt else 'yes')", name="judge"))
    [rule] = project.survey().rules
    assert rule.followed == 1
    assert ["**`ask`**" in prompt for prompt in project.repo.noted("prompts")] == [False, True]


def test_rule_about_writing_tests_is_offered_a_check_only_where_tests_are_hidden(project):
    project.survey(GOOD)
    project.configure(hide_tests=True)
    project.survey()
    assert ["**`own_tests`**" in prompt for prompt in project.repo.noted("prompts")] == [False, True]


def test_rule_may_be_covered_by_a_check_that_exists(project):
    project.configure({"ours": {"forbid": "print"}})
    survey = project.survey(f"[checks.a]\n{RULE}covered_by = 'ours'\n{EXAMPLE}")
    assert survey.rules[0].check == "ours"
    assert survey.new_checks == []


def test_only_edited_parts_are_paid_for_again(project):
    add_checks(project.repo.path, project.survey(GOOD).new_checks)
    assert project.survey().spent == 0
    project.repo.write({"AGENTS.md": AGENTS.replace("**Never** print.", "Log.")})
    survey = project.survey("")
    assert project.repo.noted("parts") == ["AGENTS.md#Flags AGENTS.md#Output", "AGENTS.md#Output"]
    assert survey.orphans == ["no-print"]


def test_dropped_proposal_has_one_more_try_with_the_reason(project):
    project.survey(GOOD.replace("print($", "prynt($") + GOOD.replace("no-print", "b").replace("Never print", "Run"))
    survey = project.survey(GOOD, retries=True)
    assert "Why it was dropped: its example passes it" in project.repo.noted("prompts")[1]
    assert [rule.followed for rule in survey.rules] == [1, 1]
    assert survey.may_retry == []


def test_second_failure_is_not_tried_a_third_time(project):
    for _ in range(2):
        project.survey(GOOD.replace("print($", "prynt($"), retries=True)
    assert project.repo.agent_runs == 2


def test_it_stops_at_the_budget_and_goes_on_later(project, monkeypatch):
    monkeypatch.setattr("pytest_autogpt.run.rule_proposals.MOST_TOKENS", 1)
    project.configure(budget=1)
    assert project.survey(GOOD).unasked == ["AGENTS.md#Flags"]
    assert project.survey("").unasked == []
    assert project.repo.agent_runs == 2


def test_agent_that_writes_nothing_is_asked_again_by_the_next_run(project):
    with pytest.raises(AutogptError, match=r"wrote no checks\.toml"):
        project.survey()
    with pytest.raises(AutogptError, match="with proposals in it"):
        project.survey("Here are my thoughts.")
    assert project.survey(GOOD).rules[0].check == "no-print"


def test_write_adds_to_the_config_once_and_keeps_all_that_it_has(repo):
    project = Project(repo)
    path = config_path(repo.path)
    old = b"\xef\xbb\xbf# Ours.\r\n" + path.read_bytes().replace(b"\n", b"\r\n").rstrip()
    path.write_bytes(old)
    (repo.notes / "proposed").write_text(GOOD.replace("Never print.", "Never print.\\u001b") + "paths = ['shop/']")
    output = repo.cli("rules", "--write")
    assert "check no-print, followed by 100% of 2 recent commits" in output
    assert 'paths = ["shop/"]' in output
    assert "\x1b" not in output
    assert path.read_bytes().startswith(old)
    [rule] = json.loads(repo.module("pytest_autogpt.cli", "rules", "--write", "--json").stdout)["rules"]
    assert rule["check"] == "no-print"
    assert [check.rule for check in load_config(repo.path).checks.values()] == ["AGENTS.md#Output"]
    assert project.repo.agent_runs == 1


def test_text_that_several_agents_have_is_asked_about_once(repo):
    repo.commit("Begin", {".claude/rules/base.md": AGENTS, "GEMINI.md": AGENTS})
    (repo.path / "AGENTS.md").symlink_to(".claude/rules/base.md")
    assert [part.name.partition("#")[2] for part in parts_with_rules(Git(repo.path))] == ["Output", "Flags"]
