import errno
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import made_up

MATRIX = "%%MatrixMarket matrix coordinate real general\n2 2 2\n1 1 0.3\n2 2 0.7\n"


@pytest.fixture
def saved(hybrid):
    Path("run.json").write_text(made_up.report(made_up.comparison(made_up.timed())).to_json())


def _files():
    return sorted(path.name for path in Path().iterdir())


def test_a_saved_run_is_drawn_just_as_the_run_itself_was(hybrid):
    Path("<script>[red].mtx").write_text(MATRIX)

    run = hybrid("spmv '<script>[red].mtx' --kernel thread --json run.json --html a.html --plot a.svg")
    again = hybrid("report run.json --html b.html --plot b.svg")

    assert (run.exit_code, again.exit_code) == (0, 0)
    assert "file <script>[red].mtx," in run.stdout
    assert "file &lt;script&gt;[red].mtx," in Path("a.html").read_text()
    assert again.stdout == run.stdout
    assert Path("a.html").read_text() == Path("b.html").read_text()
    assert Path("a.svg").read_text() == Path("b.svg").read_text()


@pytest.mark.parametrize(("name", "start"), [("a.PNG", b"\x89PNG"), ("a.pdf", b"%PDF"), ("a.svg", b"<?xml")])
def test_a_plot_has_the_format_of_its_name(hybrid, saved, name, start):
    outcome = hybrid(f"report run.json --plot {name} --json -")

    assert json.loads(outcome.stdout) == json.loads(Path("run.json").read_text())
    assert Path(name).read_bytes().startswith(start)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--json missing/a.json", "Cannot write missing/a.json: No such file"),
        ("--html missing/a.html", "Cannot write missing/a.html: No such file"),
        ("--plot m.mtx/a.png", "Cannot write m.mtx/a.png: Not a directory"),
        ("--html .", "it is a folder"),
        ("--html ''", "it is a folder"),
        ("--html -", "--html cannot go to standard output"),
        ("--plot a.jpg", "End it in .png, .svg or .pdf"),
        ("--json a --html ./a", "--html would replace a, which --json writes too"),
        ("--json ./m.mtx", "--json would replace m.mtx, which is an input"),
    ],
)
def test_a_bad_output_is_refused_before_the_work_starts(hybrid, monkeypatch, options, message):
    monkeypatch.setattr("hybrid.command.run.select_device", lambda device: pytest.fail("The work began."))
    Path("m.mtx").write_text(MATRIX)

    outcome = hybrid(f"spmv m.mtx {options}")

    assert outcome.exit_code == 2
    assert message in outcome.stderr
    assert _files() == ["m.mtx"]


@pytest.mark.parametrize(
    "words", ["--json src/a.f90", "--save src/a.F", "--html src/one.h", "--json src/k.cuh", "--json link"]
)
def test_no_output_replaces_a_source(hybrid, words):
    Path("src").mkdir()
    Path("link").symlink_to("src/a.f90")
    (source := Path(words.split()[1])).write_text("precious")

    outcome = hybrid(f"check src --routine a {words}")

    assert (outcome.exit_code, source.read_text()) == (2, "precious")
    assert f"would replace {source}, which is a source file" in outcome.stderr


@pytest.mark.parametrize(
    ("fault", "status", "message"),
    [(KeyboardInterrupt(), 130, "Interrupted"), (OSError(errno.EIO, "I/O error"), 2, "Cannot write a.html")],
)
def test_a_write_that_is_cut_short_leaves_the_old_file(hybrid, saved, monkeypatch, fault, status, message):
    def fail(draft, target):
        raise fault

    Path("a.html").write_text("old")
    monkeypatch.setattr(Path, "replace", fail)

    outcome = hybrid("report run.json --html a.html")

    assert outcome.exit_code == status
    assert message in outcome.stderr
    assert (_files(), Path("a.html").read_text()) == (["a.html", "run.json"], "old")


def test_a_full_disk_does_not_lose_the_report(hybrid, saved):
    outcome = hybrid("report run.json --json /dev/full")

    assert outcome.exit_code == 2
    assert "No space left on device" in outcome.stderr
    assert "Verdict: match" in outcome.stdout


def test_a_closed_pipe_is_no_mismatch_and_loses_no_file(hybrid):
    line = "hybrid spmv --size 4 --kernel thread --print --json run.json"
    reader, writer = os.pipe()
    os.close(reader)

    outcome = subprocess.run([sys.executable, "-m", *line.split()], stdout=writer, stderr=subprocess.PIPE)

    os.close(writer)
    assert (outcome.returncode, outcome.stderr) == (141, b"")
    assert json.loads(Path("run.json").read_text())["verdict"] == "match"


def test_matplotlib_is_imported_only_to_draw(saved):
    script = "from hybrid.cli import main; import sys; main(standalone_mode=False); print(*sys.modules)"

    modules = subprocess.check_output([sys.executable, "-c", script, "report", "run.json"], text=True).split()

    assert "hybrid.report.reader" in modules
    assert "matplotlib" not in modules
