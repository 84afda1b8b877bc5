import dataclasses
import itertools
import json
import os
import re
import shlex
import signal
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from hybrid.cli import main
from hybrid.report.reader import read_report
from hybrid.report.regression import find_changes

FILES = {
    "src/twice.f90": """
subroutine twice(n, x, y)
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: y(n)
  y = 2 * x
end subroutine
""",
    "damped/step.f90": """
module physics
  real(8) :: damping = 0
contains
  subroutine step(x)
    real(8), intent(inout) :: x(9)
    x = (2 - damping) * x
  end subroutine
end module
""",
    "damped/undamped.py": "def step(x, Factor): x *= Factor",
    "damped/hybrid.toml": """
[defaults]
set = { dampign = 0.1, n = 20, rows = 3, factor = 2 }
shape = { u = "rows" }
[check.step]
gold = "step.f90"
port = "undamped.py"
[check.unsized]
gold = "../src/twice.f90"
port = "../ports.py:right"
shape = { x = "lost" }
""",
    "leaving.py": "def inputs(rng): raise SystemExit(1)",
    "ports.py": """
import os, time

def right(x):
    start = time.monotonic()
    time.sleep(0.002)
    with open("calls.txt", "a") as calls:
        print(os.getpid(), start, time.monotonic(), file=calls)
    return x + x

def wrong(x): return 3 * x
def killed(x): os.kill(os.getpid(), 9)
def short_of_files(x): raise OSError(24, os.strerror(24))
""",
    "hybrid.toml": """
[defaults]
gold = ["src"]
routine = "twice"
port = "ports.py:right"
set = { n = 20, of_another_routine = 3 }

[check.right]
[check.also_right]
[check."<b>&'\\u001b[2J"]
port = "ports.py:wrong"
[check.lost]
port = "prots.py"
[check.starved]
port = ["ports.py:killed", "ports.py:short_of_files"]
[check.bad_option]
batch-axis = "middle"
[check.leaving]
inputs = "leaving.py"
""",
}


def python(folder, *words):
    environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    return subprocess.run(
        [sys.executable, "-m", *words], cwd=folder, env=environment, capture_output=True, text=True
    )


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("port")
    for name, text in FILES.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    return folder


def test_one_run_of_right_wrong_and_broken_checks(folder):
    outputs = ["--json", "../run.json", "--junit", "../run.xml", "--html", "../run.html"]
    done = python(folder / "src", "hybrid", "suite", "..", "--jobs", "3", *outputs)

    assert done.returncode == 2, done.stderr
    assert "2 of 7 checks match, 1 mismatch, 3 error, 1 inconclusive." in done.stdout
    assert "[check.lost]: port: there is no prots.py. Did you mean ports.py?" in done.stdout
    assert "[check.bad_option]: batch-axis: 'middle' is not one of" in done.stdout
    assert "leaving.py:1: SystemExit: 1" in done.stdout

    cases = ElementTree.parse(folder / "run.xml").findall("*/testcase")
    assert [case[0].tag for case in cases] == ["system-out"] * 2 + ["failure"] + ["error"] * 4
    assert cases[2].get("name") == r"<b>&'\x1b[2J"
    page = (folder / "run.html").read_text()
    assert ("&lt;b&gt;&amp;" in page, "<b>" in page, "\x1b" in page + done.stdout) == (True, False, False)

    report = read_report(folder / "run.json")
    assert [each.verdict for each in report.reports[-1].results] == ["not_run", "not_run"]
    assert_timed_alone(folder / "calls.txt", report)
    assert_a_check_that_breaks_has_regressed(report)
    assert json.loads(report.to_json()) == json.loads((folder / "run.json").read_text())


def assert_timed_alone(log, report):
    """Each port's calls are timed in a row, with no call of the other in between."""
    calls = sorted(
        (float(start), process) for process, start, _ in map(str.split, log.read_text().splitlines())
    )
    rows = [len(list(row)) for _, row in itertools.groupby(calls, key=lambda call: call[1])]
    assert min(sorted(rows)[-2:]) >= min(each.results[0].repeats for each in report.reports[:2])


def assert_a_check_that_breaks_has_regressed(old):
    checks = [dataclasses.replace(old.checks[0], errors=["It broke."]), *old.checks[1:]]
    new = dataclasses.replace(old, reports=old.reports[1:], checks=checks)

    (change,) = find_changes(new, old, "old.json").changes
    assert (change.subject, change.old, change.new, change.regression) == ("right", "match", "error", True)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("-k rihgt", "no check has such a name. Did you mean right?"),
        ("--junit ports.py", "which is an input"),
    ],
)
def test_a_mistake_on_the_command_line(folder, monkeypatch, capsys, words, message):
    monkeypatch.chdir(folder)

    assert main(["suite", *words.split()], standalone_mode=False) == 2
    assert message in capsys.readouterr().err


def test_a_default_that_no_check_uses_is_refused(folder, monkeypatch, capsys):
    monkeypatch.chdir(folder / "damped")

    assert main(["suite", "--json", "run.json", "--device", "emulator"], standalone_mode=False) == 2
    step, unsized, defaults = read_report(folder / "damped/run.json").checks
    assert [error.partition("no check uses ")[2] for error in defaults.errors] == [
        "set.dampign. Did you mean damping?",
        "set.rows. Correct it, or leave it out.",
        "shape.u. Correct it, or leave it out.",
    ]
    assert step.command == "hybrid check step.f90 --set factor=2 --port undamped.py --device emulator"
    assert "--set n=20 --shape x=lost --port" in unsized.command
    assert f"{unsized.command} --set lost=N" in unsized.errors[0]

    assert main(["suite", "-k", "step", "--device", "emulator"], standalone_mode=False) == 0
    warning = "Warning: set.dampign in [defaults] was not used. Did you mean damping?\n"
    assert capsys.readouterr().err.endswith(warning)


def test_pytest_has_a_test_for_each_check(folder):
    words = ["hybrid.toml", "damped/hybrid.toml", "-k", "also or lost or 2J or step or unsized"]
    done = python(folder, "pytest", "-p", "hybrid.pytest_plugin", *words)

    assert re.search(r"3 failed, 2 passed, 4 deselected, \d+ warnings, 1 error", done.stdout), done.stdout
    assert "UserWarning: The gold uses damping, and that is still zero" in done.stdout
    assert "UserWarning: set.dampign in [defaults] was not used" in done.stdout
    assert "no check uses set.dampign. Did you mean damping?" in done.stdout
    assert "20 of the 20 elements of y are wrong" in done.stdout


def test_sigterm_to_pytest_leaves_nothing_running(folder):
    (folder / "fatal.py").write_text(
        "import os, time; os.kill(int(os.environ['PYTEST']), 15); time.sleep(60)"
    )
    (folder / "fatal.hybrid.toml").write_text('[check.a]\ngold = "src/twice.f90"\nport = "fatal.py"')
    command = (
        f"PYTEST=$$ exec {shlex.quote(sys.executable)} -m pytest -s -p hybrid.pytest_plugin fatal.hybrid.toml"
    )
    environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}

    # The pipe stays open for as long as the helper or the resource tracker lives.
    done = subprocess.run(command, shell=True, cwd=folder, env=environment, capture_output=True, timeout=50)

    assert done.returncode == -signal.SIGTERM
