"""Any command that writes JUnit XML to ``{junit}``, as a file or as a folder of files."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Literal
from xml.etree import ElementTree

from pytest_autogpt.core.records import Snapshot
from pytest_autogpt.runners.generic import GenericRunner
from pytest_autogpt.runners.results import Results

_NOT_XML = re.compile(
    r"<\?xml[^>]*>|<!DOCTYPE[^>]*>|[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]"
    r"|&#0*([0-8]|1[124-9]|2\d|3[01]);|&#x0*([0-8bcef]|1[0-9a-f]);",
    re.IGNORECASE,
)
"""What may not stand inside a document. Runners copy control characters from a test's output."""
_FAILED = {"fail", "failed", "failure", "error", "errored", "broken"}
_NOT_RUN = {"notrun", "not_run", "disabled", "skipped", "suppressed", "ignored", "pending", "untested", "undefined"}
_WRAPPERS = {"", "pytest", "Mocha Tests", "Root Suite"}


class JUnit(GenericRunner):
    name = "junit"
    reports_in_xml = True

    def recognises(self, test_cmd: str) -> bool:
        return "{junit}" in test_cmd

    def junit_file(self, report: Path) -> Path:
        return report

    def report_files(self, snapshot: Snapshot, report: Path) -> list[Path]:
        if report.is_dir():
            return sorted(report.rglob("*.xml"))
        return super().report_files(snapshot, report)

    def read(self, report: str) -> Results:
        try:
            documents = ElementTree.fromstring(f"<reports>{_NOT_XML.sub('', report)}</reports>")
        except ElementTree.ParseError as error:
            raise ValueError(error) from None
        results = Results()
        for document in documents:
            for suites, case in _cases(document, ()):
                outcome, output = _result_of(case)
                results.add(_id_of(case, suites), outcome, output)
        return results


def _id_of(case: ElementTree.Element, suites: tuple[str, ...]) -> str:
    """Return a test's id, without the suites that a runner made up or that its class name repeats."""
    class_name = case.get("classname", "")
    names = []
    for suite in suites:
        is_made_up = suite in _WRAPPERS or suite.startswith("<")
        if not is_made_up and suite not in class_name:
            names.append(suite)
    names.append(case.get("name", ""))
    return f"{class_name}::{' > '.join(names)}"


def _result_of(case: ElementTree.Element) -> tuple[Literal["passed", "failed", "skipped"], str]:
    """Return a test's outcome and its message. Runners give the outcome as a child element or as an attribute."""
    messages = {child.tag: child.get("message") or child.text or "" for child in case}
    states = {case.get(key, "").lower() for key in ("status", "result")}
    if "failure" in messages or "error" in messages or states & _FAILED:
        return "failed", messages.get("failure") or messages.get("error", "")
    if "skipped" in messages or states & _NOT_RUN:
        return "skipped", messages.get("skipped", "not run")
    return "passed", ""


def _cases(
    element: ElementTree.Element, suites: tuple[str, ...]
) -> Iterator[tuple[tuple[str, ...], ElementTree.Element]]:
    """Yield each case with the names of its suites. Runners disagree on whether there are any, and on nesting."""
    for child in element:
        if child.tag == "testcase":
            yield suites, child
        else:
            yield from _cases(child, (*suites, child.get("name", "")))
