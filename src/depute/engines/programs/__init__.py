"""Engines that drive an agent program, such as Claude Code, which the user has installed and logged in to."""
