"""A history whose tests are shell scripts, so that the many trials of evolution are quick."""

from support import shop
from support.repo import SHELL_TESTS

TASKS = 16
HINT = "Flags must be switched on."
HARM = "Never touch a flag."

# It solves a task only if its instructions hold the hint, and then not if they hold the harmful rule too.
AGENT = f"""\
told = ''.join(path.read_text() for name in ('AGENTS.md', '.agents/skills/*/SKILL.md') for path in Path().glob(name)).strip()
task = int(prompt.split('lesson')[1][:2])
note('seen', repr((task, told)))
{{before}}
if ({HINT!r} in told or {{unaided}}) and {HARM!r} not in told:
    {shop.SWITCH_ON}
"""


def build(repo, tasks=TASKS):
    repo.steady().commit("Start", {f"shop/flag{n}.py": "ON = False\n" for n in range(tasks + 10)})
    add_tasks(repo, range(tasks))
    configure(repo)
    return repo


def add_tasks(repo, numbers):
    for n in numbers:
        repo.switch_on(n, f"Teach lesson{n:02}", shell=True)


def configure(repo, bench=None, tables=None, **evolve):
    evolve = {"train": 2, "candidates": 2, "screen": 2, "repeats": 1, **evolve}
    repo.configure(tables={"evolve": evolve, **(tables or {})}, **SHELL_TESTS, **(bench or {}))


def agent(repo, unaided="False", before="", after=""):
    return repo.agent(AGENT.format(unaided=unaided, before=before) + after)


def skill(name, body=HINT, kind="skill", description="Use on any change.", extra=""):
    return f"---\nname: {name}\ndescription: {description}\n{extra}metadata:\n  kind: {kind}\n---\n\n{body}\n"


def learner(repo, after="", **texts):
    """It notes all that it is given, and proposes `texts` by name."""
    code = "for path in sorted(Path().rglob('*')):\n"
    code += "    if path.is_file() and '.git' not in path.parts: note('evidence', f'{path}\\n{path.read_text()}')\n"
    code += "note('evidence', prompt + repr(os.environ)); note('lessons', 'one')\n"
    code += "".join(f"write('candidates/{name}/SKILL.md', {text!r})\n" for name, text in texts.items())
    return repo.agent(code + after, name="learner")


def add(repo, name, *args, **options):
    repo.write({f"drafts/{name}/SKILL.md": skill(name, *args, **options)})
    return repo.cli("skills", "add", f"drafts/{name}")


def listed(repo):
    return {row["name"]: row for row in repo.json("skills", "list")}


def states(repo):
    return {name: row["state"] for name, row in listed(repo).items()}


def trials(repo):
    return len(repo.noted("seen"))
