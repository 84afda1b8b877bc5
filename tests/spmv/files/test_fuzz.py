import re
import subprocess
import sys
from pathlib import Path


def test_damaged_files_give_a_matrix_or_a_clear_error():
    command = [sys.executable, Path(__file__).with_name("fuzz.py"), "3000"]

    run = subprocess.run(command, capture_output=True, text=True, check=False)

    assert run.returncode == 0, run.stdout + run.stderr
    read, refused = map(int, re.search(r"(\d+) read, (\d+) refused", run.stdout).groups())
    assert min(read, refused) > 100
