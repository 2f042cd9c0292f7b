"""What a run tells the outside: its status, notifications and traces."""
