"""Maven, with Surefire."""

from collections.abc import Sequence
from pathlib import Path

from pytest_autogpt.runners.base import starts_program
from pytest_autogpt.runners.java import JavaRunner, class_of


class Maven(JavaRunner):
    name = "maven"
    own_files = r"pom\.xml|\.mvn/.*|mvnw"
    reports = "**/target/surefire-reports/TEST-*.xml"

    def recognises(self, test_cmd: str) -> bool:
        return starts_program(test_cmd, "mvnw?")

    def options(self, files: Sequence[str], report: Path) -> list[str]:
        # A module with a failure, or with none of the chosen tests, must not stop the others.
        lenient = ["-Dmaven.test.failure.ignore", "-DfailIfNoTests=false", "-Dsurefire.failIfNoSpecifiedTests=false"]
        return ["--batch-mode", "--fail-at-end", *lenient]

    def paths(self, files: Sequence[str]) -> list[str]:
        if not files:
            return []
        classes = ",".join(class_of(path) for path in files)
        return [f"-Dtest={classes}"]

    def detect(self, root: Path) -> tuple[str, str] | None:
        if not (root / "pom.xml").exists():
            return None
        return "mvn test {tests}", ""
