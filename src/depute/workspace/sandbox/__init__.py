"""The sandbox around commands: what it shows, what it hides, and how it is started."""
