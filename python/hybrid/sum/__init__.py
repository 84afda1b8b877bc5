"""The sum of two arrays: its gold, its port and its command."""
