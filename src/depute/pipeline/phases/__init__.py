"""The phases of a work, one in each module. A phase returns an outcome, and never calls another phase."""
