"""A work that comes from an issue on a forge, and goes back there as a pull request."""
