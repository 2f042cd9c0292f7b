"""Running a project's checks, reading their output and reports, and detecting edits to them. Start at `checker`."""
