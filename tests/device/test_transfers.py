import numpy as np
import pytest
from hybrid._native.copy import copy_bytes

from hybrid import NoGpuError
from hybrid.device import clock, discovery, round_trip, select_device
from hybrid.device.nvrtc import compile_binary


@pytest.mark.parametrize("size", [0, 1, 32768, 100_001])
def test_the_threaded_copy_stops_at_its_count(size):
    source, destination = (
        np.random.default_rng(0).integers(1, 99, size + 1, "int8"),
        np.zeros(size + 1, "int8"),
    )
    copy_bytes(size, source, destination)
    assert destination.tolist() == [*source[:-1], 0]


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("shape", [(0, 3), (5, 3), (300, 301), (2500, 1501)])
def test_arrays_survive_the_round_trip(shape, order, device):
    array = np.asarray(np.random.default_rng(0).random(shape), order=order)
    on_device = device.xp.empty(shape, order=order)
    device.copy_in(on_device, source := array.copy(order))
    source[:] = 0
    assert np.array_equal(device.copy_out(on_device), array)
    assert np.array_equal(
        device.copy_out(on_device[::2], np.empty((2 * len(array[::2]), shape[1]))[::2]), array[::2]
    )
    assert np.array_equal(device.copy_out(on_device, np.empty(shape[::-1], order=order).T), array)


@pytest.mark.parametrize(
    ("driver", "message"),
    [
        (None, "No GPU driver was found"),
        ((11, 8), "Install one for CUDA 12 or later"),
        pytest.param(
            (12, 4), r'pip uninstall cupy-cuda13x && pip install "cupy-cuda12x', marks=pytest.mark.nvrtc
        ),
    ],
)
def test_a_missing_gpu_comes_with_its_cause_and_its_fix(driver, message, monkeypatch):
    monkeypatch.setattr(discovery, "driver_cuda_version", lambda: driver)
    monkeypatch.setattr(discovery, "_discover", discovery._discover.__wrapped__)
    if driver == (12, 4):
        monkeypatch.setattr("cupy.cuda.driver.get_build_version", lambda: 13000)
    with pytest.raises(NoGpuError, match=message):
        select_device("gpu")
    assert select_device("auto").kind == "emulator"


@pytest.mark.nvrtc
@pytest.mark.parametrize("architecture", ["sm_80", "sm_90"])
@pytest.mark.parametrize("source", [clock.SOURCE, round_trip.SOURCE], ids=["clock", "fetch"])
def test_the_kernels_compile_with_nvrtc(source, architecture):
    assert source.kernels[0].encode() in compile_binary(source, architecture)[0].read_bytes()
