import os
from pathlib import Path

import pytest

from pytest_autogpt.agents.files import unread
from pytest_autogpt.agents.files.choice import AgentFiles
from pytest_autogpt.agents.files.discovery import discover
from pytest_autogpt.agents.files.loading import seen_by
from pytest_autogpt.agents.files.names import agent_paths
from pytest_autogpt.agents.files.reading import read_agent_files
from pytest_autogpt.agents.registry import agent_named
from pytest_autogpt.core.config import Config
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.git import Git, StoredFiles
from pytest_autogpt.core.trees import SYMLINK, File

from support.repo import Repo
from support.trees import texts_of, tree_of

HISTORY = {"a.py": File(b"code"), "CLAUDE.md": File(b"old"), "sub/AGENTS.md": File(b"old")}


def texts(repo, mode, without=(), overlay=None):
    files = read_agent_files(Git(repo.path), mode, without, overlay and repo.path / overlay)
    return texts_of(files.applied_to(HISTORY))


@pytest.fixture
def checkout(repo):
    repo.commit("Start", {"CLAUDE.md": "old", "sub/AGENTS.md": "old", ".gitignore": "CLAUDE.local.md\n"})
    repo.git("worktree", "add", "--quiet", ".claude/worktrees/other")
    repo.write(
        {
            "CLAUDE.md": "new",
            "CLAUDE.local.md": "mine",
            "sub/AGENTS.md": None,
            ".claude/skills/s/SKILL.md": "s",
        }
    )
    return repo


def test_history_none_and_current(checkout):
    assert texts(checkout, "history") == {
        "a.py": "code",
        "CLAUDE.md": "old",
        "sub/AGENTS.md": "old",
    }
    assert texts(checkout, "none") == {"a.py": "code"}
    assert texts(checkout, "current") == {
        "a.py": "code",
        "CLAUDE.md": "new",
        ".claude/skills/s/SKILL.md": "s",
    }


@pytest.mark.parametrize("name", ["s", ".claude", "./.claude/skills/s/", ".claude/skills/s/SKILL.md"])
def test_without_takes_a_file_a_folder_or_a_skill(checkout, name):
    assert texts(checkout, "current", [name]) == {"a.py": "code", "CLAUDE.md": "new"}


def test_overlay_comes_last_and_its_links_become_files(checkout):
    checkout.write({"try/CLAUDE.md": Path("../.gitignore")})
    assert texts(checkout, "history", ["CLAUDE.md"], "try")["CLAUDE.md"] == "CLAUDE.local.md\n"


def test_overlay_adds_to_a_linked_skills_folder():
    tree = {
        ".agents/skills/a/SKILL.md": File(b"a"),
        ".claude/skills": File(b"../.agents/skills", SYMLINK),
    }
    result = AgentFiles(overlay={".claude/skills/b/SKILL.md": File(b"b")}).applied_to(tree)
    assert set(result) == {
        ".agents/skills/a/SKILL.md",
        ".claude/skills/a/SKILL.md",
        ".claude/skills/b/SKILL.md",
    }


@pytest.mark.parametrize(
    ("without", "overlay", "message"),
    [
        (["CLUADE.md"], None, "no agent file `CLUADE.md`"),
        (["CLAUDE.md#Style"], None, "CLAUDE.md has no section `Style`"),
        (["RULES.md#Style"], None, "no agent file `RULES.md`"),
        ([], "missing", "not a folder"),
        ([], "empty", "is empty"),
        ([], ".", "holds the repository"),
        ([], "..", "holds the repository"),
        ([], "linked", "holds the repository"),
    ],
)
def test_bad_input(checkout, without, overlay, message):
    checkout.write({"linked/all": checkout.path, "empty/x": None})
    with pytest.raises(AutogptError, match=message):
        texts(checkout, "history", without, overlay)


def snapshot(then, mode="history", today=None, overlay=None, own=(), **options):
    files = AgentFiles(mode=mode, current=discover(tree_of(today or {})), overlay=tree_of(overlay or {}), **options)
    return texts_of(files.applied_to(tree_of(then), own))


@pytest.mark.parametrize(
    "path",
    [
        "GEMINI.md",
        "web/GEMINI.md",
        ".gemini/skills/a/SKILL.md",
        ".cursorrules",
        ".cursor/rules/a.mdc",
        ".github/copilot-instructions.md",
        ".github/instructions/a.instructions.md",
        ".github/skills/a/SKILL.md",
        "opencode.json",
        ".opencode/skills/a/SKILL.md",
        "tests/AGENTS.md",
        "tests/unit/CLAUDE.md",
        "tests/smoke/CLAUDE.md",
        "shop/data/CLAUDE.md",
        "web/.claude/skills/a/templates/AGENTS.md",
    ],
)
def test_every_agents_files_follow_the_mode(path):
    code = {"tests/unit/test_a.py": "", "shop/data/models.py": "", ".github/workflows/ci.yml": ""}
    assert snapshot(code | {path: "old"}, "none") == code
    assert snapshot(code | {path: "old"}, "current", code | {path: "new"}) == code | {path: "new"}


