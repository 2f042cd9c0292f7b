"""Git, worktrees, the sandbox and the commands that run in them."""
