"""Carrying paid trials from one job to the next, as one archive that is kept both in the cache and as an artifact."""

import os
import shutil
import time
import zipfile
from collections.abc import Iterator
from pathlib import Path

from pytest_autogpt.cli.action.github import GitHub, RefusedError
from pytest_autogpt.cli.action.job import annotate
from pytest_autogpt.core.config import FOLDER
from pytest_autogpt.evolution.skills.library import Library
from pytest_autogpt.store.merge import merge_store
from pytest_autogpt.store.other import OtherStore
from pytest_autogpt.store.store import Store

WORK = f"{FOLDER}/data/action"
"""Trials hold answers, so the Action keeps its files in the store, which no agent can read."""
ARCHIVE = f"{WORK}/trials.zip"

_LEFT_OUT = ("action", "locks")


def save(root: Path) -> bool:
    """Archive the store, if there is one, with the skills' history, which counts attempts that ended in no commit."""
    folder = root / FOLDER
    if not (folder / "data/store.sqlite").exists():
        return False
    unfinished = root / WORK / "unfinished.zip"
    with zipfile.ZipFile(unfinished, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        archive.comment = str(time.time()).encode()
        for part in (*_parts_of_store(root), folder / "history"):
            for path in (part, *part.rglob("*")):
                if path.is_file():
                    archive.write(path, path.relative_to(folder))
    unfinished.replace(root / ARCHIVE)
    return True


def restore(root: Path, github: GitHub, artifact: str) -> bool:
    """Put back the newest archive, and merge the others into it. Return whether there was any."""
    downloads = root / WORK / "downloads"
    downloads.mkdir()
    archives = {_time_of(archive): archive for archive in _archives(root, github, artifact, downloads)}
    newest_first = [archives[saved] for saved in sorted(archives, reverse=True)]
    if newest_first:
        others = _move_store_aside(root, downloads / "earlier-steps")
        shutil.unpack_archive(newest_first[0], root / FOLDER)
        for number, archive in enumerate(newest_first[1:]):
            others.append(downloads / str(number))
            shutil.unpack_archive(archive, others[-1])
        with Store(root) as store:
            for other in others:
                merge_store(store, OtherStore(other, root))
    Library(root).catch_up_folders()
    shutil.rmtree(downloads)
    return bool(archives)


def _move_store_aside(root: Path, target: Path) -> list[Path]:
    """A merge takes no trend and none of evolution's state, so the archive must be the store that is merged into."""
    target.mkdir()
    for part in _parts_of_store(root):
        part.rename(target / part.name)
    return [target] if (target / "store.sqlite").exists() else []


def _parts_of_store(root: Path) -> list[Path]:
    return [path for path in (root / FOLDER / "data").iterdir() if path.name not in _LEFT_OUT]


def _archives(root: Path, github: GitHub, artifact: str, downloads: Path) -> Iterator[Path]:
    """Yield the cache's archive, the newest of this branch, and for a pull request the newest of its base."""
    if (root / ARCHIVE).exists():
        yield root / ARCHIVE
    try:
        newest = github.newest_artifacts(artifact)
    except RefusedError as error:
        annotate("warning", f"{error} Give the job `actions: read`, or trials last only as long as the cache does.")
        return
    own = os.environ.get("GITHUB_HEAD_REF") or os.environ["GITHUB_REF_NAME"]
    for branch in newest.keys() & {own, os.environ.get("GITHUB_BASE_REF")}:
        download = downloads / f"artifact-{newest[branch]}.zip"
        github.download_artifact(newest[branch], download)
        shutil.unpack_archive(download, download.with_suffix(""))
        yield download.with_suffix("") / Path(ARCHIVE).name


def _time_of(archive: Path) -> float:
    with zipfile.ZipFile(archive) as opened:
        return float(opened.comment)
