import pytest

from hybrid.spmv.files import read_matrix


@pytest.fixture
def read(tmp_path):
    """Save text or bytes as a file with no telling suffix, and read it."""

    def save_and_read(content, **options):
        path = tmp_path / "input"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_matrix(path, **options)

    return save_and_read
