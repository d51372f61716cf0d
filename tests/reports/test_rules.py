"""What a report says of the rules of the agent files."""

import pytest

from pytest_autogpt.checks.rules.records import STORED_RULES, Rule
from pytest_autogpt.reports.rules import describe_rule, sum_up
from pytest_autogpt.reports.terminal import render_report
from pytest_autogpt.store.store import Store

from support import runs, shop

RULES = {"Never print.": "print", "No eval.": "eval", "No TODO.": "TODO"}
AGENT = shop.MEND + "append('shop/cart.py', '# TODO\\n' if os.path.exists('AGENTS.md') else '# TODO print\\n')"


@pytest.mark.usefixtures("_unsupervised")
def test_rules_are_named_with_how_often_they_are_followed_with_the_file_and_without(repo):
    checks = {pattern: {"forbid": pattern, "says": says} for says, pattern in RULES.items()}
    checks["docs"] = {"forbid": "x", "paths": ["*.md"], "says": "Write plainly."}
    repo.with_task(tables={"checks": checks})
    repo.write({"AGENTS.md": "- **Never**\n  print.\n- No `eval`.\n- No TODO.\n- Write plainly.\n"})
    for mode in ("none", "current"):
        runs.bench(repo, repo.agent(AGENT), mode, agent_files=mode)
    with Store(repo.path) as store:
        store.remember(STORED_RULES, [Rule(part="AGENTS.md", says="Be kind."), Rule(part="AGENTS.md", says="No eval.")])

    report = runs.report(repo)
    assert sum_up(report.rules) == (
        "Of 5 rules: 1 broken though told; 1 followed when told; 1 followed without being told; "
        "1 put to the test by no trial; 1 that nothing measures."
    )
    line = '"Never print": followed 100% (1 of 1) with the file, 0% (0 of 1) without.'
    assert describe_rule(report.rules.measured[1]) == line
    assert f"  {line}" in render_report(report)
