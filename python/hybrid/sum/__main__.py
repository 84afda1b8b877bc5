from hybrid.sum.command import command

command(prog_name="python -m hybrid.sum")
