import json
import re
import signal
import subprocess
import sys

import pytest
from click.testing import CliRunner

from hybrid.cli import main
from hybrid.spmv.csr_plans import ThreadPlan

MATRIX_MARKET = "%%MatrixMarket matrix coordinate real general\n2 3 3\n1 1 1.5\n1 3 -2\n2 2 {}\n"


@pytest.fixture
def timer(device):
    return lambda *arguments: CliRunner().invoke(
        main, ["spmv", "--device", device.kind, *map(str, arguments)]
    )


def test_the_small_band_prints_all_three_vectors(timer, device):
    done = timer("--size", "4,5", "--bandwidth", 2, "--kernel", "auto", "--print")
    assert done.exit_code == 0
    assert re.findall(r"b from (.*):\n\[0.497005 +0.49401802 0.491039 +0.244528 *\]", done.stdout) == [
        "gold",
        "C twin",
        "auto",
    ]
    assert f"Device: {device.name}" in done.stdout
    assert "rows 4, columns 5, nonzeros 7" in done.stdout


def test_json_on_standard_output_stands_alone(timer, device):
    done = timer("--size", 300, "--json", "-", "--print")
    (report,) = json.loads(done.stdout)["reports"]
    rows = {result["name"]: (result["ran_on"], result["verdict"]) for result in report["results"]}
    assert rows == {
        "C twin": ("cpu", "match"),
        **dict.fromkeys(("thread", "lanes", "sliced"), (device.kind, "match")),
        "vendor": (device.kind, "match" if device.kind == "gpu" else "not_run"),
    }
    assert done.exit_code == 0


@pytest.mark.parametrize(
    "options", [["--dtype", "complex64"], ["--transpose"], ["--transpose", "--dtype", "float64"]]
)
def test_other_types_and_the_transpose(timer, options):
    assert timer("--size", "90,70", "--bandwidth", 9, "--kernel", "auto", *options).exit_code == 0


def test_a_bad_file_does_not_stop_the_others(timer, tmp_path):
    for name, value in (("comma.mtx", "4,5"), ("[red]good\x1b.mtx", "4.5")):
        (tmp_path / name).write_text(MATRIX_MARKET.format(value))
    done = timer(tmp_path / "comma.mtx", tmp_path / "[red]good\x1b.mtx", "--kernel", "auto")
    assert done.exit_code == 2
    assert re.search(r"comma\.mtx, line 5.*comma", done.stderr)
    assert r"[red]good\x1b.mtx, rows 2, columns 3, nonzeros 3, dtype float64" in done.stdout
    assert re.search(r"auto +match", done.stdout)


def test_a_wrong_kernel_exits_with_1(timer, monkeypatch):
    monkeypatch.setattr(ThreadPlan, "multiply", lambda plan, x, y: y.fill(1))
    done = timer("--size", 50, "--kernel", "thread", "--kernel", "lanes")
    assert done.exit_code == 1
    assert re.search(r"thread +mismatch.*\nlanes +match", done.stdout)


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--size", "200,000"], 2, "no separators"),
        (["--size", 10**13], 2, r"needs [\d.,]+ PB of .*memory.*, but .* is free"),
        (["--size", 5, "a.mtx"], 2, "cannot go with a FILE"),
        (["--device", 99], 3, "GPU"),
        (["--json", "/no/such/folder/run.json"], 2, "Cannot write"),
    ],
)
def test_mistakes_get_a_message_and_a_status(timer, arguments, status, message):
    done = timer(*arguments)
    assert (done.exit_code, done.stdout) == (status, "")
    assert re.search(message, done.stderr)


def test_a_header_with_more_columns_than_memory_holds_is_refused(timer, tmp_path):
    (tmp_path / "wide.mtx").write_text(MATRIX_MARKET.format(1).replace("2 3 3", f"2 {10**13} 3"))
    done = timer(tmp_path / "wide.mtx")
    assert done.exit_code == 2
    assert re.search(r"wide\.mtx.* needs .*TB", done.stderr)


def test_a_kernel_that_was_asked_for_and_cannot_run_exits_with_3(timer):
    assert timer("--size", 50, "--kernel", "vendor", "--device", "emulator").exit_code == 3


def test_ctrl_c_ends_the_run_and_leaves_no_file(tmp_path):
    arguments = [
        "--device",
        "emulator",
        "--size",
        "4000",
        "--bandwidth",
        "2000",
        "--print",
        "--json",
        tmp_path / "run.json",
    ]
    with subprocess.Popen(
        [sys.executable, "-m", "hybrid.spmv", *arguments],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        # A shell's background job inherits an ignored Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as run:
        assert run.stdout.readline() == "b from gold:\n"
        run.send_signal(signal.SIGINT)
        _, errors = run.communicate(timeout=30)
    assert (run.returncode, errors, list(tmp_path.iterdir())) == (130, "Interrupted.\n", [])
