"""Runs, threads, gates and budgets: what every procedure is built on. Start at `steps`, then `run` and `driver`."""
