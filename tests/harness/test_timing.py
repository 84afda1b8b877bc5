import pytest

from hybrid.harness.timing import Timing, best_of_thread_counts, calls_to_repay, timing_of


@pytest.mark.parametrize(
    ("medians", "threads", "expected"),
    [
        ([0.016, 0.0008, 0.0002], 16, (0.0002, 16)),
        ([0.016, 0.0008, 0.016], 16, (0.0008, 1)),
        ([0.002, 0.03, 0.003], 16, (0.002, 16)),
        ([0.016], 1, (0.016, 1)),
        ([0.5], 16, (0.5, 16)),
    ],
    ids=["a stall that passes", "a stall that lasts", "no stall", "serial", "too long to be a stall"],
)
def test_a_gold_that_stalls_does_not_flatter_the_speedup(medians, threads, expected):
    timings = (Timing(median, None, 3) for median in medians)
    timing, used = best_of_thread_counts(lambda: next(timings), lambda: threads)
    assert (timing.median, used) == expected


def test_the_median_and_the_spread_ignore_an_outlier():
    assert timing_of([1, 2, 3, 4, 1000]) == Timing(3, 2, 5)


def test_calls_to_repay_the_set_up():
    assert [calls_to_repay(10, saved) for saved in (3, 0, -1)] == [4, None, None]
