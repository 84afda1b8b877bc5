"""A CUDA host function as a port: the emulator's runtime, and a GPU's."""

import functools
import re
from pathlib import Path

import numpy as np
import pytest

from hybrid import fortran
from hybrid.check.compare import as_gold
from hybrid.check.ports.host import HostPort
from hybrid.device import select_device
from hybrid.harness.comparison import Problem, run_comparison
from hybrid.harness.verdict.rules import Rules
from hybrid.languages.c.options import Options
from hybrid.languages.cuda.host_code import build_host_function
from hybrid.languages.cuda.reader import read_cuda

HERE = Path(__file__).parent
RIGHT = "plain streams managed lambda asks_for_shared halves_by_event halves_by_host halves_by_default"
X = np.random.default_rng(0).uniform(-1, 1, 200)


@functools.cache
def built(name, device):
    file = read_cuda(HERE / "hosts.cu", Options())
    return build_host_function(file, file.host_functions[name], name, [], device, needs_voucher=False)


def judge(way, device, name="spread_out", pointers="host"):
    routine = fortran.load(HERE / "hosts.f90").spread_out
    gold, signature = as_gold(routine, {"x": X, "way": way}), routine._signature
    port = HostPort(
        name, signature, lambda device, is_first: built(name, device), device, pointers, is_emulable=True
    )
    return run_comparison(Problem(gold, [port], Rules()), device).results[0]


@pytest.mark.parametrize("way", RIGHT.split())
def test_a_right_function_matches(way, device):
    result = judge(way, device)

    assert (result.verdict, result.ran_on) == ("match", device.kind), result.findings
    assert "Set by name: gain." in result.method
    assert result.seconds == result.seconds_with_transfers
    assert (result.seconds is None) == (device.kind == "emulator")


@pytest.mark.parametrize(
    ("way", "cause"),
    [
        ("no_upload", "depends on memory that nothing has set"),
        ("not_cleared", "total depends on memory that nothing has set"),
        ("no_download", "never written"),
        ("no_event", "A wait is missing"),
        ("no_wait", "A wait is missing"),
        ("large_block", "CUDA error .*over the kernel's __launch_bounds__"),
        ("much_shared", "CUDA error .*cudaFuncSetAttribute"),
        ("frees_twice", r"cudaErrorInvalidValue of cudaFree unchecked.* at hosts.cu:\d+"),
        ("overrun", r"writes outside the memory allocated at hosts.cu:\d+"),
        ("returns_error", "returns the CUDA error 999"),
    ],
)
def test_a_wrong_function_is_a_mismatch_with_its_cause(way, cause, device):
    result = judge(way, device)

    assert result.verdict == "mismatch"
    assert re.search(cause, " ".join(result.findings)), result.findings


@pytest.mark.parametrize(
    ("way", "cause"),
    [
        ("host_pointer", r"uses a host pointer on the device, to x, at hosts.cu:\d+"),
        ("symbol_as_argument", "uses a host pointer on the device, to the variable scratch"),
        ("halves_host_count", "uses a host pointer on the device"),
        ("halves_at_once", "Two streams race on .* one writes it"),
        ("one_staging_buffer", "Two streams race on"),
        ("reads_device", "host code uses device memory"),
        ("copies_device", "host code uses device memory"),
        ("long_copy", "passes the end of an allocation"),
    ],
)
def test_what_would_crash_beside_a_gpu_fails_on_the_emulator(way, cause):
    result = judge(way, select_device("emulator"))

    assert result.verdict == "mismatch"
    assert re.search(cause, " ".join(result.findings)), result.findings


def test_device_pointers_come_with_scalars_that_both_sides_can_use(device):
    result = judge("plain", device, "on_device", "device")

    assert (result.verdict, result.ran_on) == ("match", device.kind), result.findings
    assert "sizes%spare" in result.method
    assert device.kind == "emulator" or result.seconds < result.seconds_with_transfers


@pytest.mark.parametrize(
    ("way", "pointers", "cause"),
    [("plain", "host", "a host pointer on the device"), ("reads_device", "device", "uses device memory: x")],
)
def test_the_wrong_kind_of_pointer_is_named(way, pointers, cause):
    assert cause in judge(way, select_device("emulator"), "on_device", pointers).findings[0]
