"""A Fortran port's own compiler and flags, and which of its routines is called."""

import os
import shutil

import pytest

TOTAL = """subroutine total(n, x, s)
  integer, intent(in) :: n
  real, intent(in) :: x(n)
  real, intent(out) :: s
  s = 0
  {}
  do i = 1, n
    s = s + x(i)
  end do
  {}
end
"""
GOLD = {"gold.f90": TOTAL.format("", "")}
CORE = "module core\ncontains\nsubroutine damp(n, a)\nreal(8) :: a(n)\na = {} * a\nend subroutine\nend\n"
DRIVER = "subroutine many(n, a)\nuse core\nreal(8) :: a(n)\ncall damp(n, a)\ncall damp(n, a)\nend\n"
FLANG = shutil.which("flang-22") or shutil.which("flang")


@pytest.mark.parametrize("options", [{"FFLAGS": "-fdefault-real-8"}, {"FFLAGS": "-O1"}])
def test_flags_do_not_switch_off_a_ports_directives(check_files, options):
    files = GOLD | {"port.f90": TOTAL.format("!$omp parallel do firstprivate(s)", "")}

    run = check_files(files, "gold.f90 --port port.f90 --set n=100", OMP_NUM_THREADS="2", **options)

    assert run.verdicts == ["mismatch"]


def test_a_ports_flags_and_libraries_never_reach_the_gold(check_files):
    files = GOLD | {"port.F90": TOTAL.format("", "s = s * FACTOR"), "port.py": "def total(x): return x.sum()"}

    fortran = check_files(files, "gold.f90 --port port.F90 --set n=9 --port-flags", ["-Ofast -DFACTOR=1"])
    python = check_files({}, "gold.f90 --port port.py --set n=9", LDFLAGS="-acc -lno_such", FC="no-such")

    assert (fortran.verdicts, python.verdicts) == (["match"], ["match"])
    assert "-Ofast" in fortran.results[0]["method"]
    assert "-Ofast" not in fortran.report["gold"]["flags"]


def test_a_directive_that_gfortran_cannot_dump_is_no_obstacle(check_files):
    files = GOLD | {"port.f90": TOTAL.format("", "!$acc wait")}

    assert check_files(files, "gold.f90 --port port.f90 --set n=9", FFLAGS="-O2 -fopenacc").verdicts == [
        "match"
    ]


@pytest.mark.skipif(not FLANG and not os.environ.get("CI"), reason="needs flang")
def test_another_compiler_builds_what_gfortran_cannot_read(check_files):
    # The type is an extension that gfortran has only under a flag.
    only_flang = TOTAL.replace("  s = 0", "  structure /pair/\n  real a\n  end structure\n  s = 0")
    files = GOLD | {"right.f90": only_flang.format("", ""), "wrong.f90": only_flang.format("", "s = s + 1")}

    run = check_files(files, "gold.f90 --port right.f90 --port wrong.f90 --set n=9 --port-compiler", FLANG)

    assert run.verdicts == ["match", "mismatch"]


def test_a_port_replaces_a_module_below_an_unchanged_driver(check_files):
    files = {
        name: CORE.format(f"0.{n}d0") for name, n in {"core.f90": 9, "same.f90": 9, "wrong.f90": 8}.items()
    }

    run = check_files(
        files | {"driver.f90": DRIVER},
        "core.f90 driver.f90 --routine many --port same.f90 --port wrong.f90 --set n=20",
    )

    assert run.verdicts == ["match", "mismatch"]


def test_a_files_only_routine_is_not_taken_for_the_port(check_files):
    files = GOLD | {"port.f90": GOLD["gold.f90"].replace("total", "other")}

    run = check_files(files, "gold.f90 --port port.f90 --set n=9")

    assert (run.status, "Name one with FILE:NAME: other." in run.err) == (2, True)
    assert check_files({}, "gold.f90 --port port.f90:other --set n=9").verdicts == ["match"]


def test_an_interface_block_defines_nothing(check_files):
    interface = "interface\nsubroutine twice(s)\nend subroutine\nend interface\n  s = 0"
    files = {
        "gold.f90": TOTAL.format("", "call twice(s)"),
        "twice.f90": "subroutine twice(s)\ns = 2 * s\nend\n",
        "port.f90": TOTAL.replace("  s = 0", interface).format("", "call twice(s)"),
    }

    assert check_files(files, "gold.f90 twice.f90 --routine total --port port.f90 --set n=9").verdicts == [
        "match"
    ]


def test_a_header_that_only_the_ports_flags_find_is_read_again(check_files):
    files = GOLD | {"port.F90": TOTAL.format("", '\n#include "factor.h"'), "inc/factor.h": "s = s * 1\n"}
    words = "gold.f90 --port port.F90 --set n=9 --port-flags -Iinc"

    assert check_files(files, words).verdicts == ["match"]
    assert check_files({"inc/factor.h": "s = s * 2\n"}, words).verdicts == ["mismatch"]


