"""The dense product: its gold, its ports and its command."""
