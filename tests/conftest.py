import functools
import importlib.util
import os

import pytest
from hypothesis import HealthCheck, settings

from hybrid.device import select_device

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--hybrid-device", default="auto", help="auto, gpu, emulator or a GPU's number")


def pytest_configure(config):
    config.addinivalue_line("markers", "gpu: needs a real GPU")


def pytest_runtest_setup(item):
    if item.get_closest_marker("nvrtc") and not os.environ.get("CI") and not importlib.util.find_spec("cupy"):
        pytest.skip("needs CuPy and NVRTC")
    if item.get_closest_marker("gpu") and _device(item.config).kind != "gpu":
        pytest.skip(f"needs a GPU. {_device(item.config).reason}")


@functools.cache
def _device(config):
    return select_device(config.getoption("--hybrid-device"))


@pytest.fixture(scope="session")
def device(request):
    """The GPU if there is one, or else the emulator."""
    return _device(request.config)
