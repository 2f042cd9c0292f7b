"""The stages of one task, from its first attempt to the work's branch. Start reading at `loop`."""
