"""Any command that writes JUnit XML to ``{junit}``, as a file or as a folder of files."""

import re
from collections.abc import Iterator
from pathlib import Path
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
        return sorted(report.rglob("*.xml")) if report.is_dir() else super().report_files(snapshot, report)

    def read(self, report: str) -> Results:
        try:
            documents = ElementTree.fromstring(f"<reports>{_NOT_XML.sub('', report)}</reports>")
        except ElementTree.ParseError as error:
            raise ValueError(error) from None
        results = Results()
        for suites, case in (found for document in documents for found in _cases(document, ())):
            owner = case.get("classname", "")
            names = [name for name in suites if name not in _WRAPPERS and name not in owner and name[:1] != "<"]
            test = f"{owner}::{' > '.join([*names, case.get('name', '')])}"
            told = {child.tag: child.get("message") or child.text or "" for child in case}
            states = {case.get(key, "").lower() for key in ("status", "result")}
            if told.keys() & {"failure", "error"} or states & _FAILED:
                results.add(test, "failed", told.get("failure") or told.get("error", ""))
            elif "skipped" in told or states & _NOT_RUN:
                results.add(test, "skipped", told.get("skipped", "not run"))
            else:
                results.add(test, "passed")
        return results


def _cases(
    element: ElementTree.Element, suites: tuple[str, ...]
) -> Iterator[tuple[tuple[str, ...], ElementTree.Element]]:
    """Yield each case with the names of its suites. Runners disagree on whether there are any, and on nesting."""
    for child in element:
        if child.tag == "testcase":
            yield suites, child
        else:
            yield from _cases(child, (*suites, child.get("name", "")))
