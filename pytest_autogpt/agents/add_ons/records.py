"""An add-on as the agent files declare it, in one form for all agents."""

from dataclasses import dataclass, field

from pytest_autogpt.core.work import AddOnKind

TOP = "/@top"
"""What stands for the snapshot's folder in a hook's command and in a server's values."""


@dataclass(frozen=True, kw_only=True)
class Hook:
    event: str
    command: str
    """Shell text that runs in the project's top folder. It is empty for a hook that is a prompt or a request."""


@dataclass(frozen=True, kw_only=True)
class Server:
    """An MCP server. Its values may name variables, as ``${NAME}`` or ``${NAME:-default}``."""

    name: str
    argv: tuple[str, ...] = ()
    cwd: str = "."
    env: dict[str, str] = field(default_factory=dict)
    url: str = ""
    headers: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class AddOn:
    name: str
    """Its name as a part, such as ``.mcp.json#search``."""
    kind: AddOnKind
    path: str
    """The file that declares it."""
    text: str
    alias: str = ""
    """The agent's own name for a sub-agent, a command or a plugin."""
    descriptions: str = ""
    """What the model is told of it in every request, less a server's tools."""
    hooks: tuple[Hook, ...] = ()
    servers: tuple[Server, ...] = ()
    folder: str | None = None
    """A plugin's, if the files have it. The top folder is ""."""
    manifest: str = ""
    """A plugin's description of itself, as JSON, if it has no file of that."""
    not_applied: str = ""
    """Why the agent runs without it."""

    @property
    def plugin_id(self) -> str:
        """The id under which settings enable it, if it is such a plugin."""
        return self.name.partition("#enabledPlugins.")[2]
