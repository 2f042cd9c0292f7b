"""Keeping a work's pull request and issue in step with the work."""
