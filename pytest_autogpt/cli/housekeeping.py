"""``autogpt init`` and ``autogpt clean``."""

import shutil
from pathlib import Path

import click

from pytest_autogpt.agents.registry import agent_named
from pytest_autogpt.cli.common import opened, repo_option, say
from pytest_autogpt.core.config import config_path, load_config
from pytest_autogpt.core.git import open_repository
from pytest_autogpt.core.text import count
from pytest_autogpt.engine import project
from pytest_autogpt.engine.recovery import RecoveryStore, recover
from pytest_autogpt.execution.python.uv import cache_root
from pytest_autogpt.execution.workspace import workspaces_in_use


@click.command()
@repo_option
def init(repo: Path) -> None:
    """Write .autogpt/config.toml, keeping the values that it has.

    Recognises pytest, vitest, jest, `go test` and `cargo test` projects. Commit the config; run data
    is ignored by git. Other commands do this by themselves when there is no config.
    """
    root = open_repository(repo.absolute()).path
    project.write_config(root)
    bench = load_config(root).bench
    say([f"{config_path(root)} is ready.", f"Tests will run with: {bench.test_cmd}", "Next: autogpt bench mine"])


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
    for name in ("envs", "builds", "pythons"):
        shutil.rmtree(cache_root() / name, ignore_errors=True)
    say([f"Removed {count(snapshots, 'snapshot')} and {count(environments, 'cached environment')}."])
