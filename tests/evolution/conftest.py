import shutil

import pytest

from support import school
from support.repo import Repo


@pytest.fixture(scope="session")
def _verified(tmp_path_factory):
    built = school.build(Repo(tmp_path_factory.mktemp("school")))
    built.cli("bench", "verify")
    return built


@pytest.fixture
def repo(repo, _verified, _unsupervised):
    """Sixteen verified tasks, of which eight will be held out."""
    shutil.copytree(_verified.path, repo.path, dirs_exist_ok=True)
    repo.time = _verified.time
    return repo
