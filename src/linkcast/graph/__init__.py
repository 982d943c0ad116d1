"""The history index and what is computed from it, always strictly before a time."""
