"""Gradle."""

from collections.abc import Sequence
from pathlib import Path

from pytest_autogpt.runners.base import starts_program
from pytest_autogpt.runners.java import JavaRunner, class_of

# With --tests, a subproject that has none of the chosen tests would fail the build.
_INIT_SCRIPT = """\
allprojects {
    tasks.withType(Test) {
        ignoreFailures = true
        filter.failOnNoMatchingTests = false
        outputs.upToDateWhen { false }
    }
}
"""
_BUILD_FILES = ("build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts")


class Gradle(JavaRunner):
    name = "gradle"
    own_files = r"(build|settings)\.gradle(\.kts)?|gradle\.properties|gradle/.*|gradlew"
    reports = "**/build/test-results/**/TEST-*.xml"

    def recognises(self, test_cmd: str) -> bool:
        return starts_program(test_cmd, "gradlew?")

    def options(self, files: Sequence[str], report: Path) -> list[str]:
        init_script = str(report.with_name("init.gradle"))
        return ["--no-daemon", "--continue", "--console=plain", "--init-script", init_script]

    def paths(self, files: Sequence[str]) -> list[str]:
        arguments = []
        for path in files:
            arguments += ["--tests", class_of(path)]
        return arguments

    def write_helpers(self, report: Path) -> None:
        report.with_name("init.gradle").write_text(_INIT_SCRIPT)

    def detect(self, root: Path) -> tuple[str, str] | None:
        if not any((root / name).exists() for name in _BUILD_FILES):
            return None
        if (root / "gradlew").exists():
            return "./gradlew test {tests}", ""
        return "gradle test {tests}", ""
