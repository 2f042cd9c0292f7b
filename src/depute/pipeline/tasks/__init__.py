"""One task's way from its first attempt to the work's branch. Start at `loop`."""
