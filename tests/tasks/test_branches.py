"""The commits that a merge brought in, against git's own answer."""

import random
import subprocess

import pytest

from pytest_autogpt.core.git import Git
from pytest_autogpt.tasks.history.log import read_history


@pytest.mark.parametrize("seed", range(4))
def test_in_tangled_histories_with_skewed_clocks(repo, seed):
    rng, stream = random.Random(seed), ""
    for mark in range(1, 61):
        parents = rng.sample(range(max(1, mark - 8), mark), min(mark - 1, rng.choice([1, 2])))
        stream += f"commit refs/heads/main\nmark :{mark}\ncommitter A <a@a> {10**9 + mark + rng.randrange(9)} +0000\n"
        stream += f"data 2\n{mark:02}\n" + "".join(
            f"{word} :{n}\n" for word, n in zip(("from", "merge"), parents, strict=False)
        )
    subprocess.run(["git", "fast-import", "--quiet"], cwd=repo.path, input=stream.encode(), check=True)
    with read_history(Git(repo.path), repo.git("rev-parse", "HEAD")) as history:
        found = {tuple(c.parents): {each.id for each in history.branch_of(c)} for c in history if len(c.parents) == 2}
    assert len(found) > 5
    assert found == {pair: set(repo.git("rev-list", "..".join(pair)).split()) for pair in found}
