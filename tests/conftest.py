import importlib.util
import os

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if item.get_closest_marker("nvrtc") and not os.environ.get("CI") and not importlib.util.find_spec("cupy"):
        pytest.skip("needs CuPy and NVRTC")


@pytest.fixture(scope="session")
def device(hybrid_device):
    """The GPU if there is one, or else the emulator."""
    return hybrid_device
