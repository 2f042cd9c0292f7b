"""The review of a whole work: who sits on the panel, and what becomes of its findings."""
