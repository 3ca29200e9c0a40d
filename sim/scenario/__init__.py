"""The schema of scenario files, and their loader."""
