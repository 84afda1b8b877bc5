import pytest

from hybrid import fortran
from hybrid.errors import UnavailableError
from hybrid.languages.fortran.build.build import Build
from hybrid.languages.fortran.build.variants import recipe
from hybrid.languages.fortran.compilers import gfortran
from hybrid.languages.fortran.text.sources import find_sources


@pytest.fixture
def install(write, tmp_path, monkeypatch):
    """Puts a stand-in for a gfortran on an otherwise empty PATH."""
    monkeypatch.setenv("PATH", str(tmp_path))
    for name in ("FC", "HYBRID_GFORTRAN"):
        monkeypatch.delenv(name, raising=False)

    def install(name, version, otherwise=""):
        banner = f"GNU Fortran (Spack GCC 1.2) {version} 20210514 (Red Hat 99.5.0-4)"
        write(name, f'#!/bin/sh\n[ "$1" = --version ] && echo "{banner}" && exit\n{otherwise}').chmod(0o755)

    return install


def test_an_old_gfortran_is_refused_by_name_unless_a_newer_is_installed(install, monkeypatch):
    install("gfortran", "8.5.0")
    with pytest.raises(UnavailableError, match="gfortran is gfortran 8, and hybrid needs 10 or later"):
        gfortran()

    install("gfortran-11", "11.4.0")
    install("gfortran-13", "13.2.0")
    assert gfortran().release == 13
    monkeypatch.setenv("HYBRID_GFORTRAN", "gfortran-11")
    assert gfortran().release == 11
    monkeypatch.setenv("HYBRID_GFORTRAN", "gfortran-12")
    with pytest.raises(UnavailableError, match="names gfortran-12, which is not a gfortran"):
        gfortran()


@pytest.mark.parametrize(
    "failure",
    [
        "gfortran: fatal error: cannot execute 'f951': execvp: No such file or directory",
        "f951: error while loading shared libraries: libmpfr.so.6",
        "a.f90:2:3: Fatal Error: error writing to /tmp/cc.s: No space left on device",
    ],
)
def test_a_broken_gfortran_shows_its_own_error(install, write, failure):
    install("gfortran", "12.1.0", f'echo "{failure}" >&2; exit 1')

    with pytest.raises(UnavailableError, match=f"no fault of the sources: {failure}"):
        fortran.load(write("a.f90", "subroutine a\nend\n"))


LAPSED = "echo the licence has lapsed >&2; exit 1"
ITS_OWN_ERROR = r"does not work here.*\nthe licence has lapsed"


@pytest.mark.parametrize(
    ("tool", "script", "words"),
    [
        ("as", LAPSED, ITS_OWN_ERROR),
        # GCC seeks a linker by this name first, so it is run even where gfortran brings an `ld` of its own.
        ("real-ld", LAPSED, ITS_OWN_ERROR),
        ("FC", LAPSED, ITS_OWN_ERROR),
        ("FC", "exit 0", "FC builds nothing"),
        ("HYBRID_GFORTRAN", LAPSED, ITS_OWN_ERROR),
    ],
)
def test_a_broken_tool_is_blamed_and_not_the_source(write, tmp_path, monkeypatch, tool, script, words):
    write(tool, f"#!/bin/sh\n{script}").chmod(0o755)
    if tool.isupper():
        monkeypatch.setenv(tool, str(tmp_path / tool))
    else:
        # A gfortran with an assembler and a linker of its own would not look on the PATH.
        monkeypatch.setenv("COMPILER_PATH", str(tmp_path))

    with pytest.raises(UnavailableError, match=words):
        Build(find_sources([write("a.f90", "subroutine a\nend\n")]), recipe("port"))
