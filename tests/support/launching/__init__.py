"""Starting depute as a real process, and making it crash or meet a fault."""