@pytest.mark.parametrize(
    "path",
    [
        "tests/data/demo/AGENTS.md",
        "tests/demo/CLAUDE.md",
        "pkg/testdata/.claude/settings.json",
        "shop/templates/CLAUDE.md",
        "shop/resources/.cursor/rules/a.mdc",
        "shop/GEMINI.md",
    ],
)
def test_the_projects_own_data_stays_as_it_was(path):
    code = {
        "tests/data/demo/test_a.py": "",
        "shop/init.py": "Path(__file__).with_name('GEMINI.md').read_text()",
    }
    then = code | {path: "old"}
    assert snapshot(then, "none") == then
    assert snapshot(then, "current", today=code | {path: "new"}) == then


SKILL = ".agents/skills/s/SKILL.md"


@pytest.mark.parametrize(
    ("test", "code"),
    [
        ("tests/test_a.py", f"with open('{SKILL}') as file: pass"),
        ("tests/test_a.py", f"text = Path('{SKILL}').read_text()"),
        ("tests/test_a.py", f"NAME = '{SKILL}'\nopen(NAME, 'rb')"),
        ("tests/test_a.py", f"from paths import REPO_ROOT\n(REPO_ROOT / '{SKILL}').read_text()"),
        ("tests/test_a.py", f"(Path(__file__).parent.parent / '{SKILL}').read_bytes()"),
        ("tests/test_a.py", f"open(os.path.join(os.path.dirname(__file__), '..', '{SKILL}'))"),
        ("tests/a/helpers.py", f"TOP = Path(__file__).resolve().parents[2]\nload(TOP / '{SKILL}')"),
        (
            "conftest.py",
            "A = (\n  Path(__file__).parent\n  / '.agents'\n)\nB = A / 'skills/s'\nopen(B / 'SKILL.md')",
        ),
        (
            "src/a.test.ts",
            f"it('a', () => {{ fs.readFileSync(join(__dirname, '../{SKILL}'), 'utf8') }})",
        ),
        ("web/a_test.go", f'data, err := os.ReadFile("../{SKILL}")'),
        ("tests/a.rs", f'const A: &str = include_str!("../{SKILL}");'),
        ("tests/test_a.sh", f"grep -q name {SKILL}"),
    ],
)
def test_a_file_that_a_test_opens_is_the_projects_data(test, code):
    kept = {test: code, SKILL: "old"}
    then = kept | {".agents/skills/other/SKILL.md": "old", f"web/{SKILL}": "old"}
    assert snapshot(then, "none") == kept
    assert snapshot(then, "current", today={SKILL: "new"}) == kept


@pytest.mark.parametrize(
    "code",
    [
        f"# open('{SKILL}')",
        f'"""Do not open(\'{SKILL}\')."""',
        f"assert '{SKILL}' in open('log').read()",
        f"SKIPPED = [ROOT / '{SKILL}']",
        f"half = (size // 2)\nskip(ROOT / '{SKILL}')\nopen(log)",
        f"(tmp_path / '{SKILL}').read_text()",
        f"ROOT = make_project()\n(ROOT / '{SKILL}').read_text()",
        f"monkeypatch.chdir(tmp_path)\nopen('{SKILL}')",
        f"archive.open('{SKILL}')",
        f"open('{SKILL}', 'w')",
        f"(Path(__file__).parent / 'data' / '{SKILL}').read_text()",
        "for path in (ROOT / '.agents/skills').iterdir(): path.read_text()",
    ],
)
def test_an_agent_file_that_a_test_only_mentions_follows_the_mode(code):
    tests = {"tests/test_a.py": code}
    assert snapshot(tests | {SKILL: "old"}, "none") == tests


