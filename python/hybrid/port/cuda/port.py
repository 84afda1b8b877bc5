"""A lone kernel as a port."""

import functools
from typing import Any

import numpy as np

from hybrid.device import Device
from hybrid.harness.adapters import with_running_call
from hybrid.harness.protocol import Arguments, Gold, Port, Ready
from hybrid.port.cuda.kernel import LoadedKernel
from hybrid.port.matching import match, value_of


class KernelPort(Port):
    def __init__(self, kernel: LoadedKernel, name: str | None = None) -> None:
        self.name = name or kernel.__name__
        self._kernel = kernel

    def prepare(self, gold: Gold, arguments: Arguments, device: Device) -> Ready:
        parameters = self._kernel._compiled(device).parameters
        names, note = match(self.name, [parameter.name for parameter in parameters], gold, arguments)
        values: list[Any] = []
        scalars = {}
        for parameter, name in zip(parameters, names, strict=True):
            value = value_of(name, gold, arguments)
            if parameter.is_pointer and np.isscalar(value):
                value = device.asarray(parameter.scalar(value), name)
                if parameter.is_written and name in arguments:
                    scalars[name] = value
            elif parameter.is_pointer and name not in arguments:
                value = device.asarray(value, name)
            values.append(value)
        launch = functools.partial(self._kernel, *values, device=device)
        return Ready(with_running_call(lambda: launch() or scalars, gold, arguments), note)
