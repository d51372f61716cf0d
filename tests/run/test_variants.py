"""Which variants a question gives, and what each is made of."""

import pytest

from pytest_autogpt.agents.registry import agent_named
from pytest_autogpt.core.config_file import load_config
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.git import Git
from pytest_autogpt.run.questions import Choices, plan_comparison
from pytest_autogpt.run.variants import resolve

CONFIG = """
[bench]
model = "usual"
[variants.small]
model = "s"
[variants.other]
agent = "codex"
[variants.lean]
agent_files = "current"
without = "CLAUDE.md#B"
overlay = "try"
"""


def described(variant):
    bench = variant.config.bench
    return f"{variant.name}: {bench.agent} {bench.model} {variant.files.mode}"


@pytest.fixture
def asked(repo):
    repo.commit("Start", {"CLAUDE.md": "## A\na\n## B\nb\n"})
    repo.write({".autogpt/config.toml": CONFIG, "try/notes.md": "n"})

    def ask(*names, against=None, **choices):
        config = load_config(repo.path)
        requests, options = plan_comparison(names, against, Choices(**choices), config, repo.path)
        variants = resolve(requests, options, config, Git(repo.path), agent_named)
        return [described(variant) for variant in variants]

    return ask


@pytest.mark.parametrize(
    ("names", "choices", "variants"),
    [
        ([], {}, ["none: claude usual none", "current: claude usual current"]),
        ([], {"agent_files": "history"}, ["none: claude usual none", "history: claude usual history"]),
        ([], {"model": ["a", "b"]}, ["claude+a+current: claude a current", "claude+b+current: claude b current"]),
        (
            [],
            {"model": ["a/b", "a:b"]},
            ["claude+a-b+current: claude a/b current", "claude+a-b+current-2: claude a:b current"],
        ),
        (
            [],
            {"agent": ["noop", "claude"]},
            ["noop+current: noop  current", "claude+usual+current: claude usual current"],
        ),
        ([], {"against": "HEAD", "model": ["a"]}, ["base: claude a current", "current: claude a current"]),
        (
            [],
            {"without": ["CLAUDE.md#A"]},
            ["current: claude usual current", "claude+usual+current+without-CLAUDE.md-A: claude usual current"],
        ),
        (["small"], {}, ["default: claude usual current", "small: claude s current"]),
        (["small"], {"agent_files": "history"}, ["default: claude usual history", "small: claude s history"]),
        (["small"], {"against": "HEAD"}, ["base: claude s current", "current: claude s current"]),
        (["lean", "other"], {}, ["lean: claude usual current", "other: codex  current"]),
        (["lean", "other"], {"agent": ["claude"], "model": ["a"]}, ["lean: claude a current", "other: codex  current"]),
        (["none", "other"], {"agent": ["oracle"]}, ["oracle+none: oracle  none", "oracle+other: oracle  current"]),
    ],
)
def test_questions(asked, names, choices, variants):
    assert asked(*names, **choices) == variants


@pytest.mark.parametrize(
    ("names", "choices", "message"),
    [
        (["smal", "lean"], {}, "no variant `smal` to run; the nearest is `small`"),
        (["small", "small"], {}, "named twice"),
        (["small", "lean"], {"model": ["a", "b"]}, "one question at a time"),
        (["small", "lean"], {"against": "HEAD"}, "at most one variant"),
        (["none", "lean"], {"agent_files": "history"}, "`agent_files` would do nothing"),
    ],
)
def test_questions_that_make_no_sense(asked, names, choices, message):
    with pytest.raises(AutogptError, match=message):
        asked(*names, **choices)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("[variants.a]\nmodle = 'x'", "nearest valid one is `model`"),
        ("[variants.a]\nbudget = 1", "the same for every variant"),
        ("[variants.a]\nagent_files = 'all'", '"history", "current", "none"'),
        ("[variants.gpt-5.1]\nmodel = 'x'", r'\[variants."gpt-5.1"\]'),
        ("[variants.'a b']", "cannot name a variant"),
        ("[variants]\nmodel = 'x'", "is not a table"),
    ],
)
def test_bad_tables(repo, table, message):
    repo.write({".autogpt/config.toml": table})
    with pytest.raises(AutogptError, match=message):
        load_config(repo.path)
