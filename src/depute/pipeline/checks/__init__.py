"""What depute finds out for itself: running checks, reading their reports, and spotting edits to them."""
