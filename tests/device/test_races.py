from pathlib import Path

import numpy as np
import pytest

import hybrid
from hybrid import gpu
from hybrid.device import Source, select_device
from hybrid.device.emulator import reverse_order
from hybrid.errors import LaunchError

RACY = ("every_thread_adds", "every_block_adds", "adds_in_shared_memory")
SOUND = ("atomics", "all_write_one_value", "takes_turns", "takes_a_lock")
SOURCE = Source(Path(__file__).with_name("races.cu"), RACY + SOUND, watched=True)


def count_threads(name):
    total = np.zeros(1, "int32")
    with reverse_order():
        select_device("emulator").load(SOURCE)[name](3, 64, total, shared=4)
    return total[0]


@pytest.mark.parametrize("name", RACY)
def test_a_missing_atomic_is_seen(name):
    with pytest.raises(LaunchError, match="it has a race"):
        count_threads(name)


@pytest.mark.parametrize("name", SOUND)
def test_ordered_writes_are_no_race(name):
    assert count_threads(name) == 3 * 64


@pytest.mark.parametrize(
    ("update", "verdict"), [("atomicAdd(total, x[i])", "match"), ("*total += x[i]", "mismatch")]
)
def test_a_users_kernel_that_forgets_an_atomic_is_a_mismatch(update, verdict, device, tmp_path):
    path = tmp_path / "add.cu"
    path.write_text(f"__global__ void add(const int* x, int* total) {{ int i = threadIdx.x; {update}; }}")

    def add(x, total):
        total += x.sum(dtype="int32")

    inputs = (np.arange(64, dtype="int32"), np.ones(1, "int32"))
    assert hybrid.compare(add, gpu.load(path, extent=64, block=64), inputs, device=device).verdict == verdict
