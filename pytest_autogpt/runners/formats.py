"""Reading each test runner's structured output."""

import json
import re
import sys
from collections import Counter, defaultdict
from xml.etree import ElementTree

from pytest_autogpt.core.serialization import json_lines
from pytest_autogpt.runners.results import Results

OUTPUT_LIMIT = 2000


def from_recorder(text: str) -> Results:
    results = Results()
    stages: dict[str, set[str]] = {"call": set(), "teardown": set()}
    skips: Counter[str] = Counter()
    outcomes = {"failed": results.failed, "skipped": results.skipped, "broken": results.broken}
    for record in json_lines(text):
        event = record.get("event", "")
        if event in stages:
            stages[event].add(record["test"])
        elif event in outcomes:
            outcomes[event].setdefault(record["test"], record["output"])
        elif event == "subtest_skipped":
            skips[record["test"]] += 1
        elif event == "finished":
            results.imported = tuple(name for name in record["imported"] if name not in sys.stdlib_module_names)
            results.plugin_files = tuple(record["plugin_files"])
    # A test may skip some subtests with the real fix too. One that skips more is then another test.
    for test in stages["call"] & stages["teardown"] - {*results.failed, *results.skipped}:
        results.passed.add(f"{test} ({skips[test]} subtests skipped)" if skips[test] else test)
    return results


def from_junit(text: str) -> Results:
    results = Results()
    try:
        report = ElementTree.fromstring(text)
    except ElementTree.ParseError:
        return results
    outcomes = {"failure": results.failed, "error": results.failed, "skipped": results.skipped}
    # At any depth: runners disagree on whether cases must be in suites, and on whether suites nest.
    for case in report.iter("testcase"):
        test = f"{case.get('classname', '')}::{case.get('name')}"
        results.passed.add(test)
        for result in (child for child in case if child.tag in outcomes):
            outcomes[result.tag][test] = (result.get("message") or result.text or "")[:OUTPUT_LIMIT]
    return results


def from_jest(text: str) -> Results:
    """Jest's ``--json``, which vitest writes too."""
    results = Results()
    for file in json.loads(text)["testResults"] if text else []:
        name = file["name"].removeprefix("<snapshot>/")
        for case in file["assertionResults"]:
            test = f"{name}::{' > '.join(filter(None, [*case['ancestorTitles'], case['title']]))}"
            if case["status"] == "passed":
                results.passed.add(test)
            elif case["status"] == "failed":
                output = "\n".join(case.get("failureMessages") or [])
                results.failed[test] = re.sub(r"\n\s+at .*|\x1b\[[\d;]*m", "", output)[:OUTPUT_LIMIT]
            else:
                results.skipped[test] = case["status"]
        if file["status"] == "failed" and not file["assertionResults"]:
            results.broken[name] = file.get("message", "")[:OUTPUT_LIMIT]
    return results


def from_go(text: str) -> Results:
    results = Results()
    printed: dict[str, str] = defaultdict(str)
    for event in json_lines(text):
        test, action = f"{event.get('Package')}::{event.get('Test')}", event.get("Action")
        if "Test" not in event:
            continue
        if action == "output" and not event["Output"].lstrip().startswith(("===", "---")):
            printed[test] = (printed[test] + event["Output"])[:OUTPUT_LIMIT]
        elif action == "pass":
            results.passed.add(test)
        elif action in ("fail", "skip"):
            (results.failed if action == "fail" else results.skipped)[test] = printed[test].strip()
    return results


def from_cargo(text: str) -> Results:
    """libtest's JSON, between the lines in which cargo names each test binary."""
    results = Results()
    parts = re.split(r"^\s+(?:Running (?:unittests )?|Doc-tests )(\S+).*$", text, flags=re.MULTILINE)
    for binary, output in zip(parts[1::2], parts[2::2], strict=True):
        for event in (each for each in json_lines(output) if each.get("type") == "test"):
            # A doctest is named by its line, which any edit above it moves.
            test = f"{binary}::" + re.sub(r" \(line \d+\)", "", event["name"])
            if event["event"] == "ok":
                results.passed.add(test)
            elif event["event"] in ("failed", "ignored"):
                outcomes = results.failed if event["event"] == "failed" else results.skipped
                outcomes[test] = event.get("stdout", "").strip()[:OUTPUT_LIMIT]
    return results
