"""The trial in which each iteration has its own copy of what a loop reduces."""

import numpy as np

import hybrid
from hybrid import fortran
from hybrid.check.ports.directives import examination

TOTAL = """subroutine total(n, x, s)
  integer, intent(in) :: n
  real(8), intent(in) :: x(n)
  real(8), intent(out) :: s
  real(8) :: a, b
  a = 0
  b = 0
  {}
  do i = 1, n
    a = a + x(i)
  end do
  {}
  do i = 1, n
    b = b + x(i)
  end do
  s = max(a, b)
end
"""


def judge(folder, directive):
    directives = map(directive.format, "ab")
    (folder / "gold.f90").write_text(TOTAL.format("", ""))
    (folder / "port.f90").write_text(TOTAL.format(*directives))
    gold, port = (fortran.load(folder / name).total for name in ("gold.f90", "port.f90"))
    (result,) = hybrid.compare(gold, port, (np.linspace(1, 2, 1000),)).reports[0].results
    return result.verdict, " ".join(result.findings)


def test_false_reductions_that_cover_for_each_other_are_found(tmp_path):
    verdict, findings = judge(tmp_path, "!$acc parallel loop reduction(max:{})")

    assert verdict == "mismatch"
    assert "The loops at port.f90:9 and port.f90:13 give another answer" in findings


def test_a_trial_that_is_too_long_blames_nothing_and_says_so(tmp_path, monkeypatch):
    # Enough for the port, but not for the copies too.
    monkeypatch.setattr(examination, "MOST_STEPS", 20_000)

    verdict, findings = judge(tmp_path, "!$omp parallel do reduction(+:{})")

    assert verdict == "match"
    assert findings.startswith("Its reductions were not tested")
