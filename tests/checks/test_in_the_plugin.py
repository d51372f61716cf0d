"""Checks as a user of pytest and of the command meets them."""

from support import shop

HOOK = """
def pytest_autogpt_checks(config):
    return {"small": lambda change: [f"{path} is new" for path in change.after if path not in change.before]}
"""


def test_item_passes_and_shows_its_findings(cart):
    repo = cart.repo
    judge = repo.agent("print('yes')\n" + shop.spend(0.25), name="judge")
    cart.start({"no-print": {"forbid": r"print\("}, "good": {"ask": "Good?", "judge": judge}})
    repo.write({".autogpt/conftest.py": HOOK})
    run = repo.bench(repo.agent(shop.MEND + "write('b.py', 'print(1) # \\x1b[2J')\n" + shop.spend(1)), "-n1")
    [item] = run.items
    assert item["outcome"] == "passed"
    assert item["accepted"] is False
    assert item["checks_failed"] == "no-print,small"
    assert item["findings"] == "no-print: b.py:1: print(1) # \\x1b[2J\nsmall: b.py is new"
    assert "b.py is new" in run.tests[0]["call"]["stdout"]
    assert "b.py:1: print(1)" in run.output
    assert "\x1b[2J" not in run.output
    assert run.report["autogpt"]["accepted_rate"] == 0
    assert run.report["autogpt"]["spent_usd"] == 1.5
    assert repo.json("bench", "report")["variants"][0]["checks"]["small"] == {"passed": 0, "tasks": 1}
    assert "b.py is new" in repo.cli("bench", "show", cart.task)


def test_doctor_says_where_each_check_counts(cart):
    cart.start({"no-print": {"forbid": "print"}, "news": {"changed": ["NEWS"]}, "lint": {"run": "no-such-linter"}})
    output = cart.repo.cli("doctor", "--agent", "noop", status=1)
    assert "ok      no-print     counts on 1 of the newest 1 valid task" in output
    assert "ok      news         counts on 0 of" in output
    assert "FAILED  lint" in output


def test_missing_judge_is_refused_before_any_agent_runs(cart):
    cart.start({"c": {"ask": "Good?", "judge": "no-such-judge {prompt}"}})
    run = cart.repo.bench(cart.repo.agent(shop.MEND))
    assert run.status == 4
    assert "judge of the check c cannot start" in run.output
    assert cart.repo.agent_runs == 0
