"""`hybrid.gpu.load`, and the kernel that it returns."""

import operator
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any

import numpy as np

from hybrid.case import running_case
from hybrid.device import Device, DeviceChoice, ceil_div, device_for
from hybrid.device.emulator.conditions import is_afresh
from hybrid.errors import InputError
from hybrid.languages.c.case_values import CaseValues, set_by_name
from hybrid.languages.c.object_values import check_object, in_object, is_object, store_in_object
from hybrid.languages.c.options import Options
from hybrid.languages.c.packing import Packing
from hybrid.languages.c.slot import Slot
from hybrid.languages.cuda.compiled import Compiled, compile_kernel
from hybrid.languages.cuda.reader import CudaFile, read_cuda
from hybrid.operands import HostArray
from hybrid.sizes import Constant, Expression, parse_sizes, size_of
from hybrid.source_files import Folders, Macros, StrPath, absolute, include_folders, list_macros

Axes = int | str | Sequence[int | str]

_DEFAULT_BLOCKS = {1: (256,), 2: (32, 8), 3: (32, 4, 2)}
_MOST_THREADS = 1024

_launches: ContextVar[int] = ContextVar("loaded_launches", default=0)


def load(
    file: StrPath,
    name: str | None = None,
    *,
    extent: Axes | None = None,
    block: Axes | None = None,
    shared: int | str = 0,
    include: Folders = (),
    define: Macros = (),
) -> "LoadedKernel":
    """Read a kernel from a CUDA file, which may hold host code too. It is compiled on first use.

    Parameters
    ----------
    file : path
    name : str, optional
        Such as ``"relax"`` or ``"scale<float>"``. A file's only kernel needs none.
    extent : size or tuple of sizes, optional
        The total threads along each axis, which is rounded up to whole blocks. A size is a number, or a
        formula such as ``"nx-2"`` that names parameters or inputs.
    block : size or tuple of sizes, optional
        The threads of a block. The default is 256, (32, 8) or (32, 4, 2).
    shared : size
        The bytes of dynamic shared memory.
    include, define
        As for ``-I`` and ``-D``.

    Returns
    -------
    LoadedKernel
        A port for `hybrid.compare`. Call it to launch it: ``kernel(*arguments, extent=..., block=...)``.

    Raises
    ------
    ValueError
        If the file cannot be read, or has no such kernel.
    """
    source = read_cuda(absolute(file), Options(tuple(include_folders(include)), list_macros(define)))
    return LoadedKernel(source, name, extent, block, shared)


def launch_count() -> int:
    """How many loaded kernels this thread has launched."""
    return _launches.get()


