"""Finding the test data that lies outside the test folders, such as expected output.

A file is test data if the tests read it, or name it, and the source does not. Only Python runs can be observed.
"""

import posixpath
import re
from collections.abc import Iterator

from pytest_autogpt.core.trees import EXECUTABLE, REGULAR, folders_of
from pytest_autogpt.runners.results import Results
from pytest_autogpt.tasks.context import TaskContext
from pytest_autogpt.tasks.layout import is_code, is_prose, is_tooling

_WORD = re.compile(r"[\w.-]+")
_IN_QUOTES = re.compile(r"""(["'`])([^"'`\s]+)\1""")


def find_test_data(context: TaskContext, fixed: Results) -> tuple[str, ...]:
    """`fixed` is an observed run of the task's tests with the real fix."""
    tree, role = context.fixed, context.layout.role
    suspects = {*_read_by_tests(context, fixed), *_named_by_tests(context, fixed)}
    suspects = {
        p for p in suspects if role(p) != "test" and tree[p].mode in (REGULAR, EXECUTABLE) and not is_tooling(p)
    }
    sources = [tree[path].data for path in tree.keys() - suspects if role(path) == "source"] if suspects else []

    def is_named_by_source(path: str) -> bool:
        top, name = path.partition("/")[0], posixpath.basename(path)
        signs = [
            rf"(?<![\w.-]){re.escape(name)}(?![\w-])",
            *[rf"""["']{re.escape(top)}["'/]"""] * _is_apart(context, path),
        ]
        pattern = re.compile("|".join(signs).encode(errors="replace"))
        return any(pattern.search(data) for data in sources)

    return tuple(sorted(path for path in suspects if not is_named_by_source(path)))


def _read_by_tests(context: TaskContext, fixed: Results) -> Iterator[str]:
    for path, readers in (fixed.readers or {}).items():
        by_tests = all(
            not each or context.layout.role(each) == "test" or each in fixed.plugin_files for each in readers
        )
        # Code counts only where it is plainly a sample, since a test may also lint or run the source.
        if (
            path in context.fixed
            and by_tests
            and not (is_code(path) and (_is_in_a_package(context, path) or "" in readers))
        ):
            yield path


def _named_by_tests(context: TaskContext, fixed: Results) -> Iterator[str]:
    """Yield the files that a test names, such as an input for the source, and new ones in a folder that it names."""
    tree, changed = context.fixed, {path for path, file in context.fixed.items() if context.before.get(path) != file}
    tests = [
        tree[path].text
        for path in {*changed, *context.task.test_files} & tree.keys()
        if context.layout.role(path) == "test"
    ]
    words = {word for text in tests for _, quoted in _IN_QUOTES.findall(text) for word in _WORD.findall(quoted)}
    for path in tree:
        is_named = posixpath.basename(path) in words or (path in changed and path.partition("/")[0] in words)
        if is_named and not (is_code(path) or is_prose(path)) and (fixed.readers is None or _is_apart(context, path)):
            is_imported = any(
                re.search(rf"(require|import|from)\b.*{re.escape(posixpath.basename(path))}", t) for t in tests
            )
            if _is_apart(context, path) or (posixpath.basename(path) in words and not is_imported):
                yield path


def _is_apart(context: TaskContext, path: str) -> bool:
    """Return whether a file lies in a top-level folder that holds none of the source code."""
    return "/" in path and path.partition("/")[0] not in context.code_folders


def _is_in_a_package(context: TaskContext, path: str) -> bool:
    folders = list(folders_of(path))
    return (
        not folders or folders[0] in ("src", "lib") or any(f"{each}/__init__.py" in context.paths for each in folders)
    )
