"""Runs, threads, gates and budgets: what every procedure stands on."""
