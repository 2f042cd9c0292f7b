"""A work's branch and saved refs, and merging that branch into the user's own."""
