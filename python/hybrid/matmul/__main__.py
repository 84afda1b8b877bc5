from hybrid.matmul.command import command

command(prog_name="python -m hybrid.matmul")
