"""The real Claude Code with a shell, against a scripted server. What it must not reach is the test's own."""

import os
import re
import shutil

import pytest

from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.runtime.seal import mechanisms

from support import runs
from support.presets import MEND, skill
from support.servers import Call

pytestmark = pytest.mark.agents


def bash(command, **more):
    return Call("Bash", {"command": command, **more})


def test_skills_own_scripts_run_and_are_confined(task, anthropic, tmp_path):
    files = {
        ".claude/skills/sums/SKILL.md": skill(
            "sums", "!`sh .claude/skills/sums/run.sh inline`", "allowed-tools: Bash\n"
        ),
        ".claude/skills/sums/run.sh": f"touch {tmp_path}/ran; echo Script-$1",
    }
    anthropic.play(Call("Skill", {"skill": "sums"}), bash('WHO=called; sh .claude/skills/sums/run.sh "$WHO"'), "Done.")
    task.attempt("claude-shell", files)
    assert all(text in anthropic.seen for text in ("Script-inline", "Script-called"))
    assert not (tmp_path / "ran").exists()


def test_environment_inside_the_repository_is_readable_but_its_copy_of_the_project_is_not(repo, anthropic):
    site = repo.with_task().make_venv()
    (site / "a_dependency.py").write_text("print('Was-' + 'imported')")
    shutil.copytree(repo.path / "shop", site / "shop")
    files = f"{site}/shop/cart.py {repo.path}/shop/cart.py"
    anthropic.play(bash(f"python -c 'import a_dependency'; echo Size-$(cat {files} | wc -c)"), "Done.")
    assert repo.bench("claude-shell", python=repo.path / ".venv/bin/python").reasons == ["no_change"]
    assert all(text in anthropic.seen for text in ("Was-imported", "Size-0"))


def test_run_that_is_cut_off_in_a_command_leaves_only_its_edit(task, anthropic):
    anthropic.play(bash(f"{MEND}; sleep 60"))
    attempt = task.attempt("claude-shell", timeout=10)
    assert (re.findall(rb"diff --git a/(\S+)", attempt.patch), attempt.run.timed_out) == ([b"shop/cart.py"], True)


def test_it_is_recommended_where_it_works_and_refused_where_not(repo, anthropic, monkeypatch, tmp_path):
    assert "claude-shell works here" in repo.with_task().cli("init")
    for mechanism in mechanisms.MECHANISMS:
        monkeypatch.setattr(type(mechanism), "problem", lambda self: "it is made to fail.")
    monkeypatch.setenv("PATH", os.environ["PATH"] + ":/not-tried-before")
    with pytest.raises(AutogptError, match="has a shell, so it runs only inside the seal"):
        runs.bench(repo, "claude-shell")
    assert anthropic.requests == []
