"""``autogpt clean``."""

import shutil
from pathlib import Path

import click

from pytest_autogpt.agents.registry import agent_named
from pytest_autogpt.cli.common import opened, repo_option, say
from pytest_autogpt.core.text import count
from pytest_autogpt.core.workspace import cache_root, workspaces_in_use
from pytest_autogpt.run.recovery import RecoveryStore, recover
from pytest_autogpt.runtime.container import leftovers
from pytest_autogpt.runtime.container.engine import EngineError, engines_used, find_engine


@click.command()
@click.option("--images", is_flag=True, help="Also remove the images that were built from a project's recipe.")
@repo_option
def clean(repo: Path, images: bool) -> None:
    """Remove cached environments, and leftover snapshots and containers. Trials are never removed.

    Environments are shared by all your repositories, and are built again when a task needs one. An image that was
    built is kept, since a new build has another id, and the trials of agents that ran in it would be bought again.
    """
    with opened(repo) as here:
        snapshots = recover(RecoveryStore(here.git, here.store), agent_named, remove_kept=True)
    removed = [count(snapshots, "snapshot")]
    engines = []
    for name in engines_used():
        try:
            engines.append(find_engine(name))
        except EngineError as error:
            say([f"Containers and images were left. {error}"])
    if engines:
        removed.append(count(sum(map(leftovers.remove_containers, engines)), "container"))
    if workspaces_in_use():
        say([f"Removed {' and '.join(removed)}. A run is under way, so cached environments were left."])
        return
    if engines:
        kinds = ["prepared", "built"] if images else ["prepared"]
        number = sum(leftovers.remove_images(engine, kind) for engine in engines for kind in kinds)
        removed.append(count(number, "image"))
    environments = len([*cache_root().glob("envs/*/"), *cache_root().glob("images/*/cache/envs/*/")])
    for name in ("envs", "builds", "pythons", "tools", "installs", "packages", "images"):
        shutil.rmtree(cache_root() / name, ignore_errors=True)
    say([f"Removed {', '.join(removed)} and {count(environments, 'cached environment')}."])
