"""Finding a project's checks, its setup command and the ignored files that a worktree needs."""

from depute.detection.survey import Survey, complete, survey

__all__ = ["Survey", "complete", "survey"]
