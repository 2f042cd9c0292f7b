"""Starting commands and long-running programs, with a chosen environment and bounded output."""
