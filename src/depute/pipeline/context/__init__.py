"""What a role is told so that it need not find it out: the repository's layout, and what earlier works recorded."""
