"""A work's stored events and results, and the progress that is folded from them. Nothing here runs a command."""
