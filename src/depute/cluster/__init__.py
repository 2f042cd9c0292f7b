"""Runs on many hosts. Temporal queues them and fails over, and the journal stays the truth."""