@pytest.mark.parametrize(
    ("code", "stays"),
    [
        ("check(fixture_root / '.agents' / 'data' / 'a.json')", True),
        ("check('../.agents/data/a.json')", True),
        ("FOLDER = '.agents/data'", True),
        ("open(f'.agents/data/{name}.json')", True),
        ("(ROOT / '.agents').rglob('*.json')", True),
        ("SKIPPED = ['.agents']", False),
        ("open('.agents/data/b.json')", False),
    ],
)
def test_a_file_that_guides_no_agent_stays_if_a_test_names_it(code, stays):
    then = dict.fromkeys([".agents/data/a.json", ".agents/data/b.json", ".agents/data/a.md"], "x")
    left = snapshot(then | {"tests/test_a.py": code}, "none")
    assert (".agents/data/a.json" in left) == stays
    assert ".agents/data/a.md" not in left


def test_the_main_instructions_follow_the_mode_though_a_test_opens_them():
    kept = {"tests/test_a.py": "open('AGENTS.md'); open('web/AGENTS.md')", "web/AGENTS.md": "old"}
    assert snapshot(kept | {"AGENTS.md": "old"}, "none") == kept


def test_a_test_can_open_its_data_through_a_link():
    kept = {"tests/test_a.py": "open('.claude/skills/s/SKILL.md')", SKILL: "s"}
    kept[".claude/skills"] = Path("../.agents/skills")
    assert set(snapshot(kept | {".agents/skills/t/SKILL.md": "t"}, "none")) == set(kept)


@pytest.mark.parametrize("ref", [None, "HEAD"])
def test_todays_data_is_told_from_todays_agent_files(repo, ref):
    repo.commit("Start", {"tests/test_a.py": f"open('{SKILL}')", SKILL: "s", "AGENTS.md": "a"})
    today = read_agent_files(Git(repo.path), "current", ref=ref).current
    assert set(today.files) == {"AGENTS.md"}
    assert set(today.samples) == {SKILL}


def test_each_commits_data_goes_by_its_own_tests(repo):
    git = Git(repo.path)
    earlier = repo.commit("Start", {"tests/test_a.py": "pass", SKILL: "s"})
    later = repo.commit("Test the skill", {"tests/test_a.py": f"open('{SKILL}')"})
    for commit, expected in [(earlier, [SKILL]), (later, []), (earlier, [SKILL]), (later, [])]:
        assert agent_paths(StoredFiles(git, git.entries(commit))) == expected


def test_imports_are_todays_at_any_depth_unless_they_could_hold_the_answer():
    imported = [
        "docs/a.md",
        "docs/deep/b.md",
        "README.md",
        "shop/cart.py",
        "CHANGES.md",
        "tests/out.txt",
        "docs/api.md",
    ]
    then = dict.fromkeys([*imported, "docs/quoted.md"], "old")
    today = dict.fromkeys(then, "new") | {
        "CLAUDE.md": f"See @{' and @'.join(imported[2:])}.\n\n- @./docs/a.md\n\n```\n@docs/quoted.md\n```\n",
        "docs/a.md": "new @deep/b.md#top",
    }
    given = snapshot(then, "current", today, own={"docs/api.md"})
    assert [path for path in then if given[path] != "old"] == [
        "docs/a.md",
        "docs/deep/b.md",
        "README.md",
    ]


def test_none_takes_out_the_documents_that_only_agents_read():
    kept = {"README.md": "See docs/guide.md", "docs/guide.md": "g", "pyproject.toml": "p"}
    then = kept | {
        "CLAUDE.md": "@README.md @docs/guide.md @docs/ai.md @pyproject.toml",
        "docs/ai.md": "ai",
    }
    assert snapshot(then, "none") == kept
    assert snapshot(then, "none", overlay={"AGENTS.md": "@docs/ai.md"})["docs/ai.md"] == "ai"


def test_an_import_that_is_left_out_is_not_loaded():
    then = {
        "CLAUDE.md": "@docs/ai.md\nRead @README.md first.\n",
        "docs/ai.md": "ai",
        "README.md": "r",
    }
    assert snapshot(then, without=("README.md", "docs/ai.md")) == {
        "CLAUDE.md": "Read README.md first.\n",
        "README.md": "r",
    }


def test_documents_that_opencode_lists_are_imports():
    today = {
        "opencode.jsonc": '// ours\n{"instructions": ["docs/rules/*.md"],}',
        "docs/rules/a.md": "new",
        "b.md": "",
    }
    assert set(snapshot({}, "current", today)) == {"opencode.jsonc", "docs/rules/a.md"}


LINKED = {
    "AGENTS.md": "## A\n\na\n\n## B\n\nb\n",
    "GEMINI.md": Path("CLAUDE.md"),
    "CLAUDE.md": Path("AGENTS.md"),
    ".agents/skills/s/SKILL.md": "s",
    ".claude/skills": Path("../.agents/skills"),
}


