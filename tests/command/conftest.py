import pytest
from click.testing import CliRunner

from hybrid.cli import main


@pytest.fixture
def hybrid(tmp_path, monkeypatch):
    """Runs a command line in an empty folder."""
    monkeypatch.chdir(tmp_path)
    return lambda line: CliRunner().invoke(main, line, catch_exceptions=False)
