"""Changing a work's requirement or one of its decisions, and rebuilding only what rests on that."""
