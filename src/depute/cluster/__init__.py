"""Runs on many hosts. Temporal queues the runs and handles failover, and all state stays in the journal."""
