"""Hand a requirement to a team of isolated AI agents and get back verified git commits."""
