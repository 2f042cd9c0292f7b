"""The git worktrees in which agents and checks run, from making one to removing it."""
