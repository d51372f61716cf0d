"""The HTML report, in a real browser."""

import pytest
from playwright.sync_api import sync_playwright

from support import shop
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

    def note_request(request):
        if "report.html" not in request.url:
            trouble.append(request.url)

    def open_it(address="", command=("bench", "report"), **options):
        repo.cli(*command, "--html", "out/report.html")
        page = browser.new_page(offline=True, **options)
        page.on("request", note_request)
        for event in ("pageerror", "dialog", "console"):
            page.on(event, lambda happened: trouble.append(happened))
        page.goto((repo.path / "out/report.html").as_uri() + address)
        return page

    yield open_it
    assert trouble == []


@pytest.fixture
def three(store):
    """Three variants with repeats, an error and a flag."""
    record(store, "baseline", *["-" * 10 + "++"] * 2, text=HOSTILE, files={})
    record(store, "new", *["+" * 12] * 2, text=HOSTILE, cost=2, files={"CLAUDE.md": HOSTILE})
    record(store, "cheap", *["+" * 11 + "!"] * 2, text=HOSTILE, cost=0.5, flags=("looping",), files={"CLAUDE.md": "x"})


def rows(page):
    return page.locator("#grid tbody tr:visible")


@pytest.mark.usefixtures("three")
def test_the_answer_comes_first_and_then_how_the_variants_differ(open_page):
    page = open_page()
    assert page.locator("section").first.inner_text().startswith("Best guess: cheap not proven")
    assert page.locator("#variants code").all_inner_texts() == ["claude"] * 3
    assert "`" not in page.inner_text("#overview")
    assert page.locator("#growth circle").count() >= 11
    page.click("text=How the files of new differ from those of baseline")
    assert page.locator("#variants .added").text_content().startswith(f"+{HOSTILE[:30]}")
    assert page.locator("#scatter circle").count() == 3
    assert page.locator("img").count() == 0
    assert "the 11 tasks that every variant has" in page.inner_text("#variants")
    assert rows(page).count() == 12
    assert page.locator("#totals tbody tr td:first-of-type").all_inner_texts() == ["24"] * 3


@pytest.mark.usefixtures("three")
def test_any_two_variants_can_be_compared(open_page):
    page = open_page()
    assert page.locator(".comparison:visible .dot").count() == 4
    page.select_option("#against", "new")
    page.select_option("#of", "cheap")
    page.reload()
    shown = page.locator(".comparison:visible")
    assert "Against new, cheap is proven better on cost ($0.50 against $2.00)." in shown.inner_text()
    assert "baseline" not in shown.inner_text()
    assert shown.locator(".dot:visible").count() == 2
    cost = shown.locator(".better .dot:visible").bounding_box()["x"]
    assert cost > shown.locator(".inconclusive .dot:visible").bounding_box()["x"]


@pytest.mark.usefixtures("three")
def test_tasks_and_filters_have_addresses_and_back_works(open_page):
    page = open_page()
    page.select_option("#only", "disagree")
    page.type("#q", "0000000003")
    rows(page).locator("td").nth(1).click()
    assert page.locator("#task .asked h2").all_inner_texts() == ["new solved", "new, repeat 2 solved"]
    assert page.locator("#task .added").first.text_content() == f"+{HOSTILE}\n"
    assert page.is_visible("#overview") is False
    assert page.locator("img").count() == 0
    address = page.url
    page.go_back()
    assert rows(page).count() == 1
    assert page.input_value("#q") == "0000000003"
    page.go_back()
    assert rows(page).count() == 10
    assert page.input_value("#q") == ""
    assert page.input_value("#only") == "disagree"
    page.goto("about:blank")
    page.go_back()
    assert rows(page).count() == 10
    assert open_page(address[address.index("#") :]).inner_text("#task-title").startswith("0000000003")


