"""What a scripted server must say to each preset, to have it do the same thing."""

from collections.abc import Callable
from dataclasses import dataclass

from support.servers import Call

MEND = "sed -i 's/return price/& * quantity/' shop/cart.py"


@dataclass
class Dialect:
    server: str
    """The name of its server's fixture."""
    model: str
    instructions: str
    skills: str
    shell: Callable[[str], Call]
    load: Callable[[str], Call]
    delegate: Call | None = None


def _claude(name):
    return Call("Skill", {"skill": name})


DIALECTS = {
    "claude": Dialect(
        "anthropic", "claude-sonnet-4-5", "CLAUDE.md", ".claude", lambda c: Call("Bash", {"command": c}), _claude
    ),
    "claude-shell": Dialect(
        "anthropic", "claude-sonnet-4-5", "CLAUDE.md", ".claude", lambda c: Call("Bash", {"command": c}), _claude
    ),
    "codex": Dialect(
        "openai",
        "gpt-4.1",
        "AGENTS.md",
        ".agents",
        lambda c: Call("exec_command", {"cmd": c}),
        lambda name: Call("exec_command", {"cmd": f"cat .agents/skills/{name}/SKILL.md"}),
    ),
    "gemini": Dialect(
        "google",
        "gemini-2.5-pro",
        "GEMINI.md",
        ".gemini",
        lambda c: Call("run_shell_command", {"command": c}),
        lambda name: Call("activate_skill", {"name": name}),
        Call("invoke_agent", {"agent_name": "generalist", "prompt": "Look around."}),
    ),
    "copilot": Dialect(
        "copilots",
        "gpt-4.1",
        "AGENTS.md",
        ".agents",
        lambda c: Call("bash", {"command": c, "description": "A command"}),
        lambda name: Call("skill", {"skill": name}),
        Call("task", {"agent_type": "general-purpose", "prompt": "Look around.", "description": "Look", "name": "a"}),
    ),
    "opencode": Dialect(
        "opencodes",
        "scripted/gpt-4.1",
        "AGENTS.md",
        ".agents",
        lambda c: Call("bash", {"command": c, "description": "A command"}),
        lambda name: Call("skill", {"name": name}),
        Call("task", {"subagent_type": "general", "prompt": "Look around.", "description": "Look"}),
    ),
}


def skill(name, body="Body.", front=""):
    return f"---\nname: {name}\ndescription: About-{name}\n{front}---\n{body}\n"


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
