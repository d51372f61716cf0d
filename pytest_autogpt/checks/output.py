"""Reading findings from what any command prints."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from pytest_autogpt.checks.edits import lines_of
from pytest_autogpt.checks.findings import Finding, Rewrite, findings_of
from pytest_autogpt.core.trees import Tree

_PLACE = re.compile(r"(?:\./)?(.+?)(?:[:(](\d+)(?:[:,]\d+)*\)?:?|:|$)")
_UNDER_A_HEADING = re.compile(r"\s+(\d+):\d+\s+(.*)")
_GAP = re.compile(r"""[\s'"`=]+""")
_END_OF_WORD = re.compile(r"""[\s'"`,]""")
_FILE_HEADER = re.compile(r"^--- .*\n(?=\+\+\+ )", re.MULTILINE)
_DIFF_HUNK = re.compile(r"^@@ -(\d+).*\n((?:[-+ \\].*\n?|\n)*)", re.MULTILINE)
_ALL_IS_WELL = re.compile(
    r"(ok|okay|pass(ed)?|clean|fine|good|valid|success|done|unchanged|skip(ped|ping)|check(ed|ing)|linting|processing"
    r"|no (issues|problems|errors)( found)?| )+|\W*[\u2713\u2714\u2705]\W*",
    re.IGNORECASE,
)
_REMARK = re.compile(r"\W*(note|info|information|help)\b")


class Places:
    """The files that a command may name. `folders` are those that it works in, besides the top one."""

    def __init__(self, tree: Tree, folders: Sequence[str] = ()) -> None:
        self.tree = tree
        self._folders = folders

    def find(self, name: str) -> str | None:
        for folder in (*self._folders, ""):
            path = posixpath.normpath(posixpath.join(folder, name))
            if path in self.tree:
                return path
        # A workspace's runner goes into each package by itself.
        ending = [path for path in self._by_name.get(posixpath.basename(name), ()) if path.endswith(f"/{name}")]
        if not ending or "." not in name:
            return None
        if len(ending) == 1:
            return ending[0]
        return name

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        paths = defaultdict(list)
        for path in self.tree:
            paths[posixpath.basename(path)].append(path)
        return paths


def read_findings(output: str, places: Places, files: Sequence[str]) -> list[Finding]:
    """Return what a diff changes and the lines that name a file, or else the lines of `files` that it quotes."""
    findings = list(read_diff(output, places))
    in_the_diff = {finding.path for finding in findings}
    if findings:
        output = _DIFF_HUNK.sub("", output)
    for finding in _read_lines(output, places):
        if finding.line:
            findings.append(finding)
        elif finding.path not in in_the_diff and not _says_all_is_well(finding):
            findings.append(_with_its_line(finding, places.tree))
    # A name on a line of its own may be a heading.
    with_lines = {finding.path for finding in findings if finding.line}
    findings = [finding for finding in findings if finding.line or finding.message or finding.path not in with_lines]
    if any(re.match(r"\W*error\b", finding.message) for finding in findings):
        findings = [finding for finding in findings if not _REMARK.match(finding.message)]
    return findings or list(_quoted_lines(output, places.tree, files))


def _says_all_is_well(finding: Finding) -> bool:
    return bool(_ALL_IS_WELL.fullmatch(re.sub(r"[-.:\[\]()]", "", finding.message[:80]).strip()))


def _with_its_line(finding: Finding, tree: Tree) -> Finding:
    """grep prints a line's text, and its number only when asked."""
    if finding.message:
        for number, text in enumerate(lines_of(tree, finding.path), 1):
            if text.strip() == finding.message:
                return replace(finding, line=number)
    return finding


def _read_lines(output: str, places: Places) -> Iterator[Finding]:
    """Yield a finding for each line that names one of the project's files, which banners and totals do not."""
    heading = ""
    lines = output.splitlines()
    for previous, line, following in zip(["", *lines], lines, [*lines[1:], ""], strict=False):
        if heading and (entry := _UNDER_A_HEADING.fullmatch(line)):
            yield Finding(heading, int(entry[1]), entry[2])
        elif _UNDER_A_HEADING.fullmatch(following) and (path := places.find(line)):
            heading = path
        elif finding := _naming_a_file(line.strip(), previous.strip(), places):
            yield finding


def _naming_a_file(line: str, previous: str, places: Places) -> Finding | None:
    word_starts = [0, *(gap.end() for gap in _GAP.finditer(line[:300]))]
    for start in word_starts:
        rest = line[start:]
        word = _END_OF_WORD.split(rest, maxsplit=1)[0].rstrip(".")
        for text in (rest, word):
            place = _PLACE.match(text)
            path = place and places.find(place[1])
            if not place or not path:
                continue
            lead = line[:start]
            # rustc and its imitators put the message on the line above.
            if lead.strip() == "-->":
                lead = previous
            message = lead + rest[place.end() :]
            return Finding(path, int(place[2] or 0), message.strip())
    return None


def read_diff(output: str, places: Places) -> Iterator[Finding]:
    """Yield a finding for each line that a formatter's diff changes, and for each insertion."""
    rewrites = []
    for section in _FILE_HEADER.split(output)[1:]:
        header = section.partition("\n")[0].partition("\t")[0]
        name = header.removeprefix("+++ ").removeprefix("./")
        path = places.find(name) or places.find(name.removeprefix("b/"))
        if not path:
            continue
        for start, body in _DIFF_HUNK.findall(section):
            lines = body.splitlines()
            old = [line[1:] for line in lines if line[:1] in ("-", " ", "")]
            new = [line[1:] for line in lines if line[:1] in ("+", " ", "")]
            rewrites.append(Rewrite(path, max(1, int(start)), old, new))
    # They are compared again, because some formatters' diffs take in the unchanged lines between
    # two changes.
    yield from findings_of(rewrites)


def _quoted_lines(output: str, tree: Tree, files: Sequence[str]) -> Iterator[Finding]:
    """Yield the lines of the checked files that the output repeats. grep names no file when it is given only one."""
    places = {}
    for path in files:
        for number, text in enumerate(lines_of(tree, path), 1):
            places[text.strip()] = (path, number)
    for line in output.splitlines():
        text = re.sub(r"^\d+:", "", line).strip()
        if text and text in places:
            path, number = places[text]
            yield Finding(path, number, text)
