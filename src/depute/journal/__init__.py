"""The only truth about a run: its steps, events, gates, threads and lease."""
