from pathlib import Path

import numpy as np
import pytest

from hybrid.device import Source, select_device
from hybrid.device.emulator import reverse_order
from hybrid.errors import CompileError, LaunchError, UnavailableError

PROBES = Source(
    Path(__file__).with_name("probes.cu"),
    (
        "number_threads",
        "reverse_block<true>",
        "reverse_block<false>",
        "shuffle",
        "count_odd_threads",
        "scale",
        "read_unwritten_shared",
        "shift_in_place",
        "wait_apart",
    ),
)


@pytest.fixture
def emulated():
    return select_device("emulator").load(PROBES)


def test_every_thread_of_a_three_dimensional_launch_runs(device):
    out = device.xp.zeros(2 * 3 * 4 * 5 * 3 * 7, "int32")
    device.load(PROBES)["number_threads"]((2, 3, 4), (5, 3, 7), out)
    assert out.tolist() == list(range(out.size))


def test_a_barrier_orders_shared_memory(device):
    values = np.arange(3 * 100, dtype="float32")
    out = device.xp.zeros(300, "float32")
    device.load(PROBES)["reverse_block<true>"](3, 100, device.asarray(values, "values"), out, shared=400)
    assert out.tolist() == values.reshape(3, 100)[:, ::-1].ravel().tolist()


def test_shuffles_and_ballots(device):
    out = device.xp.zeros((6, 32), "int32")
    device.load(PROBES)["shuffle"](1, 32, out)
    assert out.tolist() == [
        [lane // 8 * 8 + 3 for lane in range(32)],
        [lane - 2 if lane % 16 >= 2 else lane for lane in range(32)],
        [lane + 5 if lane < 27 else lane for lane in range(32)],
        [lane ^ 6 for lane in range(32)],
        [0x11111111] * 32,
        [1] * 16 + [30] * 16,
    ]


def test_block_votes_and_atomics(device):
    total = device.xp.zeros(1, "int32")
    device.load(PROBES)["count_odd_threads"](7, 101, total)
    assert total.tolist() == [7 * 50]


def test_a_struct_is_passed_by_value_and_subnormals_survive(device):
    values = device.asarray(np.array([2.0**-140, 3, 5], "float32"), "values")
    device.load(PROBES)["scale"](1, 32, device.struct(values, 2), np.float32(0.5))
    assert values.tolist() == [2.0**-141, 1.5, 5]


def test_a_block_that_is_too_large_is_refused(device):
    with pytest.raises(LaunchError, match="number_threads could not be launched"):
        device.load(PROBES)["number_threads"](1, (33, 32), device.xp.zeros(2000, "int32"))


def test_an_empty_grid_does_nothing(device):
    out = device.xp.ones(1, "int32")
    device.load(PROBES)["number_threads"](0, 1, out)
    assert out.tolist() == [1]


def test_a_compile_error_names_the_file_and_line(device, tmp_path):
    path = tmp_path / "bro ken é.cu"
    path.write_text("\n\n__global__ void broken() { undeclared = 1; }\n")
    with pytest.raises(CompileError, match=r"bro ken é\.cu[:(]3"):
        device.load(Source(path, ("broken",)))


def test_the_cache_key_covers_nested_includes(tmp_path):
    (tmp_path / "main.cu").write_text('#include "outer.cuh"')
    (tmp_path / "outer.cuh").write_text('#include "inner.cuh"')
    source, keys = Source(tmp_path / "main.cu", ("kernel",)), []
    for text in ("1", "2"):
        (tmp_path / "inner.cuh").write_text(text)
        keys.append(source.cache_key())
    assert keys[0] != keys[1]


def test_the_emulator_exposes_a_missing_barrier(emulated):
    out = np.zeros(64, "float32")
    emulated["reverse_block<false>"](1, 64, np.ones(64, "float32"), out, shared=256)
    assert np.isnan(out[:32]).all()


def test_the_emulator_poisons_shared_memory_for_each_block(emulated):
    out = np.zeros(3, "float32")
    emulated["read_unwritten_shared"](3, 1, out)
    assert np.isnan(out).all()


def test_the_emulator_sees_a_write_past_shared_memory(emulated):
    with pytest.raises(LaunchError, match="wrote past its dynamic shared memory"):
        emulated["reverse_block<true>"](1, 64, np.ones(64, "float32"), np.ones(64, "float32"), shared=252)


def test_reverse_order_exposes_a_race(emulated):
    forward, backward = np.arange(5, dtype="int32"), np.arange(5, dtype="int32")
    emulated["shift_in_place"](1, 4, forward)
    with reverse_order():
        emulated["shift_in_place"](1, 4, backward)
    assert (forward.tolist(), backward.tolist()) == ([0, 0, 0, 0, 0], [0, 0, 1, 2, 3])


def test_the_emulator_reports_a_deadlock(emulated):
    with pytest.raises(LaunchError, match="would hang"):
        emulated["wait_apart"](1, 32)


def test_the_emulator_checks_the_size_of_each_argument(emulated):
    with pytest.raises(LaunchError, match=r"\[16, 4\] bytes, but was given \[16, 8\]"):
        emulated["scale"](1, 1, select_device("emulator").struct(None, 0), 0.5)


def test_code_for_one_architecture_is_not_emulated():
    with pytest.raises(UnavailableError, match="cannot be emulated"):
        select_device("emulator").load(Source(PROBES.path, ("scale",), architecture="sm_90a"))
