"""Threads. A thread is one agent at work in its own context. Start at `thread`."""
