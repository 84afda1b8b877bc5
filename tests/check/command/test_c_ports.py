"""``hybrid check`` on functions in C and C++, and in libraries that are already built."""

import subprocess

import pytest

from hybrid.device.nvcc import find_nvcc

GOLD = """
module weights
  real(8) :: gain = 1.5d0
  integer :: calls = 0
contains
  function weigh(mode, n, x, y, shift, flip, bias) result(total)
    character(*), intent(in) :: mode
    integer, intent(in) :: n
    real(8), intent(in) :: x(2, n)
    real(8), intent(out) :: y(n)
    complex(8), value :: shift
    logical, intent(in) :: flip
    real(8), intent(in), optional :: bias
    complex(8) :: total
    y = gain * x(2, :) + len(mode)
    if (flip .and. mode(2:2) == 'p') y = -y
    if (present(bias)) y = y + bias
    total = sum(y) + shift
    calls = calls + 1
  end function
end module
"""
INPUTS = "--set mode=up --set n=30 --set shift=(1,2) --set flip=T --set gain=0.7"

IN_C = """
#include <complex.h>
#include <stdlib.h>
double gain;
int calls;
double complex weigh_(const char* mode, const int* n, const double x[restrict *n][2], double* y,
                      double complex shift, const int* flip, const double* bias, size_t length) {
  for (int i = 0; i < *n; ++i) shift += y[i] = (gain * x[i][1] + length) * (*flip && mode[1] == 'p' ? -1 : 1);
  calls += !bias;
  return shift;
}
double complex quits(const char* mode, int n, const double* x, double* y) { exit(0); }
"""
IN_CPP = """
#include <complex>
#include <vector>
void elsewhere();
void unused() { elsewhere(); }
namespace model {
struct Scaling { float spare; bool flip; double gain; };
struct Counts { int calls; };
template <typename Real>
std::complex<Real> weigh(Scaling by, const long& n, const Real* x, Real* y,
                         std::complex<Real> shift, Counts& counts) {
  std::vector<Real> row(x, x + 2 * n);
  for (int i = 0; i < n; ++i) shift += y[i] = (by.gain * row[2 * i + 1] + 2) * (by.flip ? -1 : 1);
  ++counts.calls;
  return shift;
}
}
"""


def build_library(folder, text, *flags):
    (folder / "library.f90").write_text(text)
    subprocess.run(
        ["gfortran", "-shared", "-fPIC", "library.f90", "-o", "lib.so.1", *flags], cwd=folder, check=True
    )


def test_c_and_cxx_and_a_library_are_each_called_in_their_own_way(check_files, tmp_path):
    build_library(tmp_path, GOLD)
    ports = "--port port.c --port port.cpp:weigh<double> --port lib.so.1 --port port.c:quits"

    run = check_files({"gold.f90": GOLD, "port.c": IN_C, "port.cpp": IN_CPP}, "gold.f90", ports, INPUTS)

    assert run.verdicts == ["match", "match", "match", "mismatch"], run.results
    assert [(each["ran_on"], each["seconds"] > 0) for each in run.results[:3]] == [("cpu", True)] * 3
    assert "it called exit" in run.results[3]["findings"][0]


@pytest.mark.parametrize(
    ("old", "new", "status", "words"),
    [
        ("x(2, :)", "x(1, :)", 1, "elements of y are wrong"),
        ("weigh(", "weigh_all(", 2, "such as __weights_MOD_weigh_all"),
        ("gain", "factor", 2, "exports no variable of that name"),
        ("calls = calls + 1", "call missing()", 3, "undefined symbol: missing_"),
    ],
)
def test_a_library_that_is_wrong_or_lacks_something(old, new, status, words, check_files, tmp_path):
    build_library(tmp_path, GOLD.replace(old, new))

    run = check_files({"gold.f90": GOLD}, "gold.f90 --port lib.so.1", INPUTS)

    assert (run.status, words in run.out + run.err) == (status, True), run.out + run.err


def test_a_descriptor_is_never_made_up(check_files, tmp_path):
    gold = "subroutine twice(x)\n real(8), intent(inout) :: x(:)\n x = 2 * x\n end\n"
    build_library(tmp_path, gold)

    run = check_files({"gold.f90": gold}, "gold.f90 --port lib.so.1 --shape x=9")

    assert (run.status, "x of twice is passed with a descriptor" in run.err) == (2, True)


