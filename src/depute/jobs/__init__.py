"""Runs outside the pipeline: `depute run`, `depute map` and `depute flow`. Start at `start`."""
