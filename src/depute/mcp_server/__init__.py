"""depute as an MCP server, for the agent program that a person is talking to."""
