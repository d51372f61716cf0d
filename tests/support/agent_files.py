"""Agent files with one mark in each part. `mark0` is in a file that Claude Code does not load."""

import re
from pathlib import Path

MARKED = {
    "CLAUDE.md": "# Rules\n\nmark1\n\n## Style\n\nmark2, and @docs/style.md too.\n\n## Tools\n\nmark3\n\n@tools.json\n",
    "AGENTS.md": "mark0",
    "docs/style.md": "mark4\n\n@deep/names.md\n",
    "docs/deep/names.md": "mark5",
    "tools.json": '"mark6"',
    ".claude/rules/short.md": Path("../../docs/rule.md"),
    "docs/rule.md": "mark7 @more.md",
    "docs/more.md": "mark8",
    ".agents/skills/sums/SKILL.md": "---\nname: sums\ndescription: mark9\n---\nAdd.\n",
    ".claude/skills": Path("../.agents/skills"),
}


def marks_in(text):
    return set(re.findall(r"mark\d", text))
