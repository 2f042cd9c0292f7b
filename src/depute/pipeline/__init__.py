"""The pipeline, which turns a requirement into verified commits.

`router` follows the phases of a work, and `tasks/loop` builds one task.
"""
