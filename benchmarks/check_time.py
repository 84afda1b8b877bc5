"""How long `hybrid check` takes on each example: with an empty compile cache, and then again."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

EXAMPLES = Path(__file__).parents[1] / "examples"
COMMANDS = {
    "heat, small": "heat.f90 --port heat.cu --set nx=100 --set ny=70 --set alpha=0.2 --extent nx,ny",
    "heat": "heat.f90 --port heat.cu --set nx=512 --set ny=384 --set alpha=0.2 --extent nx,ny --block 16,16",
    "energy": "energy.f --port port.py --set n=100000 --range amass=1:2",
    "column": "condensation.f90 constants.f90 --port condensation.cu --inputs atmosphere.py "
    "--set ncol=500 --set nlev=40 --set critical_humidity=0.9 --extent ncol",
}
REPEATS = 5


def seconds(example: str, cache: str) -> float:
    command = [sys.executable, "-m", "hybrid", "check", *COMMANDS[example].split()]
    environment = os.environ | {"XDG_CACHE_HOME": cache}
    start = time.perf_counter()
    subprocess.run(
        command, cwd=EXAMPLES / example.partition(",")[0], env=environment, check=True, capture_output=True
    )
    return time.perf_counter() - start


def main() -> None:
    for example in COMMANDS:
        with tempfile.TemporaryDirectory() as cache:
            first = seconds(example, cache)
            again = min(seconds(example, cache) for _ in range(REPEATS))
        print(f"{example:12} first {first:5.1f} s, repeat {again:4.1f} s (best of {REPEATS})")


if __name__ == "__main__":
    main()
