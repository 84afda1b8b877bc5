"""A user's own routine and its ports."""
