"""Commands that look after a project, and start no run."""
