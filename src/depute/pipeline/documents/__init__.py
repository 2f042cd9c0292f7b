"""The Markdown documents that a person reads and edits, such as Requirement.md and PLAN.md."""