@pytest.mark.parametrize("mode", ["history", "current"])
def test_links_stay_links_in_effect(mode):
    def given(**options):
        return snapshot(LINKED, mode, LINKED, **options)

    assert given(without=("AGENTS.md", ".agents/skills/s")) == {}
    assert set(given(without=("CLAUDE.md", ".claude/skills/s"))) == {
        "AGENTS.md",
        ".agents/skills/s/SKILL.md",
    }
    assert given(without=("CLAUDE.md#A",))["GEMINI.md"] == "## B\n\nb\n"
    assert given(without=("AGENTS.md#A",))["CLAUDE.md"] == "## B\n\nb\n"
    overlaid = given(overlay={"AGENTS.md": "new", ".agents/skills/t/SKILL.md": "t"})
    assert overlaid["GEMINI.md"] == "new"
    assert overlaid[".claude/skills/t/SKILL.md"] == "t"
    replaced = given(overlay={"CLAUDE.md": "new"})
    assert replaced["AGENTS.md"] == LINKED["AGENTS.md"]
    assert replaced["GEMINI.md"] == "new"


def test_a_link_imports_from_the_folder_of_its_target():
    today = {
        "CLAUDE.md": Path("docs/ai.md"),
        "docs/ai.md": "Use @style.md, not @staticmethod.",
        "docs/style.md": "s",
    }
    given = snapshot({}, "current", today)
    assert given["CLAUDE.md"] == "Use @docs/style.md, not @staticmethod."
    assert given["docs/style.md"] == "s"


def test_the_checkout_and_a_commit_give_the_same(repo):
    repo.commit("Start", LINKED | {"web/CLAUDE.md": "@../docs/a.md", "docs/a.md": "a"})
    now = read_agent_files(Git(repo.path), "current")
    assert now == read_agent_files(Git(repo.path), "current", ref="HEAD")
    assert len(now.current.files) == 7
    with pytest.raises(AutogptError, match="`gone` is no commit"):
        read_agent_files(Git(repo.path), "current", ref="gone")


def test_what_cannot_be_given_is_named(repo):
    (repo.folder / "mine.md").write_text("mine")
    repo.commit(
        "Start",
        {
            ".gitignore": "private.md\n",
            "a.md": "@b.md",
            "b.md": "@a.md",
            "GEMINI.md": Path("GEMINI.md"),
        },
    )
    repo.write({"CLAUDE.md": "@a.md @../mine.md @~/.claude/x.md @private.md @someone", "private.md": "p"})
    repo.write({"AGENTS.md": repo.folder / "mine.md"})
    today = read_agent_files(Git(repo.path), "current").current
    assert set(today.files) == {"CLAUDE.md", "AGENTS.md", "a.md", "b.md"}
    assert [line.partition(",")[0].partition(". ")[0] for line in today.warnings] == [
        "GEMINI.md is a link that leads nowhere",
        "CLAUDE.md imports ../mine.md",
        "CLAUDE.md imports ~/.claude/x.md",
        "The imports form a cycle: a.md imports b.md imports a.md",
        "CLAUDE.md imports private.md",
    ]


@pytest.mark.parametrize(
    ("agent", "loaded"),
    [
        ("claude", {"CLAUDE.md", "a.md", "pyproject.toml", "notes.txt"}),
        ("codex", {"AGENTS.md", "notes.txt"}),
        (
            "any {prompt}",
            {"CLAUDE.md", "a.md", "pyproject.toml", "AGENTS.md", "b.md", "GEMINI.md", "notes.txt"},
        ),
    ],
)
def test_each_agent_sees_only_what_it_loads(agent, loaded):
    project = {"CLAUDE.md": "@a.md @pyproject.toml", "AGENTS.md": "@b.md", "GEMINI.md": "g"}
    project |= dict.fromkeys(["a.md", "b.md", "pyproject.toml"], "x")
    files = AgentFiles(overlay=tree_of({"notes.txt": "n"}))
    assert set(seen_by(agent_named(agent, Config()), files, tree_of(project))) == loaded


@pytest.mark.parametrize(
    "path",
    [
        "tests/GUIDE.md",
        "specs/rules.md",
        "docs/changelog-style.md",
        "docs/templates/pr.md",
        ".ai/rules",
    ],
)
def test_imported_prose_is_todays_wherever_it_is(path):
    assert snapshot({path: "old"}, "current", {"CLAUDE.md": f"@{path}", path: "new"})[path] == "new"


