"""Run a gold or a port on guarded buffers, and trust nothing that it does."""

import contextlib
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from hybrid.device import Device, select_device
from hybrid.errors import GoldError
from hybrid.harness import watchdog
from hybrid.harness.buffers import Workspace
from hybrid.harness.protocol import Arguments, Blank, Gold, Outputs, Ready
from hybrid.operands import HostArray, is_on_gpu


def host() -> Device:
    """Host memory, as a device."""
    return select_device("emulator")


def to_host(value: Any) -> Any:
    """A GPU array or matrix as its NumPy or SciPy twin, and any other value as it is."""
    if type(value).__module__.startswith("cupyx.scipy.sparse"):
        return value.get()
    if is_on_gpu(value):
        import cupy

        return cupy.from_dlpack(value).get(order="A")
    return value


@dataclass(frozen=True)
class Aftermath:
    """What one call left behind."""

    outputs: Outputs
    """What it returned, its blanks, and each array that it changed."""
    overruns: list[str]

    def require_no_overruns(self) -> None:
        """For a call of the gold."""
        if self.overruns:
            raise GoldError(
                f"The gold wrote {' and '.join(self.overruns)}. Check the sizes that it was given."
            )


class Runner:
    """One gold or port, with its own buffers, and the time that each stage last took."""

    def __init__(
        self, gold: Gold, prepare: Callable[[Arguments], Ready], arguments: Arguments, device: Device
    ) -> None:
        self.device = device
        self.workspace = Workspace(device, arguments)
        self.stage_seconds: dict[str, float] = {}
        self._prepare = prepare
        self._resident = [name for name in self.workspace.names if name in gold.resident]
        self._per_call = [name for name in self.workspace.names if name not in gold.resident]

    def set_up(self, arguments: Arguments) -> None:
        """Upload what stays on the device, and let the port analyse it."""
        self.arguments = arguments
        plain = {name: value for name, value in arguments.items() if name not in self.workspace.names}
        self.workspace.arguments.update(plain)
        self.blanks = [name for name in self._per_call if isinstance(arguments[name], Blank)]
        self.uploads = [name for name in self._per_call if name not in self.blanks]
        with self._stage("upload_once"):
            self.workspace.fill(arguments, self._resident)
        with self._stage("analysis"):
            self.ready = self._prepare(self.workspace.arguments)

    def run(self) -> Aftermath:
        self.workspace.fill(self.arguments, self.blanks)
        with self._stage("upload"):
            self.workspace.fill(self.arguments, self.uploads)
        with self._stage("compute"):
            returned = self.ready.call() or {}
        changed = [
            name
            for name in (*self._resident, *self.uploads)
            if not self.workspace.holds(name, self.arguments[name])
        ]
        with self._stage("download"):
            outputs = self.download([*self.blanks, *changed], returned)
        # Of a sparse matrix, only the values can be an output.
        scrambled = [name for name in changed if not self.workspace.holds(name, self.arguments[name], skip=1)]
        return Aftermath(
            outputs, [*self.workspace.overruns(), *(f"into the indices of {name}" for name in scrambled)]
        )

    def download(self, names: list[str], returned: Mapping[str, Any], into: Outputs | None = None) -> Outputs:
        """Host copies of the named buffers, and of what the call returned in their place or beside them."""
        buffers = self.workspace.arguments
        apart = {name: value for name, value in returned.items() if value is not buffers.get(name)}
        outputs = {
            name: self.workspace.read(name, (into or {}).get(name)) for name in names if name not in apart
        }
        return outputs | {name: _own_copy(value) for name, value in apart.items()}

    @contextlib.contextmanager
    def _stage(self, name: str) -> Iterator[None]:
        with watchdog.one_call():
            start, compiled = time.perf_counter(), self.device.compile_seconds
            yield
            self.device.synchronize()
            seconds = time.perf_counter() - start
        self.stage_seconds[name] = seconds - (self.device.compile_seconds - compiled)


def _own_copy(value: Any) -> HostArray:
    if np.ma.is_masked(value):
        raise TypeError("A result has masked elements, which cannot be judged. Return its filled() array.")
    return np.asarray(to_host(value)) if is_on_gpu(value) else np.array(value)
