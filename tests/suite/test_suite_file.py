import click
import pytest

from hybrid.check.command import command
from hybrid.errors import InputError
from hybrid.suite.file import read_suite
from hybrid.suite.keys import arguments

BASE = '[defaults]\ngold = "a.f90"\nport = "a.cu"\n'


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "hybrid.toml").write_text(text, encoding)
        return read_suite(tmp_path / "hybrid.toml")

    return read


def test_a_check_replaces_the_defaults_but_adds_to_their_tables(read):
    text = f"""{BASE}set = {{ NX = 64, ny = 48 }}
        strict = true
        [check.one]
        port = ["b.cu", "c.py:f"]
        set = {{ nx = 8, "grid%dx" = 0.1, on = true }}
        shape = {{ u = ["0:nx", 3] }}
        range = {{ u = [0, 1e-3] }}
        define = ["MPI", "N=3"]
        block = [16, 4]
        strict = false
        ignore_unset = true
        port-flags = "-O2 -g"
        sweep = {{ "nx,ny" = [10, 12] }}
    """
    (entry,) = read(text.replace("\n", "\r\n"), "utf-8-sig")
    values = command.make_context("check", arguments(entry.settings)).params

    assert entry.inherited == {("set", "ny")}
    assert list(map(str, values["ports"])) == ["b.cu", "c.py:f"]
    assert values["values"] == {"nx": "8", "ny": "48", "grid%dx": "0.1", "on": "true"}
    assert (values["shapes"], values["ranges"]) == ({"u": "0:nx,3"}, {"u": "0:0.001"})
    assert (values["define"], values["block"], values["port_flags"]) == (("MPI", "N=3"), "16,4", "-O2 -g")
    assert (values["strict"], values["ignore_unset"]) == (False, True)
    assert (values["sweep"].names, values["sweep"].sizes) == (("nx", "ny"), (10, 11, 12))


def test_each_long_option_is_a_key(read):
    flags = [flag for each in command.params if isinstance(each, click.Option) for flag in each.opts]
    keys = [flag[2:] for flag in flags if flag.startswith("--")]
    entries = read(BASE + "".join(f"[check.{key}]\n{key} = 1979-05-27\n" for key in keys))

    assert [entry.mistake.partition(" is datetime")[0] for entry in entries] == keys


@pytest.mark.parametrize(
    ("line", "mistake"),
    [
        ('extnet = "n"', "extnet is not a key. Did you mean extent?"),
        ('steps = "3"', "steps is '3', but it must be a whole number."),
        ("strict = 1", "strict is 1, but it must be true or false."),
        ("routine = 3", "routine is 3, but it must be text."),
        ("port = [1]", "port is [1], but it must be text, or a list of texts."),
        ("set = 3", "set is 3, but it must be a table"),
        ("set = { u = [1, 2] }", "set.u is [1, 2], but it must be text or a number."),
        ("set = { physics.g = 9.8 }", "Put a name with a dot in quotes."),
        ("sweep = { m = [1, 2], n = [1, 2] }", "it must be a table with one name."),
        ("port = []", "it has no port."),
    ],
)
def test_a_mistake_breaks_only_its_check(read, line, mistake):
    broken, sound = read(f"{BASE}[check.a]\n{line}\n[check.b]")

    assert mistake in broken.mistake
    assert sound.mistake is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "has no checks"),
        ("[[check]]", "has no checks"),
        ("[checks.a]", r"checks at its top. Did you mean check\? Keys go under .* \[check.NAME\]"),
        ("[default]", "Did you mean defaults"),
        ("[defaults]\nglod = 1\n[check.a]", r"\[defaults\]: glod is not a key. Did you mean gold"),
        ("[check.a]\n[check.a]", "not TOML.*line 2"),
        ("a = " + "[" * 5000, "not TOML"),
    ],
)
def test_a_file_that_is_no_suite_is_refused(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)
