"""Races and unset memory, which a check finds on a GPU too, and idioms that must raise no alarm."""

import functools
import re
from pathlib import Path

import numpy as np
import pytest

import hybrid
from hybrid import gpu
from hybrid.check.ports import examination

X = np.random.default_rng(0).uniform(1, 2, 192)


def mirror(x, y, total):
    y[:] = x.reshape(-1, 64)[:, ::-1].ravel()
    total += x.sum()


@functools.cache
def kernel(name):
    return gpu.load(Path(__file__).with_name("hidden.cu"), name, extent=192, block=64, shared=512)


def judge(port, device):
    report = hybrid.compare(mirror, port, (X, np.zeros(192), np.array(0.5)), device=device)
    (result,) = report.reports[0].results
    return result.verdict, " ".join(result.findings)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        (
            "no_barrier",
            r"race on the shared variable tile: .* at hidden.cu:\d+\. A barrier is missing .*__syncthreads",
        ),
        ("fence_for_barrier", "race on its dynamic shared memory"),
        ("overwrites_while_read", "thread 31 reads it .* thread 32 writes it"),
        ("lock_step", "__syncwarp"),
        ("no_atomic", "race on total: .* atomic"),
        ("no_atomic_across_blocks", "one block writes it .* No barrier spans blocks"),
        ("last_block_without_fence", "race on the variable block_sums"),
        ("bytes_race", "race on the shared variable places"),
        ("reads_sum_early", "total depends on the order of its threads.* updates it with an atomic"),
        ("max_of_unset", r"y depends on memory that nothing has set\. It reads .* the shared variable tile"),
        ("min_of_unset", "y depends on memory that nothing has set"),
    ],
)
def test_a_hidden_fault_is_a_mismatch_with_its_cause(name, cause, device):
    verdict, findings = judge(kernel(name), device)

    assert verdict == "mismatch"
    assert re.search(cause, findings), findings


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("small_tile", "writes outside the shared variable tile"),
        ("divided_barrier", "a warp wait at different barriers"),
        ("outside_its_mask", "lane 16 .* mask 0xffff"),
        ("misaligned", "misaligned address in x"),
        ("asserts", r"assertion `x\[.*> 9` fails at hidden.cu"),
    ],
)
def test_what_would_stop_a_gpu_stops_the_emulator(name, cause):
    verdict, findings = judge(kernel(name), "emulator")

    assert verdict == "mismatch"
    assert re.search(cause, findings), findings


SOUND = """barrier discards_unset raises_a_flag adds_by_exchange takes_a_lock last_block_adds waits_for_a_warp
writes_back_a_struct writes_through_a_call allocates groups barrier_by_warp"""


@pytest.mark.parametrize("name", SOUND.split())
def test_a_sound_idiom_raises_no_alarm(name, device):
    on_gpu = "It ran on the emulator too, whose watch found no race."

    assert judge(kernel(name), device) == ("match", on_gpu * (device.kind == "gpu"))


def test_the_kernels_of_a_python_port_are_watched_too(device):
    verdict, findings = judge(lambda x, y, total: kernel("no_atomic")(x, y, total), device)

    assert (verdict, "has a race" in findings) == ("mismatch", True)


@pytest.mark.parametrize(("name", "lack"), [("inline_ptx", "inline PTX"), ("waits_for_grid", "grid.sync")])
def test_what_the_emulator_cannot_run_is_named(name, lack):
    verdict, findings = judge(kernel(name), "emulator")

    assert verdict == "not_run"
    assert f"which needs {lack}" in findings


@pytest.mark.gpu
def test_a_gpu_says_when_races_were_not_looked_for(device):
    verdict, findings = judge(kernel("inline_ptx"), device)

    assert verdict == "match"
    assert findings.startswith("Races were not looked for")


@pytest.mark.gpu
def test_a_large_port_is_watched_in_part(device, monkeypatch):
    monkeypatch.setattr(examination, "MOST_STEPS", 10)

    assert "only the first blocks" in judge(kernel("barrier"), device)[1]
    assert judge(kernel("overwrites_while_read"), device)[0] == "mismatch"
