"""One module a phase. A phase returns an outcome, and never calls another."""
