"""What the tests share: a throwaway project, and scripts for well-behaved roles."""
