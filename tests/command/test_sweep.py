import itertools
import json
import math

import click
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from hybrid.command.sweep import sweep_option, sweep_sizes
from hybrid.spmv import gold


def test_sizes_about_double_and_include_awkward_ones():
    assert sweep_sizes(64, 4096) == (64, 131, 257, 512, 1023, 2053, 4096)


@given(st.integers(1, 10**6), st.integers(1, 10**7))
def test_sizes_rise_from_end_to_end_in_even_steps(low, span):
    sizes = sweep_sizes(low, low + span)

    steps = [math.log(after / before) for before, after in itertools.pairwise(sizes)]
    assert (sizes[0], sizes[-1]) == (low, low + span)
    assert len(sizes) <= 16
    assert min(steps) > 0
    assert max(steps) <= 2 * sum(steps) / len(steps) or low < 100 or span < 1000


def test_a_sweep_can_name_what_it_varies():
    command = click.command(sweep_option()(lambda sweep: click.echo(f"{sweep.names} {sweep.sizes}")))

    assert CliRunner().invoke(command, ["--sweep", "nx, ny=2:3"]).stdout == "('nx', 'ny') (2, 3)\n"
    assert "is not NAME=LO:HI" in CliRunner().invoke(command, "--sweep 2:3").stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("100", "is not LO:HI"),
        ("1,000:9,000", "no separators"),
        ("n=1:9", "is not LO:HI"),
        ("0:9", "LO must be 1 or more"),
        ("9:9", "HI above it"),
        ("1:99999999999999", "up to"),
        ("1:9 --size 4", "cannot go with --size"),
        ("1:9 a.mtx", "cannot go with a FILE"),
    ],
)
def test_a_bad_range_is_refused(hybrid, options, message):
    outcome = hybrid(f"spmv --sweep {options}")

    assert outcome.exit_code == 2
    assert message in outcome.stderr


@pytest.mark.parametrize("line", ["matmul --kernel naive", "sum --kernel auto"])
def test_the_dense_routines_sweep_their_order(hybrid, line):
    outcome = hybrid(f"{line} --sweep 2:3 --json -")

    assert outcome.exit_code == 0
    assert [each["problem"]["rows"] for each in json.loads(outcome.stdout)["reports"]] == [2, 3]


def test_every_size_is_judged(hybrid, monkeypatch):
    def wrong_on_three_rows(x, r, v, a):
        return gold.spmtv(x, r, v, a) + (len(a) == 3)

    monkeypatch.setattr(gold, "spmtv_twin", wrong_on_three_rows)

    outcome = hybrid("spmv --sweep 2:4 --kernel thread --json -")

    run = json.loads(outcome.stdout)
    assert outcome.exit_code == 1
    assert [(each["sweep_size"], each["problem"]["rows"], each["verdict"]) for each in run["reports"]] == [
        (2, 2, "match"),
        (3, 3, "mismatch"),
        (4, 4, "match"),
    ]
    assert (run["sweep"]["name"], run["sweep"]["sizes"]) == ("rows", [2, 3, 4])
    assert run["environment"]["command"] == "hybrid spmv --sweep 2:4 --kernel thread --json -"


def test_sizes_that_do_not_fit_are_named_and_the_rest_are_kept(hybrid, monkeypatch):
    monkeypatch.setattr("hybrid.command.sweep.sweep_sizes", lambda low, high: (low, high))

    outcome = hybrid("spmv --sweep 5:1000000000000 --kernel thread --json -")

    run = json.loads(outcome.stdout)
    assert (outcome.exit_code, run["verdict"], len(run["reports"])) == (2, "inconclusive", 1)
    assert outcome.stderr.startswith("Error: At rows 1,000,000,000,000: ")