TWICE = (
    "subroutine twice(n, x) bind(c, name='Twice')\n integer, value :: n\n real(8) :: x(n)\n x = 2 * x\n end\n"
)
KERNEL = "__global__ void twice_kernel(int n, double* x) { if (threadIdx.x < n) x[threadIdx.x] *= FACTOR; }"
LAUNCHER = """__global__ void twice_kernel(int n, double* x);
    extern "C" void Twice(int n, double* x) { twice_kernel<<<1, 64>>>(n, x); }"""


@pytest.mark.nvcc
def test_the_flags_bring_in_other_sources(check_files, device):
    files = {"gold.f90": TWICE, "kernel.cu": KERNEL, "launch.cu": LAUNCHER}

    run = check_files(
        files, "gold.f90 --port launch.cu --pointers device --set n=40", ["--port-flags=kernel.cu -DFACTOR=2"]
    )

    assert (run.verdicts, run.results[0]["ran_on"]) == (["match"], device.kind)


@pytest.mark.nvcc
def test_a_cuda_library_runs_on_a_gpu_alone(check_files, tmp_path, device):
    (tmp_path / "both.cu").write_text(KERNEL + LAUNCHER)
    command = [
        *find_nvcc("sm_80").compiler.command,
        "-shared",
        "-Xcompiler=-fPIC",
        "-DFACTOR=2",
        "both.cu",
        "-o",
        "lib.so",
    ]
    subprocess.run(command, cwd=tmp_path, check=True)

    run = check_files({"gold.f90": TWICE}, "gold.f90 --port lib.so --pointers device --set n=40")

    assert (run.status, run.verdicts) == ((0, ["match"]) if device.kind == "gpu" else (3, ["not_run"]))


@pytest.mark.gpu
@pytest.mark.nvcc
def test_a_function_that_falls_back_to_the_host_gets_no_gpu_time(check_files):
    text = 'extern "C" void twice(int n, double* x) { cudaFree(0); while (n--) x[n] *= 2; }'

    run = check_files({"gold.f90": TWICE, "port.cu": text}, "gold.f90 --port port.cu --set n=40")

    assert (run.verdicts, run.results[0]["ran_on"], run.results[0]["seconds_with_transfers"]) == (
        ["match"],
        "cpu",
        None,
    )


@pytest.mark.nvcc
def test_a_host_pointer_on_the_device_is_named(check_files):
    run = check_files(
        {"gold.f90": TWICE, "port.cu": KERNEL + LAUNCHER}, "gold.f90 --port port.cu -D FACTOR=2 --set n=40"
    )

    assert run.status == 1
    assert "uses a host pointer on the device" in run.results[0]["findings"][0]


SHIFT = "subroutine shift(n, dx, x)\nreal(8) :: dx, x(n)\nx = x + dx\nend\n"
IN_PLACE = "void {}({}) {{\n{}\nfor (int i = 0; i < n; ++i) x[i] += dx;\n}}\n"


def test_what_a_match_does_not_cover_is_said(check_files):
    by_value = IN_PLACE.format("shift_", "int n, double dx, double* x", "#pragma acc parallel loop")
    files, words = {"gold.f90": SHIFT, "port.c": by_value}, "gold.f90 --port port.c --set n=9 --set dx=1"

    (result,) = check_files(files, words, "--device auto").results
    strict = check_files({}, words, "--device emulator")

    assert "It takes n in another way than the gold" in result["method"]
    assert "data movement of its directives are untested" in result["findings"][0]
    assert (strict.status, "only Fortran's directives" in strict.out + strict.err) == (3, True)


def test_a_wrong_type_says_that_its_parameter_went_by_position(check_files):
    files = {"gold.f90": SHIFT, "port.c": "void shift(int n, double h, float* d) {}"}

    run = check_files(files, "gold.f90 --port port.c --set n=9 --set dx=1")

    assert (run.status, "d is x. If that is wrong, pair them with --bind" in run.err) == (2, True), run.err
