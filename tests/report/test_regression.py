import dataclasses

import pytest

import made_up
from hybrid.errors import InputError
from hybrid.report.record import Result
from hybrid.report.regression import find_changes
from made_up import comparison, report, timed, wrong


def _changes(new, old):
    found = find_changes(new, old, "old.json")
    return [(change.subject, change.field, change.regression) for change in found.changes]


def _run(*results, **fields):
    return report(comparison(*results, **fields))


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, []),
        ({"seconds": 1.04e-3}, []),
        ({"seconds": 1.06e-3}, [("fast", "seconds", True)]),
        ({"seconds": 0.9e-3}, [("fast", "seconds", False)]),
        ({"seconds": 1.2e-3, "spread_seconds": 0.3e-3}, []),
        ({"seconds_with_transfers": 2.4e-3}, []),
        ({"seconds_with_transfers": 3e-3}, [("fast", "seconds_with_transfers", True)]),
        ({"seconds_with_transfers": 3e-3, "spread_seconds_with_transfers": 2e-3}, []),
        ({"ran_on": "emulator", "seconds": None}, [("fast", "ran_on", True)]),
    ],
)
def test_a_time_must_move_by_more_than_its_noise(fields, expected):
    old = timed(seconds=1e-3, transfers=1e-3)

    assert _changes(_run(dataclasses.replace(old, **fields)), _run(old)) == expected


def test_a_slower_gold_is_listed_but_is_no_regression():
    assert _changes(_run(timed(), gold_seconds=1), _run(timed())) == [("gold", "seconds", False)]


@pytest.mark.parametrize("verdict", ["mismatch", "inconclusive", "not_run"])
def test_losing_a_match_is_a_regression_and_gaining_one_is_not(verdict):
    good, bad = _run(timed()), _run(Result(name="fast", ran_on="gpu", verdict=verdict))

    assert _changes(bad, good) == [("the whole run", "verdict", True), ("fast", "verdict", True)]
    assert _changes(good, bad) == [("the whole run", "verdict", False), ("fast", "verdict", False)]


def test_ports_that_only_one_run_has_are_listed():
    changes = _changes(_run(timed(), timed("added")), _run(timed("dropped"), timed()))

    assert changes == [("added", "verdict", False), ("dropped", "verdict", False)]


def test_a_problem_that_can_no_longer_run_is_a_regression():
    assert _changes(report(errors=["Out of memory."]), _run(timed()))[0] == ("the whole run", "verdict", True)


def test_problems_are_paired_by_what_they_are_and_not_by_position():
    small, large = comparison(timed(), problem={"n": 1}), comparison(timed(seconds=1), problem={"n": 2})
    said_more = dataclasses.replace(large, problem={"n": 2, "order": "F"})

    found = find_changes(report(said_more, small), report(small, large), "old.json")

    assert (found.compared, found.changes) == (2, [])


def test_runs_with_nothing_in_common_are_refused():
    with pytest.raises(InputError, match="no problem and port in common"):
        _changes(_run(timed(), problem={"n": 1}), _run(timed(), problem={"n": 2}))


def test_another_device_tolerance_or_checksum_gets_a_warning():
    old = _run(wrong(), tolerance="equal bits")
    elsewhere = dataclasses.replace(made_up.ENVIRONMENT, device="Other GPU")
    new = report(comparison(wrong(), tolerance="rtol 1", checksum=7.0), environment=elsewhere)

    device, tolerance, checksum = find_changes(new, old, "old.json").warnings

    assert "Test GPU in the baseline, and Other GPU now" in device
    assert "was equal bits" in tolerance
    assert "was -1.5 and is now 7.0" in checksum
    assert find_changes(old, old, "old.json").warnings == []
