"""Agent and skill definitions, read from Markdown files, and the reference files that roles are given."""
