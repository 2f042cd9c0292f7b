"""Where work happens: git, worktrees, and the commands that run in them."""
