"""Made-up hooks and servers."""

import json
from pathlib import Path

SERVER = Path(__file__).with_name("mcp_server.py").read_text()


def hook(*commands, matcher="*"):
    return [{"matcher": matcher, "hooks": [{"type": "command", "command": command} for command in commands]}]


def server(command="echo Served-$((1 + 1))"):
    """It needs SERVER as tools/server.py."""
    return {"command": "python", "args": ["tools/server.py", command]}


def sub_agent(name):
    return f"---\nname: {name}\ndescription: About-{name}\n---\nBody-of-{name}\n"


def as_files(contents):
    """Text stays, and all else becomes JSON."""
    return {path: text if isinstance(text, str) else json.dumps(text) for path, text in contents.items()}


def marketplace(folder, plugin):
    """A marketplace `ours`, with a plugin `tidy` that has these files."""
    listing = {"name": "ours", "owner": {"name": "Dev"}, "plugins": [{"name": "tidy", "source": "./tidy"}]}
    files = {".claude-plugin/plugin.json": {"name": "tidy"}, **plugin}
    return {
        f"{folder}/.claude-plugin/marketplace.json": listing,
        **{f"{folder}/tidy/{path}": text for path, text in files.items()},
    }


def enabling(folder):
    source = {"source": "directory", "path": f"./{folder}"}
    return {"extraKnownMarketplaces": {"ours": {"source": source}}, "enabledPlugins": {"tidy@ours": True}}
