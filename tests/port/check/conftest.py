import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

HYBRID = [sys.executable, "-m", "hybrid"]


@dataclass
class Run:
    status: int
    out: str
    err: str

    @property
    def results(self):
        return json.loads(self.out)["reports"][0]["results"]

    @property
    def verdicts(self):
        return [result["verdict"] for result in self.results]


@pytest.fixture(scope="session")
def check(request):
    """Runs the command in a process of its own, since it forks and this one may have used CUDA."""
    device = request.config.getoption("--hybrid-device") or "auto"

    def run(*words, cwd=Path(__file__).parent / "sources"):
        words = [part for word in words for part in (word.split() if isinstance(word, str) else [word])]
        done = subprocess.run(
            [*HYBRID, "check", "--device", device, *words],
            cwd=cwd,
            capture_output=True,
            text=True,
            timeout=200,
        )
        assert "Traceback" not in done.stderr
        return Run(done.returncode, done.stdout, done.stderr)

    return run
