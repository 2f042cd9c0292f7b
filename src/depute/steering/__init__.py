"""A person's actions on a run, shared by the terminal, the dashboard and the MCP server."""
