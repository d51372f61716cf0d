"""Give every snapshot the untracked settings that the tests need."""


def pytest_autogpt_prepare_snapshot(snapshot):
    (snapshot.path / ".env").write_text("CURRENCY=EUR\n")
    snapshot.env["DATABASE_URL"] = f"sqlite:///{snapshot.env['TMPDIR']}/test.db"
