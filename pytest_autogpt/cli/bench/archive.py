"""``autogpt bench archive``."""

from pathlib import Path

import click

from pytest_autogpt.analysis.selection import require_variants
from pytest_autogpt.cli.common import opened, repo_option, say
from pytest_autogpt.store.counted import variant_histories


@click.command()
@click.argument("variant")
@repo_option
def archive(repo: Path, variant: str) -> None:
    """Hide a variant from reports.

    Its trials stay. A report that names it shows it, and running it brings it back.
    """
    with opened(repo) as here:
        require_variants([variant], variant_histories(here.store))
        here.store.set_archived(variant, True)
    say([f"Archived {variant}. Its trials stay, and running it again brings it back."])
