"""Forges for the tests: a real Gitea, and a stand-in for GitHub."""
