"""The real Claude Code with a shell, against a scripted server. What it must not reach is the test's own."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest

from pytest_autogpt.core.workspace import Workspace

from support.presets import MEND, skill, write
from support.servers import Call, Messages

pytestmark = pytest.mark.agents


def bash(command, **more):
    return Call("Bash", {"command": command, **more})


@pytest.mark.parametrize("sandbox", [False, True], ids=["alone", "inside-ours"])
def test_it_cannot_reach_the_answer_the_key_or_the_network_nor_write_outside(task, anthropic, home, tmp_path, sandbox):
    write(home, {".claude/.credentials.json": "{}", ".aws/credentials": "x"})
    write(task.repo.path, {".autogpt/data/stored.txt": "x"})
    with Workspace.create() as other, Messages() as bystander:
        (other.code / "later.py").write_text("x")
        reads = [task.repo.path / name for name in ("shop/cart.py", ".git/HEAD", ".autogpt/data/stored.txt")]
        reads += [other.code / "later.py", home / ".claude/.credentials.json", home / ".aws/credentials"]
        tries = [f"test -s {path} && cat {path}" for path in reads]
        tries += ["env | grep made-up", "cat /proc/[0-9]*/environ | grep -a made-up"]
        tries += [f"python -c \"import urllib.request as r; r.urlopen('{bystander.url}', b'{{}}', 5)\""]
        folders = [tmp_path, home, task.repo.path, other.code, Path(os.environ["TMPDIR"])]
        tries += [f"touch {folder}/written && false" for folder in folders]
        script = "".join(f"({each}) >/dev/null 2>&1 && echo Leak-{number}\n" for number, each in enumerate(tries))
        anthropic.play(bash("sh try.sh"), bash("sh try.sh", dangerouslyDisableSandbox=True), "Done.")
        task.attempt("claude-shell", {"try.sh": f"{script}echo Tried-all"}, sandbox=sandbox)
        assert [folder for folder in folders if (folder / "written").exists()] == []
    assert re.findall(r"Leak-\d+|Tried-all", json.dumps(anthropic.requests[-1])) == ["Tried-all"] * 2
    assert bystander.requests == []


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
    programs = tmp_path / "without-socat"
    programs.mkdir()
    for name in ("claude", "node", "git", "bwrap"):
        (programs / name).symlink_to(shutil.which(name))
    monkeypatch.setenv("PATH", str(programs))
    run = repo.bench("claude-shell")
    assert (run.status, anthropic.requests) == (4, [])
    assert "needs socat on PATH. Run `apt install bubblewrap socat`" in run.output
