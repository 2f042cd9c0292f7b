"""`depute eval`: replays commits from a repository's history, with one agent alone and with the whole team."""
