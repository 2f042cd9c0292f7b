"""What agents are told: their definitions and their references."""
