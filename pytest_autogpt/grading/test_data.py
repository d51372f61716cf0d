"""Finding the test data that lies outside the test folders, such as expected output.

A file is test data if the tests read it, or name it, and the source does neither. Only Python runs can be observed. The
agent is given the real fix's test data, so in doubt a file stays source.
"""

import posixpath
import re
from collections.abc import Iterator

from pytest_autogpt.core.trees import REGULAR
from pytest_autogpt.runners.results import Results
from pytest_autogpt.tasks.context import TaskContext
from pytest_autogpt.tasks.layout import is_code, is_prose, is_tooling

_WORD = re.compile(r"[\w.-]+")
_IN_QUOTES = re.compile(r"""(["'`])([^"'`\s]+)\1""")
_DATA = re.compile(r"\.(txt|out|log|jsonl?|[ct]sv|xml|ya?ml|dat|bin|png|jpe?g|pdf|svg|diff)$")
_SAYS_SO = re.compile(r"(^|[/._-])(expected|golden|approved|baselines?|snapshots?|fixtures?)([/._-]|$)", re.IGNORECASE)
_PRODUCT = re.compile(r"(^|/)(templates?|static|migrations|locales?)/")


def find_test_data(context: TaskContext, fixed: Results) -> tuple[str, ...]:
    """`fixed` is an observed run of the task's tests with the real fix."""
    tree, role, readers = context.fixed, context.layout.role, fixed.readers or {}

    def is_for_tests_alone(path: str) -> bool:
        return all(not each or role(each) == "test" or each in fixed.plugin_files for each in readers.get(path, ()))

    def is_handed_to_source(path: str) -> bool:
        return "import" not in readers[path] and bool(_SAYS_SO.search(path) or _DATA.search(path))

    read = {path for path in readers.keys() & tree.keys() if is_for_tests_alone(path) and readers[path] != {""}}
    read |= {path for path in readers.keys() & tree.keys() if readers[path] == {""} and _SAYS_SO.search(path)}
    named = {path for path in _named_by_tests(context) if path not in readers or is_handed_to_source(path)}
    suspects = {path for path in read | named if _could_be_data(context, path)}
    sources = [tree[path] for path in tree.keys() - suspects if role(path) == "source"] if suspects else []

    def is_named_by_source(path: str) -> bool:
        signs = [rf"(?<![\w.-]){re.escape(posixpath.basename(path))}(?![\w-])"]
        signs += [rf"""["'`/]{re.escape(path.partition("/")[0])}["'`/]"""] * _is_apart(context, path)
        pattern = re.compile("|".join(signs).encode(errors="replace"))
        return any(pattern.search(file.data) for file in sources)

    return tuple(sorted(path for path in suspects if not is_named_by_source(path)))


def is_named_as_data(path: str) -> bool:
    return bool(_SAYS_SO.search(path))


def _could_be_data(context: TaskContext, path: str) -> bool:
    """Beside the source, or as code, only a path that says so is test data: a test may also lint or run the product."""
    file = context.fixed[path]
    if context.layout.role(path) == "test" or file.mode != REGULAR or file.data.startswith(b"#!") or is_tooling(path):
        return False
    is_plain = (_is_apart(context, path) or "/" not in path) and not (is_code(path) or _PRODUCT.search(path))
    return bool(_SAYS_SO.search(path)) or (is_plain and (is_prose(path) or bool(_DATA.search(path))))


def _named_by_tests(context: TaskContext) -> Iterator[str]:
    """Yield the files that a test names, such as an input for the source, and new ones in a folder that it names."""
    tree, changed = context.fixed, {path for path, file in context.fixed.items() if context.before.get(path) != file}
    tests = (path for path in {*changed, *context.task.test_files} & tree.keys() if context.layout.role(path) == "test")
    words = {word for path in tests for _, text in _IN_QUOTES.findall(tree[path].text) for word in _WORD.findall(text)}
    for path in tree:
        is_in_named_folder = path in changed and _is_apart(context, path) and path.partition("/")[0] in words
        if (posixpath.basename(path) in words or is_in_named_folder) and not (is_code(path) or is_prose(path)):
            yield path


def _is_apart(context: TaskContext, path: str) -> bool:
    """Return whether a file lies in a top-level folder that holds none of the source code."""
    return "/" in path and path.partition("/")[0] not in {"src", "lib", *context.code_folders}
