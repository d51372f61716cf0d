"""Add-ons: the hooks, MCP servers, sub-agents, commands, plugins and permission rules among the agent files."""
