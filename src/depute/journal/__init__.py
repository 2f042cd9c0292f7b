"""The journal: the database that holds all of a run's state, including its steps, events, gates and threads."""
