import re
import subprocess
import sys
from pathlib import Path

EXAMPLE = Path(__file__).parents[2] / "examples" / "conjugate_gradients.py"


def test_conjugate_gradients_converges_alike_with_the_gold_and_the_port(device):
    command = [sys.executable, EXAMPLE, "--side", "10", "--device", device.kind]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    gold, port = re.findall(r"(\d+) iterations, relative residual (\S+),", output)
    assert 10 < int(gold[0]) == int(port[0])
    assert max(float(gold[1]), float(port[1])) <= 1e-8
