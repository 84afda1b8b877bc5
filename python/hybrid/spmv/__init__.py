"""The sparse product."""
