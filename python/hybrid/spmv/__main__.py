from hybrid.spmv.command import command

command(prog_name="python -m hybrid.spmv")
