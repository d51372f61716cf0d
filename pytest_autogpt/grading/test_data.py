"""Finding the test data that lies outside the test folders, such as expected output.

A file is test data if the tests read it, or name it, and the source does neither. Only Python runs can be observed. The
agent is given the real fix's test data, so in doubt a file stays source.
"""

import posixpath
import re
from collections.abc import Iterator

from pytest_autogpt.core.trees import REGULAR, File, is_code
from pytest_autogpt.runners.results import Results
from pytest_autogpt.tasks.context import TaskContext
from pytest_autogpt.tasks.layout import is_prose, is_tooling

_WORD = re.compile(r"[\w.-]+")
_IN_QUOTES = re.compile(r"""(["'`])([^"'`\s]+)\1""")
_DATA = re.compile(r"\.(txt|out|log|jsonl?|[ct]sv|xml|ya?ml|dat|bin|png|jpe?g|pdf|svg|diff)$")
_NAMED_AS_DATA = re.compile(
    r"(^|[/._-])(expected|golden|approved|baselines?|snapshots?|fixtures?)([/._-]|$)", re.IGNORECASE
)
_PRODUCT = re.compile(r"(^|/)(templates?|static|migrations|locales?)/")


def find_test_data(context: TaskContext, fixed: Results) -> tuple[str, ...]:
    """`fixed` is an observed run of the task's tests with the real fix."""
    readers = fixed.readers or {}
    used_by_tests = set(_read_by_tests_alone(context, fixed))
    for path in _named_by_tests(context):
        if path not in readers or _is_handed_to_source(path, readers[path]):
            used_by_tests.add(path)
    suspects = {path for path in used_by_tests if _could_be_data(context, path)}
    if not suspects:
        return ()

    sources = []
    for path, file in context.fixed.items():
        if path not in suspects and context.layout.role(path) == "source":
            sources.append(file)
    return tuple(path for path in sorted(suspects) if not _is_named_in(sources, context, path))


def is_named_as_data(path: str) -> bool:
    return bool(_NAMED_AS_DATA.search(path))


def _read_by_tests_alone(context: TaskContext, fixed: Results) -> Iterator[str]:
    """Yield the files that were opened, but never by the source. A reader of "" is none of the project's files."""

    def is_test_code(reader: str) -> bool:
        return context.layout.role(reader) == "test" or reader in fixed.plugin_files

    for path, readers in (fixed.readers or {}).items():
        if path not in context.fixed:
            continue
        if readers == {""}:
            if is_named_as_data(path):
                yield path
        elif all(is_test_code(reader) for reader in readers if reader):
            yield path


def _is_handed_to_source(path: str, readers: set[str]) -> bool:
    if "import" in readers:
        return False
    return is_named_as_data(path) or bool(_DATA.search(path))


def _is_named_in(sources: list[File], context: TaskContext, path: str) -> bool:
    """Return whether any of `sources` names the file, or the folder that keeps it apart from them."""
    signs = [rf"(?<![\w.-]){re.escape(posixpath.basename(path))}(?![\w-])"]
    if _is_apart(context, path):
        signs.append(rf"""["'`/]{re.escape(_top_folder(path))}["'`/]""")
    pattern = re.compile("|".join(signs).encode(errors="replace"))
    return any(pattern.search(file.data) for file in sources)


def _could_be_data(context: TaskContext, path: str) -> bool:
    """Beside the source, or as code, only a path that says so is test data: a test may also lint or run the product."""
    file = context.fixed[path]
    if context.layout.role(path) == "test" or is_tooling(path):
        return False
    if file.mode != REGULAR or file.data.startswith(b"#!"):
        return False
    if is_named_as_data(path):
        return True
    is_beside_source = "/" in path and not _is_apart(context, path)
    if is_beside_source or is_code(path) or _PRODUCT.search(path):
        return False
    return is_prose(path) or bool(_DATA.search(path))


def _named_by_tests(context: TaskContext) -> Iterator[str]:
    """Yield the files that a test names, such as an input for the source, and new ones in a folder that it names."""
    tree = context.fixed
    changed = {path for path, file in tree.items() if context.before.get(path) != file}
    words: set[str] = set()
    for path in changed.union(context.task.test_files):
        if path in tree and context.layout.role(path) == "test":
            words.update(_quoted_words(tree[path].text))
    for path in tree:
        is_in_named_folder = path in changed and _is_apart(context, path) and _top_folder(path) in words
        is_named = posixpath.basename(path) in words or is_in_named_folder
        if is_named and not is_code(path) and not is_prose(path):
            yield path


def _quoted_words(code: str) -> Iterator[str]:
    for _, text in _IN_QUOTES.findall(code):
        yield from _WORD.findall(text)


def _is_apart(context: TaskContext, path: str) -> bool:
    """Return whether a file lies in a top-level folder that holds none of the source code."""
    return "/" in path and _top_folder(path) not in {"src", "lib", *context.code_folders}


def _top_folder(path: str) -> str:
    return path.partition("/")[0]
