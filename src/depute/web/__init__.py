"""The dashboard: a local page over the journal."""
