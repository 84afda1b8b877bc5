"""docs/commands.md names all that the commands take and write. `check` has a page of its own."""

import dataclasses
import re
from pathlib import Path

import click
import pytest

from hybrid.cli import main
from hybrid.report import record

MANUAL = (Path(__file__).parents[2] / "docs" / "commands.md").read_text()


@pytest.mark.parametrize("name", [name for name in main.list_commands(None) if name != "check"])
def test_every_option_is_in_the_manual(name):
    options = [each.opts for each in main.get_command(None, name).params if isinstance(each, click.Option)]

    assert f"`{name}`" in MANUAL
    assert [
        spellings for spellings in options if not set(spellings) & set(re.findall(r"-[\w-]+", MANUAL))
    ] == []


def test_every_json_field_is_in_the_manual():
    kinds = [kind for kind in vars(record).values() if dataclasses.is_dataclass(kind)]
    fields = {field.name for kind in kinds for field in dataclasses.fields(kind)}

    assert "speedup_compute" in fields
    assert fields - set(re.findall(r"`(\w+)`", MANUAL)) == set()
