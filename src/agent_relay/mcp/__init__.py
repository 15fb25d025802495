"""The MCP server: the archive for agents, and hooks that start no process."""
