"""The state of a work: its stored events and results, and the progress that is rebuilt by replaying them.

Start with `events` and `progress`. Nothing here runs a command.
"""
