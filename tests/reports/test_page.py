"""The HTML report, in a real browser."""

import pytest
from playwright.sync_api import sync_playwright

from support.proofs import prove
from support.records import record

pytestmark = pytest.mark.toolchains

HOSTILE = "</script><img src=x onerror=alert(1)><!-- & \u2028."


@pytest.fixture(scope="module")
def browser(tool):
    quiet = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]
    program = tool("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=quiet)


@pytest.fixture
def open_page(repo, browser):
    """Also checks that the page asks for nothing else, raises nothing and opens no alert."""
    trouble = []

    def open_it(**options):
        repo.cli("bench", "report", "--html", "out/report.html")
        page = browser.new_page(offline=True, **options)
        page.on("request", lambda request: request.url.endswith("report.html") or trouble.append(request.url))
        for event in ("pageerror", "dialog", "console"):
            page.on(event, lambda happened: trouble.append(happened))
        page.goto((repo.path / "out/report.html").as_uri())
        return page

    yield open_it
    assert trouble == []


def test_verdict_comes_first_and_the_grid_filters_and_opens(store, open_page):
    record(store, "baseline", "-" * 10 + "++", text=HOSTILE)
    record(store, "new", "+" * 12, text=HOSTILE, cost=2)
    record(store, "unpriced", "-" * 10 + "++", text=HOSTILE, cost=None)
    page = open_page()
    assert page.locator("section").first.inner_text().startswith("new proven\n\nUse new: ")
    assert page.locator("#scatter circle").count() == 2
    assert "10 tests failed" in page.inner_text("#breakdown")
    rows = page.locator("#grid tbody tr:visible")
    assert rows.count() == 12
    page.check("#disagreements")
    assert rows.count() == 10
    page.fill("#search", "0000000003")
    rows.click()
    assert page.locator("#detail h3").all_inner_texts()[1:] == [
        "baseline tests failed",
        "new solved",
        "unpriced tests failed",
    ]
    assert page.locator("#detail .added").first.text_content() == f"+{HOSTILE}\n"
    assert page.locator("img").count() == 0


def test_fits_a_phone_in_light_and_dark(store, open_page):
    record(store, "baseline", "+-", "--", text="word" * 40)
    record(store, "a-very-long-variant-name+with-an-overlay+and-a-model", "++", "+!", text="word" * 40)
    backgrounds = set()
    for scheme in ("light", "dark"):
        page = open_page(viewport={"width": 360, "height": 700}, color_scheme=scheme)
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(backgrounds) == 2


def test_a_thousand_tasks_keep_their_diffs_out_of_the_document(store, open_page):
    record(store, "old", "+-" * 500)
    record(store, "new", "++" * 500)
    page = open_page()
    assert (page.locator("#grid tbody tr").count(), page.locator("pre").count()) == (1000, 0)
    page.locator("#grid tbody tr").last.click()
    assert page.locator("#detail .diff").count() == 3


@pytest.mark.parametrize("trials", ["+-", ""])
def test_skills_and_the_agent_files_over_time(repo, store, open_page, trials):
    if trials:
        record(store, "training", trials)
    for name in ("first", "second"):
        prove(repo, name, HOSTILE + name, description=f"'{HOSTILE[:40]}'")
        repo.cli("skills", "promote", name)
    repo.cli("skills", "deprecate", "first")
    page = open_page()
    assert page.locator("#skills .badge").all_inner_texts() == ["deprecated", "production"]
    assert "+25 points (+5 to +50)" in page.inner_text("#skills")
    agent_files = [
        text.removeprefix("Your own files") for text in page.locator("#agent-files .muted").all_inner_texts()
    ]
    assert agent_files == [" + second", " + first + second", " + first", ""]
    assert page.locator("img").count() == 0
