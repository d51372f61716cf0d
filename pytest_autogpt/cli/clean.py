"""``autogpt clean``."""

import shutil
from pathlib import Path

import click

from pytest_autogpt.agents.registry import agent_named
from pytest_autogpt.cli.common import opened, repo_option, say
from pytest_autogpt.core.text import count
from pytest_autogpt.core.workspace import cache_root, workspaces_in_use
from pytest_autogpt.run.recovery import RecoveryStore, recover


@click.command()
@repo_option
def clean(repo: Path) -> None:
    """Remove cached environments and leftover snapshots. Trials are never removed.

    Environments are shared by all your repositories, and are built again when a task needs one.
    """
    with opened(repo) as here:
        snapshots = recover(RecoveryStore(here.git, here.store), agent_named, remove_kept=True)
    if workspaces_in_use():
        say([f"Removed {count(snapshots, 'snapshot')}. A run is under way, so cached environments were left."])
        return
    environments = len(list(cache_root().glob("envs/*/")))
    for name in ("envs", "builds", "pythons", "tools", "installs", "packages"):
        shutil.rmtree(cache_root() / name, ignore_errors=True)
    say([f"Removed {count(snapshots, 'snapshot')} and {count(environments, 'cached environment')}."])