def test_an_input_that_is_overwritten_on_the_device_is_seen(check_files):
    copy = "subroutine copy(n, x, y)\nreal x(n), y(n)\n{}\ndo i = 1, n\ny(i) = 2 * x(i)\n{}\nend do\nend\n"
    resident = "!$acc parallel loop present(x, y)"
    files = {
        "gold.f90": copy.format("", ""),
        "right.f90": copy.format(resident, ""),
        "wrong.f90": copy.format(resident, "x(i) = 0"),
    }

    run = check_files(files, "gold.f90 --port right.f90 --port wrong.f90 --set n=100")

    assert run.verdicts == ["match", "mismatch"]
    assert "and 400 back" in " ".join(run.results[0]["findings"])
    assert "It changed the input x" in run.results[1]["findings"][0]


BY_THREAD = """subroutine total(n, x, s)
  use omp_lib
  integer :: n, next
  real :: x(n), s, parts(0:999)
  parts = 0
  next = 0
  {}
  s = sum(parts)
end
"""
BY_NUMBER = """!$omp parallel do
  do i = 1, n
    parts(omp_get_thread_num()) = parts(omp_get_thread_num()) + x(i)
  end do"""
BY_TICKET = """!$omp parallel private(i)
  do
    !$omp critical
    next = next + 1
    i = next
    !$omp end critical
    if (i > n) exit
    parts(i) = parts(i) + x(i)
  end do
  !$omp end parallel"""


def test_threads_that_deal_out_the_work_themselves_match_with_a_warning(check_files):
    files = GOLD | {"number.f90": BY_THREAD.format(BY_NUMBER), "ticket.f90": BY_THREAD.format(BY_TICKET)}

    run = check_files(files, "gold.f90 --port number.f90 --port ticket.f90 --set n=100")

    assert run.verdicts == ["match", "match"]
    assert all("Races were tested only in part" in each["findings"][0] for each in run.results)


@pytest.mark.parametrize(("clause", "atomic"), [("reduction(+:s)", ""), ("", "\n!$omp atomic")])
def test_a_thread_number_does_not_hide_a_repeated_sum_in_silence(check_files, clause, atomic):
    start = f"!$omp parallel {clause}\nif (omp_get_thread_num() < 0) stop"
    port = TOTAL.format(start, "!$omp end parallel").replace("\n", "\nuse omp_lib\n", 1)
    files = GOLD | {"port.f90": port.replace("do i = 1, n", f"do i = 1, n{atomic}")}

    (result,) = check_files(files, "gold.f90 --port port.f90 --set n=100", OMP_NUM_THREADS="1").results

    assert "Races were tested only in part" in result["findings"][0]
    assert "There is one on s," in result["findings"][0]


@pytest.mark.parametrize(
    ("update", "verdict"),
    [
        ("s = s + abs(x(i))", "mismatch"),
        ("s = max(x(i), 0.5) + s", "mismatch"),
        ("if (x(i) >= 0) s = (s + x(i))", "mismatch"),
        ("s = max(s, 2 * x(i) - 1)", "match"),
        ("if (2 * x(i) >= s) s = 2 * x(i)", "match"),
    ],
)
def test_threads_may_all_repeat_a_maximum_but_not_a_sum(check_files, update, verdict):
    port = TOTAL.format("!$omp parallel", "!$omp end parallel")
    files = {
        "gold.f90": GOLD["gold.f90"].replace("s = s + x(i)", update),
        "port.f90": port.replace("s = s + x(i)", f"!$omp critical\n{update}\n!$omp end critical"),
    }

    run = check_files(files, "gold.f90 --port port.f90 --set n=100", OMP_NUM_THREADS="1")

    assert run.verdicts == [verdict]


def test_threadprivate_variables_are_no_race(check_files):
    module = "module own\nreal :: tally = 0\n!$omp threadprivate(tally)\nend\n"
    common = "common /shared/ part\n!$omp threadprivate(/shared/)\npart = 0\ns = 0"
    start = f"{common}\n!$omp parallel copyin(/shared/, tally)\ntally = tally + 1\n!$omp do"
    end = "!$omp atomic\ns = s + part\ntally = tally - 1\n!$omp end parallel"
    port = TOTAL.format(start, end).replace("  s = 0\n", "").replace("s = s + x", "part = part + x")

    run = check_files(
        GOLD | {"port.f90": module + port.replace("\n", "\nuse own\n", 1)},
        "gold.f90 --port port.f90 --set n=99",
    )

    assert (run.verdicts, run.results[0]["findings"]) == (["match"], [])


FIXED_FORM = """      SUBROUTINE TOTAL(N, X, S)
      DIMENSION X(N)
      S = 0
C$OMP PARALLEL
C$OMP DO {}
      DO 10 I = 1, N
   10 S = S + X(I)
C$OMP DO
      DO I = 1, 1
      END DO
C$OMP END PARALLEL
      END
"""


def test_the_loops_of_a_fixed_form_region_are_watched(check_files):
    files = GOLD | {"right.f": FIXED_FORM.format("REDUCTION(+:S)"), "wrong.f": FIXED_FORM.format("")}

    right, wrong = check_files(files, "gold.f90 --port right.f --port wrong.f --set n=99").results

    assert (right["verdict"], right["findings"]) == ("match", [])
    assert "race on s" in " ".join(wrong["findings"])