def test_a_link_into_the_code_brings_no_answer():
    links = {
        ".claude/skills/s/lib": Path("../../../shop"),
        ".claude/skills/s/run.sh": Path("../../../tools/run.sh"),
    }
    then = dict.fromkeys(["shop/cart.py", "shop/tax.py", "tools/run.sh", "README.md"], "old")
    today = dict.fromkeys([*then, "shop/later.py"], "new") | links | {"CLAUDE.md": Path("README.md")}
    given = snapshot(then, "current", today, own={"shop/cart.py", "README.md"})
    assert [path for path, text in given.items() if text == "new"] == [".claude/skills/s/run.sh"]
    assert given["CLAUDE.md"] == "old"
    assert given[".claude/skills/s/lib/cart.py"] == "old"


def test_an_overlay_imports_from_the_checkout(checkout):
    checkout.write({"../try/AGENTS.md": "@docs/b.md", "docs/b.md": "today"})
    assert texts(checkout, "current", overlay="../try")["docs/b.md"] == "today"


def test_a_commits_submodules_and_links_out_are_read_as_the_checkouts_are(repo):
    skills = Repo(repo.folder / "skills")
    skills.commit("Start", {"s/SKILL.md": "s"})
    repo.git("-c", "protocol.file.allow=always", "submodule", "add", skills.path, ".claude/skills")
    repo.commit("Start", {"AGENTS.md": skills.path / "s/SKILL.md"})
    for ref in (None, "HEAD"):
        given = read_agent_files(Git(repo.path), "current", ref=ref).given({})
        assert texts_of(given) == {".claude/skills/s/SKILL.md": "s", "AGENTS.md": "s"}


def make_sparse_file(path, size):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()
    os.truncate(path, size)


@pytest.fixture
def only_small_reads(monkeypatch):
    """Fail the test if over 100 kB are read from one file, be it on disk or in git."""
    read_bytes = Path.read_bytes
    blobs = Git.blobs

    def read_small_file(path):
        assert path.stat().st_size <= 100_000
        return read_bytes(path)

    def read_small_blobs(git, ids):
        assert max(git.sizes(ids).values(), default=0) <= 100_000
        return blobs(git, ids)

    monkeypatch.setattr(Path, "read_bytes", read_small_file)
    monkeypatch.setattr(Git, "blobs", read_small_blobs)


@pytest.mark.usefixtures("only_small_reads")
@pytest.mark.parametrize("sizes", [[3_000_000_000], [60_000_000, 60_000_000]])
@pytest.mark.parametrize(
    ("folder", "overlay", "message"),
    [
        ("try", "try", "The overlay .* is over 100 MB"),
        (".claude", None, "agent files of the checkout are over 100 MB.* largest is .claude/0.bin"),
    ],
)
def test_files_on_disk_past_the_limit_are_refused_unread(checkout, sizes, folder, overlay, message):
    for number, size in enumerate(sizes):
        make_sparse_file(checkout.path / folder / f"{number}.bin", size)
    with pytest.raises(AutogptError, match=message):
        texts(checkout, "current", overlay=overlay)


@pytest.mark.usefixtures("only_small_reads")
@pytest.mark.parametrize("ref", [None, "HEAD"])
@pytest.mark.parametrize(
    "files",
    [
        {".claude/a.bin": "a" * 600_000, ".agents/b.bin": "b" * 600_000},
        {"CLAUDE.md": "@big/a.md"},
        {".claude/skills": Path("../big")},
        {".claude/skills": Path("../../outside")},
    ],
    ids=["together", "imported", "linked", "linked from outside"],
)
def test_all_that_agent_files_bring_counts_towards_the_limit(repo, monkeypatch, files, ref):
    monkeypatch.setattr(unread, "LARGEST_TOTAL", 1_000_000)
    make_sparse_file(repo.folder / "outside/a.md", 2_000_000)
    repo.commit("Start", files | {"big/a.md": "a" * 2_000_000})
    with pytest.raises(AutogptError, match="are over 100 MB"):
        read_agent_files(Git(repo.path), "current", ref=ref)


@pytest.mark.usefixtures("only_small_reads")
@pytest.mark.parametrize("ref", [None, "HEAD"])
def test_large_files_beside_the_agent_files_are_not_read(repo, monkeypatch, ref):
    monkeypatch.setattr(unread, "LARGEST_TOTAL", 1_000_000)
    agent_files = {"CLAUDE.md": "@docs/a.md", "docs/a.md": "a", "db/AGENTS.md": "b"}
    large = dict.fromkeys(["a.bin", "docs/b.bin", "db/dump.sql", "tests/dump.sql"], "a" * 2_000_000)
    repo.commit("Start", agent_files | large)
    today = read_agent_files(Git(repo.path), "current", ref=ref).current
    assert texts_of(today.files) == agent_files
