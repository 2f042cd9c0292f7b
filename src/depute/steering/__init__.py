"""What a person can ask of a run, whichever way they come in: terminal, page or MCP."""
