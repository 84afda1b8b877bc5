import json
import subprocess
import sys

import numpy as np
from click.testing import CliRunner

import hybrid
from dense_cases import device_option, random_array
from hybrid import fortran, gpu
from hybrid.cli import main


def run(device, *arguments):
    return CliRunner().invoke(main, ["sum", *device_option(device), *arguments])


def test_it_runs_as_a_module_and_prints_what_the_original_does(device):
    done = subprocess.run(
        [sys.executable, "-m", "hybrid.sum", *device_option(device)], capture_output=True, text=True
    )

    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.count("[11. 12. 13. 14. 15. 16. 17. 18. 19. 20.]") >= 2
    assert ("multiProcessorCount" in done.stdout) == (device.kind == "gpu")
    assert done.stdout.endswith("Verdict: match\n")


def test_json_on_standard_output_stands_alone(device):
    (report,) = json.loads(run(device, "--json", "-").stdout)["reports"]

    assert (report["checksum"], report["tolerance"]) == (1100, "equal bits")


def test_a_size_and_a_type(device):
    result = run(device, "--size", "3,200", "--dtype", "complex128", "--json", "-")

    (report,) = json.loads(result.stdout)["reports"]
    assert report["problem"] == {"rows": 3, "columns": 200, "dtype": "complex128"}
    assert (result.exit_code, report["checksum"]) == (0, 200 * 6 + 3 * 20100)


def test_a_size_that_cannot_fit_is_refused_with_both_figures(device):
    result = run(device, "--size", "1000000")

    assert result.exit_code == 2
    assert "needs 12.0 TB" in result.stderr
    assert "is free" in result.stderr


def test_compare_demands_the_golds_bits(device):
    inputs = random_array((40, 50)), random_array((50, 40)).T

    def nearly(a, b):
        return (a + b) * np.float32(1 + 2**-23)

    assert hybrid.compare(fortran.sum, gpu.sum, inputs, device=device).verdict == "match"
    assert hybrid.compare(fortran.sum, nearly, inputs, device=device).verdict == "mismatch"
