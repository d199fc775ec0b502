"""A task's record of rows and labels, and the pure rules that read it."""
