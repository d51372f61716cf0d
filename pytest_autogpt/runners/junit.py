"""Any command that writes JUnit XML to ``{junit}``."""

from pathlib import Path
from xml.etree import ElementTree

from pytest_autogpt.runners.generic import GenericRunner
from pytest_autogpt.runners.results import OUTPUT_LIMIT, Results


class JUnit(GenericRunner):
    name = "junit"

    def recognises(self, test_cmd: str) -> bool:
        return "{junit}" in test_cmd

    def junit_file(self, report: Path) -> Path:
        return report

    def read(self, report: str) -> Results:
        results = Results()
        try:
            root = ElementTree.fromstring(report)
        except ElementTree.ParseError:
            return results
        outcomes = {"failure": results.failed, "error": results.failed, "skipped": results.skipped}
        # At any depth: runners disagree on whether cases must be in suites, and on whether suites nest.
        for case in root.iter("testcase"):
            test = f"{case.get('classname', '')}::{case.get('name')}"
            results.passed.add(test)
            for result in (child for child in case if child.tag in outcomes):
                outcomes[result.tag][test] = (result.get("message") or result.text or "")[:OUTPUT_LIMIT]
        return results
