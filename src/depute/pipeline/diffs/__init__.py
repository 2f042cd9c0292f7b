"""Reading a diff: which kind of file each path is, and how much of it fits into a brief."""
