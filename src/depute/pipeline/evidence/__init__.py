"""Evidence in commits: writing it, reading it back and running it again, with no journal."""
