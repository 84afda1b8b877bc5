"""A routine inside a model's folder, whose libraries are not there."""

import pytest

MODEL = """module model
  use comms
  use factors
  implicit none
  private
  type(channel) :: link
  real(8) :: gain = 3, table(ranks)
  integer :: most = 50, root = first_rank
contains
  subroutine amplify(n, a)
    integer :: n
    real(8) :: a(n)
    if (n > most) call complain
    a = gain * factor * a
    {}
  end subroutine
  subroutine complain
    call send(link, table)
  end subroutine
end module
"""
FACTORS = "module factors\nreal(8), parameter :: factor = {}\nend module\n"
TREE = {
    "src/model.f90": MODEL.format(""),
    "src/shared/factors.f90": FACTORS.format(2),
    "src/unrelated.f90": "subroutine unrelated\nthis is not Fortran\nend\n",
    "six.py": "def amplify(a): a *= 6",
    "nine.py": "def amplify(a): a *= 9",
}
CHECK = "--routine amplify --port six.py --port nine.py --set"


def test_only_what_the_routine_needs_must_build_and_an_edit_there_counts(check_files):
    before = check_files(TREE, "src", CHECK, "n=9")
    after = check_files({"src/shared/factors.f90": FACTORS.format(3)}, "src", CHECK, "n=9")

    assert before.verdicts == ["match", "mismatch"]
    assert after.verdicts == ["mismatch", "match"]


def test_a_procedure_that_needs_a_missing_module_fails_when_it_is_called(check_files):
    run = check_files(TREE, "src", CHECK, "n=60")

    assert run.status == 2
    assert "model.f90:18 could not be built" in run.err
    assert "the module comms is missing (used at model.f90:2)" in run.err


@pytest.mark.parametrize(
    ("statement", "error"),
    [("a = a / ranks", "'ranks'"), ("do concurrent (n = 1:2) nonsense; end do", "Syntax error in DO")],
)
def test_a_line_that_cannot_be_built_gives_its_own_error_first(check_files, statement, error):
    run = check_files(TREE | {"src/model.f90": MODEL.format(statement)}, "src", CHECK, "n=9")

    own, _, suspect = run.err.partition(", perhaps because ")
    assert run.status == 2
    assert "model.f90:15 could not be built" in own
    assert error in own
    assert suspect.startswith("the module comms is missing")


def test_implicit_typing_never_stands_in_for_a_missing_modules_constant(check_files):
    source = "subroutine amplify(n, a)\nuse comms\nreal(8) :: a(n)\na = (6 + offset) * a\nend\n"

    run = check_files(TREE | {"src/model.f90": source}, "src", CHECK, "n=9")

    assert run.status == 2
    assert "the module comms is missing" in run.err


def test_a_file_named_beside_the_folder_chooses_between_two_modules_of_one_name(check_files):
    files = TREE | {"src/tuned/factors.f90": FACTORS.format(3)}

    left_open = check_files(files, "src", CHECK, "n=9")
    chosen = check_files({}, "src src/tuned/factors.f90", CHECK, "n=9")

    assert left_open.verdicts == ["match", "mismatch"]
    assert "shared/factors.f90" in left_open.out
    assert chosen.verdicts == ["mismatch", "match"]
