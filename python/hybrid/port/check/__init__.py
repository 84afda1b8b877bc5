"""``hybrid check``: make the inputs, load the ports, and judge each in a child process."""
