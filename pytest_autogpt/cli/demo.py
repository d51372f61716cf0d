"""``autogpt demo``."""

import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import click

from pytest_autogpt.cli import sample
from pytest_autogpt.cli.common import repo_option, say
from pytest_autogpt.core.errors import AutogptError


@click.command()
@repo_option
def demo(repo: Path) -> None:
    """See the whole pipeline work on a sample history, with a scripted agent and no key.

    It runs in a temporary folder and leaves your repository alone.
    """
    with tempfile.TemporaryDirectory(prefix="autogpt-demo-") as folder:
        root = Path(folder)
        tasks = sample.build_history(root / "shop")
        agent = sample.write_agent(root / "scripted_agent.py")
        learner = sample.write_learner(root / "scripted_learner.py")
        proposer = sample.write_proposer(root / "scripted_proposer.py")
        sample.write_overlays(root)
        agent_file = Path(shutil.copy(root / "tidy/AGENTS.md", root / "shop"))
        say(
            [
                f"{tasks} sample tasks and a scripted agent: no model is called, and its costs are made up.",
                "The shop's AGENTS.md has two rules. No test sees the second, so it gets a check.",
            ]
        )
        _step(root / "shop", ["rules", "--agent", proposer, "--write"])
        say(["", "Does that rule earn its place? `tidy` has it, and `baseline` has only the first."])
        _step(root / "shop", ["compare", "baseline", "tidy", "--agent", agent, "--limit", "10", "-n", "2"])
        agent_file.unlink()
        say(["", "Now with no AGENTS.md: a scripted learner proposes rules, and each has to prove itself."])
        _step(root / "shop", ["evolve", "--agent", agent, "--learner", learner, "--promote", "-n", "2"])
    say(
        [
            "",
            "These figures come from scripted agents.",
            "Next, in your own repository: autogpt init",
        ]
    )


def _step(repository: Path, args: list[str]) -> None:
    shown = [re.sub(r".*/(scripted_\w+\.py)'?", r"\1", arg) for arg in args]
    say(["", f"$ autogpt {shlex.join(shown)}"])
    done = subprocess.run(
        [sys.executable, "-m", "pytest_autogpt.cli", *args], cwd=repository, capture_output=True, text=True
    )
    if done.returncode:
        raise AutogptError(f"The demo failed:\n{done.stdout}{done.stderr}")
    # What comes before pytest's last rule is the progress of the run.
    say([re.split(r"^=+ .* =+$", done.stdout, flags=re.MULTILINE)[-1].strip()])
