import dataclasses
import json
from pathlib import Path

import pytest

import made_up
from hybrid.report.record import Check
from made_up import comparison, report, timed, wrong

RUNS = {
    "good": report(comparison(timed())),
    "slow": report(comparison(timed(seconds=2e-5))),
    "wrong": report(comparison(wrong("fast"))),
    "failed": report(errors=["No such file."]),
    "suite": report(comparison(timed(), check="a"), checks=[Check(name="a")]),
    "slow_suite": report(comparison(timed(seconds=2e-5), check="a"), checks=[Check(name="a")]),
    "wrong_suite": report(comparison(wrong("fast"), check="a"), checks=[Check(name="a")]),
    "failed_suite": report(errors=["a: No g++."], checks=[Check(name="a", errors=["No g++."])]),
    "elsewhere": report(
        comparison(timed()), environment=dataclasses.replace(made_up.ENVIRONMENT, device="Other")
    ),
}


@pytest.fixture(autouse=True)
def saved(hybrid):
    for name, run in RUNS.items():
        Path(name).write_text(run.to_json())


@pytest.mark.parametrize(
    ("arguments", "status", "text"),
    [
        ("good", 0, "Verdict: match"),
        ("wrong", 1, "Verdict: mismatch"),
        ("failed", 3, "Not judged: No such file."),
        ("absent", 2, "Error: Cannot read absent: No such file"),
        ("good --baseline .", 2, "Error: Cannot read .: Is a directory"),
        ("good --baseline good", 0, "no verdict changed, and no time moved"),
        ("slow --baseline good", 1, "regression fast compute 10.0 µs 20.0 µs 2.00"),
        ("good --baseline slow", 0, "faster fast compute 20.0 µs 10.0 µs 0.500"),
        ("wrong --baseline good", 1, "regression fast verdict match mismatch"),
        ("good --baseline wrong", 0, "changed fast verdict mismatch match"),
        ("wrong --baseline wrong", 1, "no verdict changed"),
        ("failed --baseline good", 1, "verdict match inconclusive"),
        ("failed_suite --baseline suite", 3, "regression a verdict match error"),
        ("wrong_suite --baseline suite", 1, "regression a verdict match mismatch"),
        ("slow_suite --baseline suite", 1, "regression fast compute"),
        ("elsewhere --baseline good", 0, "Warning: The devices differ"),
    ],
)
def test_the_status_and_what_is_said(hybrid, arguments, status, text):
    outcome = hybrid(f"report {arguments}")

    assert outcome.exit_code == status
    assert text in " ".join(outcome.output.split())


def test_the_changes_are_saved_with_the_run(hybrid):
    first = hybrid("report slow --baseline good --json both")

    change = {"subject": "fast", "field": "seconds", "old": 1e-5, "new": 2e-5, "regression": True}
    assert json.loads(Path("both").read_text())["baseline"]["changes"] == [change]
    assert hybrid("report both").stdout == first.stdout
