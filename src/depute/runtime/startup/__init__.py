"""What is settled before a run's first request: its pinned settings, its agents and their engines."""
