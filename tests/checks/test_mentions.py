"""The paths and commands that agent files name, and the project does not have."""

from pytest_autogpt.agents.files.reading import Checkout
from pytest_autogpt.checks.rules.mentions import stale_mentions
from pytest_autogpt.core.git import Git
from pytest_autogpt.core.trees import File

FILES = {
    "shop/cart/total.py": "",
    "Makefile": "lint:\n\ttrue\n",
    "package.json": '{"scripts": {"test": "x"}}',
    "web/package.json": '{"scripts": {"docs": "x"}}',
    "tox.ini": "[testenv:docs]\n",
    ".gitignore": "dist/\n",
}
FINE = """
See `shop/cart/`, `cart/total.py:12`, `total.py` and [the total](shop/cart/total.py#L1), or <https://example.invalid/a.md>.
Use `os.path`, `and/or`, `tests/test_foo.py`, `shop/<name>.py` and `dist/index.js`.
Run `make lint`, `npm run test`, `npm run docs` in `web/`, `npm install`, `tox -e docs` and `tox -e py312`.
"""
STALE = """
Read `OLD.md`, `shop/basket.py` and [this](docs/gone.md).

```sh
make check
npm run build && tox -e style
python scripts/gen.py --all
```
"""


def test_only_what_is_missing_is_listed(repo):
    repo.commit("Begin", {**FILES, "OLD.md": ""})
    repo.git("rm", "-q", "OLD.md")
    git = Git(repo.path)
    stale = stale_mentions(git, Checkout(git), {"AGENTS.md": File(FINE.encode()), "CLAUDE.md": File(STALE.encode())})
    paths = ["OLD.md", "shop/basket.py", "scripts/gen.py", "docs/gone.md"]
    assert stale == {"CLAUDE.md": [*paths, "make check", "npm run build", "tox -e style"]}