@pytest.mark.usefixtures("three")
def test_errors_and_flags_lead_to_their_trials_by_keyboard(open_page):
    page = open_page()
    assert "24 flagged looping: it repeated" in page.inner_text("#breakdown")
    page.focus("text=2 error: agent unavailable")
    for key in ("Enter", "Tab", "Tab", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    assert page.evaluate("document.activeElement.textContent") == "cheap error: agent unavailable"
    page.keyboard.press("Escape")
    assert (
        page.evaluate("document.activeElement.hash") == "#only=ended%3Aagent_unavailable&variant=cheap&task=000000000b"
    )
    assert rows(page).count() == 1


@pytest.mark.usefixtures("three")
def test_the_real_fix_stays_beside_later_patches(open_page):
    page = open_page("#task=0000000001", viewport={"width": 1280, "height": 600})
    page.locator(".trial").last.scroll_into_view_if_needed()
    assert page.evaluate("scrollY") > 600
    assert 0 <= page.locator(".fix").bounding_box()["y"] < 100


@pytest.mark.usefixtures("three")
def test_disagreements_are_those_of_the_chosen_pair_and_a_link_keeps_the_filter(open_page):
    page = open_page("#of=cheap&against=new&only=disagree")
    assert rows(page).count() == 0
    page.select_option("#against", "baseline")
    assert rows(page).count() == 10
    assert "only=disagree" in rows(page).first.locator("a").get_attribute("href")


def test_two_variants_that_are_not_the_baseline_say_what_differs(store, open_page):
    record(store, "baseline", "+")
    record(store, "small", "+", setup={"model": "s"})
    record(store, "large", "+", setup={"model": "l"})
    shown = open_page("#of=large&against=small").locator(".comparison:visible")
    assert "It has model l in place of model s." in shown.inner_text()


@pytest.mark.usefixtures("three")
def test_a_link_to_a_trial_shows_its_tasks_title_and_an_unknown_task_says_so(open_page):
    page = open_page("#task=0000000001&trial=cheap", viewport={"width": 360, "height": 600})
    assert page.evaluate("scrollY") > 600
    assert 0 <= page.locator("#task-title").bounding_box()["y"] < 60
    assert "no task <b>ffff" in open_page("#task=<b>ffff").inner_text("#unknown")


@pytest.mark.usefixtures("three")
def test_on_a_phone_the_first_screen_has_the_answer_and_the_tasks_are_near(open_page):
    page = open_page(viewport={"width": 390, "height": 740})
    answer = page.locator("#recommendation .answer").bounding_box()
    assert answer["y"] + answer["height"] < 740
    assert page.locator("#tasks").bounding_box()["y"] < 2000


def test_a_patch_lists_its_files_and_numbers_its_lines_and_a_deletion_hides_nothing(repo, open_page):
    repo.commit("Add a table", {"data.py": "".join(f"ROW_{n} = {n}\n" for n in range(9000))})
    repo.with_flags(1).bench(repo.agent("os.remove('data.py')\n" + shop.SWITCH_ON))
    trial = open_page(f"#task={repo.tasks[0]}").locator(".trial")
    assert trial.locator(".file-list button").all_inner_texts() == ["data.py", "shop/flag0.py"]
    assert trial.locator(".added").all_text_contents() == ["+ON = True\n"]
    assert trial.locator(".added").get_attribute("data-line") == "1"
    assert "8,995 more removed lines" in trial.inner_text()


def test_fits_a_phone_in_light_and_dark(store, open_page):
    long = "a-very-long-variant-name+with-an-overlay+and-a-model"
    record(store, "baseline", "+-", "--", text="word" * 40)
    record(store, long, "++", "+!", text="word" * 40)
    backgrounds = set()
    for scheme in ("light", "dark"):
        page = open_page(viewport={"width": 360, "height": 700}, color_scheme=scheme)
        count_too_wide = "[...document.querySelectorAll('html, section')].filter(e => e.scrollWidth > 360).length"
        assert page.evaluate(count_too_wide) == 0
        assert long in page.evaluate("getComputedStyle(document.querySelector('#grid td + td'), '::before').content")
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
        rows(page).first.click()
        assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert len(backgrounds) == 2


def test_a_thousand_tasks_keep_their_diffs_out_of_the_document(store, open_page):
    record(store, "old", "+-" * 500)
    record(store, "new", "++" * 500)
    page = open_page()
    assert rows(page).count() == 1000
    assert page.locator("pre").count() == 0
    rows(page).last.click()
    assert page.locator("#task .diff").count() == 3


@pytest.mark.parametrize("width", [360, 1280])
def test_an_audit_ranks_its_parts_and_marks_a_failed_check_in_the_patch(repo, open_page, width):
    repo.with_flags(2, tables={"checks": {"quiet": {"forbid": r"print\("}}})
    repo.write({"AGENTS.md": f"## {HOSTILE[:40]}\n\n{HOSTILE}\n\n## Other\n\nWords.\n"})
    agent = repo.agent(shop.SWITCH_ON + "append('shop/cart.py', 'print(1)\\n')")
    page = open_page(command=("audit", "--agent", agent), viewport={"width": width, "height": 700})
    assert page.inner_text("#recommendation h2") == "0 of 2 parts proven to help"
    assert page.locator(".part > .row .dot").count() == 2
    assert page.locator("img").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == width
    if width == 360:
        page.click("text=How the trials ended")
    page.locator("text=2 failed the check quiet").first.click()
    rows(page).first.locator("a").click()
    assert page.inner_text(".asked h2").endswith("solved fails quiet")
    assert page.locator(".asked .finding").evaluate("line => line.previousSibling.textContent") == "+print(1)\n"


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
    texts = page.locator("#agent-files .muted").all_inner_texts()
    agent_files = [text.removeprefix("Your own files") for text in texts]
    assert agent_files == [" + second", " + first + second", " + first", ""]
    assert page.locator("img").count() == 0


def test_a_mistake_leads_to_its_trial_and_its_line_and_back(repo, open_page):
    repo.with_flags(2, tables={"checks": {"no-print": {"forbid": "print"}}})
    repo.bench(repo.agent(shop.SWITCH_ON + "append('shop/cart.py', 'X = 1\\n' * 200 + 'print(1)\\n')"))
    page = open_page()
    page.click(".mistake summary:has-text('It failed the check no-print.')")
    assert page.locator(".mistake li").count() == 2
    page.click(".mistake a")
    finding = page.wait_for_selector(".asked .finding").bounding_box()
    patch = page.locator(".asked pre.diff").first.bounding_box()
    assert patch["y"] < finding["y"] < patch["y"] + patch["height"]
    page.click("#back")
    assert page.locator(".mistake a:focus").count() == 1


def test_the_trend_marks_a_new_model_and_fits_a_phone(repo, open_page):
    repo.with_flags(1)
    reports = (
        f"import json; print(json.dumps({{'total_cost_usd': 1, 'model': {HOSTILE[:35]!r} + str(len(noted('runs')))}}))"
    )
    command = ["trend", "--agent", repo.agent(shop.SWITCH_ON + reports)]
    repo.cli(*command)
    page = open_page(command=[*command, "--now"], viewport={"width": 390, "height": 740})
    solved = page.locator("figure", has_text="tasks solved")
    assert solved.locator("circle").count() == 2
    assert solved.locator(".mark.agents").count() == 1
    assert f"model {HOSTILE[:35]}1 to" in page.inner_text("#marks")
    assert page.locator("img").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
