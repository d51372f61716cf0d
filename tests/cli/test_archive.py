from support import runs


def test_an_archived_variant_is_hidden_until_it_is_named_or_run(repo):
    def shown(*names):
        return [row.name for row in runs.report(repo, *names).variants]

    agent = repo.with_flags(1).agent("")
    for name in ("old", "new"):
        runs.bench(repo, agent, name)
    assert "There is no variant `x`. There are: old, new" in repo.cli("bench", "archive", "x", status=1)
    assert "Archived old" in repo.cli("bench", "archive", "old")
    (repo.path / ".autogpt/data/store.sqlite").unlink()
    assert shown() == ["new"]
    assert shown("old", "new") == ["old", "new"]
    repo.cli("bench", "archive", "new")
    assert "Every variant is archived (new, old)" in repo.cli("bench", "report", status=1)
    assert runs.bench(repo, agent, "old").paid == 0
    assert shown() == ["old"]
