"""Whatever is stored, the sentence, the tables, the JSON, the page and the exit status give one answer."""

import html
import json
import random
import re
import time
from collections import Counter
from dataclasses import replace

from click.testing import CliRunner

from pytest_autogpt.cli.bench.report import report as report_command
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.records import Attempt, Revision

from support.outcomes import variant
from support.records import SET_UP, task

HABITS = ["+", "+", "+", "+", "+", "-", "-", "0", "c", "+++-", "+-", "++c", "+++++!", "n", "+++s", "+?"]
TABLE_WORDS = {"proven better": "better", "proven worse": "worse"}


def draw_variant(rng, store, name, size):
    habit = rng.choice(HABITS)
    price = rng.choice([1, 1, 0.2, 5, None])
    revision = Revision(
        id=name, variant=name, setup=SET_UP, created=time.time(), agent_file_words=rng.choice([(), ("Be",)])
    )
    store.use_revision(revision)
    marks = rng.choices(habit, k=size - rng.choice([0, 0, 0, 2]))
    made = variant(
        name,
        marks,
        cost=lambda task: price and price * rng.lognormvariate(0, 0.1),
        duration_s=rng.choice([1, 9]),
        model=rng.choice(["m"] * 9 + ["other"]),
        run_id=rng.choice(["run"] * 3 + [name]),
    )
    for number, trial in enumerate(made.trials):
        store.begin_trial(replace(trial, run=None, verdict=None), task(number))
        store.save_attempt(trial.id, Attempt(patch=b"+x\n", run=trial.run))
        store.save_verdict(trial.id, trial.verdict)


def invoke(*arguments):
    done = CliRunner().invoke(report_command, arguments)
    assert done.exception is None or isinstance(done.exception, AutogptError), done.exc_info
    return done


def test_no_form_of_a_report_disagrees_with_another(repo, store, tmp_path):
    seen = Counter()
    store.save_tasks([task(number) for number in range(20)])
    for seed in range(60):
        rng = random.Random(seed)
        names = [f"s{seed}{letter}" for letter in "abc"[: rng.choice([2, 2, 3])]]
        size = rng.choice([3, 8, 12, 20, 20, 20])
        for name in names:
            draw_variant(rng, store, name, size)
        objective = rng.choice(["tests", "accepted", "accepted", "cost", "time"])
        repo.configure({"checks": {"c": {"forbid": "x"}}}, objective=objective)
        asked = [*names, "--repo", str(repo.path)]

        report = json.loads(invoke(*asked, "--json").stdout)
        answer = report["recommendation"]
        gated = invoke(*asked, "--fail-on", "worse", "--html", str(tmp_path / "page.html"))
        terminal = gated.stdout
        markdown = html.unescape(invoke(*asked, "--markdown").stdout)
        page = (tmp_path / "page.html").read_text()

        assert terminal.startswith(answer["text"]), seed
        assert f"**{answer['text']}**" in markdown, seed
        assert answer["text"].startswith(f"Use {answer['variant']}:") == answer["proven"], seed
        assert (f"<h2>Use {answer['variant']} " in page) == answer["proven"], seed
        assert answer["proven"] == (bool(answer["leads"]) and all(lead["proven"] for lead in answer["leads"])), seed

        baseline_wins = answer["proven"] and answer["variant"] == report["variants"][0]["name"]
        assert ("is proven better" in str(gated.exception)) == baseline_wins, seed
        if not baseline_wins and gated.exception:
            assert "--fail-on needs" in str(gated.exception), seed

        for lead in answer["leads"]:
            if lead["proven"]:
                assert lead["measures"][lead["decided_by"]]["verdict"] == "better", seed
                assert lead["measures"]["tests"]["verdict"] != "worse", seed
        for comparison in report["comparisons"]:
            measures = comparison["measures"]
            assert comparison["verdict"].replace("cheaper", "inconclusive") == measures["tests"]["verdict"], seed
            for name, measure in measures.items():
                check_interval(name, measure, seed)
            check_against_leads(comparison, answer, seed)
        if answer["leads"]:
            rows = re.findall(r"^([\w:]+)(?: \(objective\))?  .*  (\w[\w ]+)$", terminal.split("\n\n")[1], re.MULTILINE)
            assert rows, seed
            for name, words in rows:
                assert TABLE_WORDS.get(words, "inconclusive") == answer["leads"][0]["measures"][name]["verdict"], seed
        seen[answer["proven"], baseline_wins] += 1
    assert min(seen[True, True], seen[True, False], seen[False, False]) >= 3


def check_interval(name, measure, seed):
    if measure["missing"]:
        assert measure["verdict"] == "inconclusive", seed
        return
    low, high = measure["interval"]
    by_interval = "inconclusive"
    if "ratio" in measure and not low <= 1 <= high:
        by_interval = "better" if high < 1 else "worse"
    elif "difference" in measure and not low <= 0 <= high:
        by_interval = "better" if low > 0 else "worse"
    assert measure["verdict"] == ("inconclusive" if measure["note"] else by_interval), (seed, name)


def check_against_leads(comparison, answer, seed):
    verdicts = {name: measure["verdict"] for name, measure in comparison["measures"].items()}
    opposite = {"better": "worse", "worse": "better", "inconclusive": "inconclusive"}
    for lead in answer["leads"]:
        of_lead = {name: measure["verdict"] for name, measure in lead["measures"].items()}
        if (lead["rival"], answer["variant"]) == (comparison["baseline"], comparison["variant"]):
            assert of_lead == verdicts, seed
        if (answer["variant"], lead["rival"]) == (comparison["baseline"], comparison["variant"]):
            assert of_lead == {name: opposite[verdict] for name, verdict in verdicts.items()}, seed