class LoadedKernel:
    """A kernel from `hybrid.gpu.load`."""

    def __init__(
        self, file: CudaFile, name: str | None, extent: Axes | None, block: Axes | None, shared: int | str
    ) -> None:
        self._file, self._definition = file, file.choose(name, file.kernels, "kernel")
        self._parameters = self._definition.declaration.parameters()
        self.__name__ = self._definition.instance(name)
        self._extent, self._block, self._shared = _axes(extent), _axes(block), _axes(shared)
        self._by_device: dict[tuple[Device, bool], Compiled] = {}

    def __repr__(self) -> str:
        return f"<kernel {self.__name__}({', '.join(self._parameters)}) of {self._file.path.name}>"

    def __call__(
        self,
        /,
        *arguments: Any,
        extent: Axes | None = None,
        block: Axes | None = None,
        shared: int | str | None = None,
        device: DeviceChoice | None = None,
        **variables: Any,
    ) -> None:
        """Launch the kernel on one argument for each of its parameters.

        Arrays reach it in Fortran order, and what it writes reaches them. A struct is a dict, or any object
        with attributes. `extent`, `block` and `shared` replace those given to `load`. Other keywords set
        ``__constant__`` and ``__device__`` variables. The default `device` is the GPU or, inside
        `hybrid.compare`, the one that it chose.
        """
        chosen, case = device_for(device, *arguments), running_case.get()
        compiled = self._compiled(chosen)
        parameters = compiled.prototype.parameters
        if len(arguments) != len(parameters):
            raise InputError(f"{self!r} takes {len(parameters)} arguments, but got {len(arguments)}.")
        if unknown := variables.keys() - {each.variable.name for each in compiled.globals}:
            raise InputError(f"{self.__name__} reads no __constant__ variable named {', '.join(unknown)}.")

        with chosen.active():
            packing, values = Packing(self.__name__, chosen), []
            for (name, type), value in zip(parameters, arguments, strict=True):
                check_object(Slot(self.__name__, name, type), value)
                values.append(packing.argument(name, type, in_object(value)))
            for each in compiled.globals:
                if (value := variables.get(each.variable.name)) is not None:
                    check_object(Slot(self.__name__, each.variable.name, each.variable.type), value)
                    packing.variable(each.variable, in_object(value))
                else:
                    # The kernels of one port may pass a result on through a variable of the same name.
                    outputs = () if each.is_constant else case.outputs & {*case.positions}
                    set_by_name(
                        packing, each, CaseValues(case, chosen, each.has_value, outputs), is_needed=True
                    )
            self._launch(chosen, packing, values, _axes(extent), _axes(block), _axes(shared))
            structs = {
                name: value
                for (name, _), value in zip(parameters, arguments, strict=True)
                if is_object(value)
            }
            for path, scalar in packing.changed_scalars(structs).items():
                store_in_object(structs[path[0]], path, scalar)

    def _launch(
        self,
        device: Device,
        packing: Packing,
        arguments: Sequence[HostArray],
        extent: tuple[Expression, ...] = (),
        block: tuple[Expression, ...] = (),
        shared: tuple[Expression, ...] = (),
    ) -> None:
        def find(name: str) -> Any:
            return packing.values[name] if name in packing.values else running_case.get().find(name)

        grid, threads = self._geometry(extent, block, find)
        shared_bytes = size_of((shared or self._shared)[0], find)
        _launches.set(_launches.get() + 1)
        packing.copy_in()
        self._compiled(device).launch(
            grid, threads, *(each.tobytes() for each in arguments), shared=shared_bytes
        )
        packing.copy_out()

    def _size_names(self) -> list[str]:
        return [name for size in (*self._extent, *self._block, *self._shared) for name in size.names]

    def _compiled(self, device: Device) -> Compiled:
        if (key := (device, is_afresh.get())) not in self._by_device:
            # What has been built for a GPU needs no other voucher.
            self._by_device[key] = compile_kernel(self._file, self.__name__, device, not self._by_device)
        return self._by_device[key]

    def _geometry(
        self, extent: tuple[Expression, ...], block: tuple[Expression, ...], find: Callable[[str], Any]
    ) -> tuple[tuple[int, ...], tuple[int, ...]]:
        extent = extent or self._extent
        if not extent:
            raise InputError(
                f"{self.__name__} needs an extent: the total threads along each axis, such as nx,ny."
            )
        sizes = [size_of(size, find) for size in extent]
        threads = [size_of(size, find) for size in block or self._block or _axes(_DEFAULT_BLOCKS[len(sizes)])]
        if not 0 < np.prod(threads, dtype=object) <= _MOST_THREADS:
            raise InputError(f"A block of {threads} is refused. It may have 1 to {_MOST_THREADS} threads.")
        sizes += [1] * (len(threads) - len(sizes))
        threads += [1] * (len(sizes) - len(threads))
        return tuple(map(ceil_div, sizes, threads)), tuple(threads)


def _axes(axes: Axes | None) -> tuple[Expression, ...]:
    if axes is None:
        return ()
    parts = axes if isinstance(axes, Sequence) and not isinstance(axes, str) else [axes]
    sizes = tuple(
        size
        for part in parts
        for size in (parse_sizes(part) if isinstance(part, str) else [Constant(operator.index(part))])
    )
    if not 1 <= len(sizes) <= 3:
        raise InputError(f"{axes!r} has {len(sizes)} axes. A launch has 1, 2 or 3.")
    return sizes
