"""A routine of a library that is already built, as a port. It is called as Fortran would call the gold."""

import ctypes
import difflib
import mmap
import re
from collections.abc import Mapping
from pathlib import Path

from hybrid.case import Case
from hybrid.check.gold.routine import GoldRoutine
from hybrid.check.ports.host import UNTESTED_DIRECTIVES, HostPort
from hybrid.check.ports.spec import PortSpec
from hybrid.device import Device
from hybrid.device.elf import Symbol, defined_symbols, demangled
from hybrid.errors import InputError, UnavailableError
from hybrid.harness.execution import Ready
from hybrid.harness.protocol import Gold, Port
from hybrid.languages.c.host_function import Global, HostFunction, Prototype
from hybrid.languages.c.native import NativeFunction, base_of
from hybrid.languages.c.packing import Variable
from hybrid.languages.c.types import VOID, CType, Pointer, Row, Scalar
from hybrid.languages.fortran.interface.signature import Entity, Signature
from hybrid.operands import bytes_at
from hybrid.source_files import absolute

_PARALLEL_RUNTIMES = re.compile(rb"\0(GOACC_parallel|GOMP_(parallel|target)|__tgt_target|__kmpc_fork_call)")
_PLAIN_TYPES = ("integer", "real", "complex", "logical", "character")
_PLAIN_LAYOUTS = ("scalar", "explicit", "assumed_size")


def load_port(spec: PortSpec, gold: GoldRoutine) -> Port:
    return _LibraryPort(absolute(spec.file.path), spec, gold)


class _LibraryPort(HostPort):
    def __init__(self, path: Path, spec: PortSpec, gold: GoldRoutine) -> None:
        self._path, self._exported = path, _exported(path)
        self._symbol = self._routine(spec.file.name, gold.signature)
        self._prototype = _prototype(self._symbol.name, gold.signature)
        self._used = [gold.catalog.variables[key] for key in sorted(gold.usage.variables)]
        if gold.setup and self._find(gold.setup.name, gold.setup.module, "function"):
            raise InputError(
                f"{path.name} has the set-up routine {gold.setup.name}, which cannot be called in a library. "
                "Pass its source as the port, or export one routine that sets itself up."
            )
        super().__init__(
            self._symbol.name, gold.signature, self._load, spec.device, spec.pointers, is_emulable=False
        )
        if _has_directives(path):
            self.findings = [UNTESTED_DIRECTIVES]

    def prepare(self, gold: Gold, buffers: Case, device: Device) -> Ready:
        reached = {each.variable.name for each in self._function(self._chosen).globals}
        state = {
            name.rpartition(".")[2] for name in buffers if name not in {*buffers.positions, *buffers.scratch}
        }
        if lost := sorted((state & {each.name for each in self._used}) - reached):
            raise InputError(
                f"The gold takes or gives {', '.join(lost)} outside its arguments, and {self._path.name} "
                "exports no variable of that name and size. Pass its source as the port."
            )
        return super().prepare(gold, buffers, device)

    def _load(self, device: Device, is_first: bool) -> HostFunction:
        try:
            library = ctypes.CDLL(str(self._path))
        except OSError as error:
            raise UnavailableError(
                f"{self._path.name} cannot be loaded: {error}. Install what it lacks, or name that folder in "
                "LD_LIBRARY_PATH."
            ) from None
        method = f"{self._symbol.name} is called as Fortran would call the gold."
        base = base_of(library)
        function = NativeFunction(library, self._path, base + self._symbol.offset, self._prototype, method)
        function.globals = [
            Global(Variable(each.name, type, bytes_at(base + symbol.offset, symbol.size), True), True, False)
            for each in self._used
            if not (each.is_parameter or each.common or each.unsupported) and each.layout in _PLAIN_LAYOUTS
            if (symbol := self._find(each.name, each.owner, "variable"))
            and (type := _variable_type(each, symbol.size))
        ]
        return function

    def _routine(self, asked: str | None, gold: Signature) -> Symbol:
        exact = self._exported.get(asked or gold.binding or "")
        if exact and exact.kind == "function":
            return exact
        module, _, name = (asked or gold.name).lower().rpartition(".")
        if found := self._find(name, module or gold.module, "function"):
            return found
        functions = [each.name for each in self._exported.values() if each.kind == "function"]
        if mangled := [each for each in functions if name in each.lower() and each.startswith("_Z")]:
            raise InputError(
                f'{self._path.name} has {demangled(mangled[0])} under C++\'s name. Declare it extern "C".'
            )
        close = [each for each in functions if name in each.lower()] or difflib.get_close_matches(
            name, functions, 5, 0
        )
        raise InputError(
            f"{self._path.name} exports no routine named {name}. Name one with --port {self._path.name}:NAME"
            + (f", such as {', '.join(close[:5])}." if close else ".")
        )

    def _find(self, name: str, module: str | None, kind: str) -> Symbol | None:
        """Under the name of gfortran, flang, Intel's compilers, nvfortran, Cray's or C, in that order."""
        letter = "P" if kind == "function" else "E"
        in_module = [f"__{module}_MOD_{name}", f"_QM{module}{letter}{name}", f"{module}_mp_{name}_"]
        in_module += [f"{module}_{name}_", f"{name}${module}_"]
        found = (self._exported.get(each) for each in [*in_module * bool(module), f"{name}_", name])
        return next((each for each in found if each and each.kind == kind), None)


def _exported(path: Path) -> Mapping[str, Symbol]:
    from elftools.common.exceptions import ELFError

    try:
        return {each.name: each for each in defined_symbols(path, exported=True)}
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check its name.") from None
    except (ELFError, ValueError, OverflowError):
        raise InputError(f"{path} is not a shared library. Build it with -shared -fPIC.") from None


def _has_directives(path: Path) -> bool:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return bool(_PARALLEL_RUNTIMES.search(content))


def _prototype(name: str, gold: Signature) -> Prototype:
    for each in gold.buffers:
        is_text = each.type == "character"
        needs = {
            "a derived type": each.type not in _PLAIN_TYPES or each.unsupported,
            "a descriptor": each.layout not in _PLAIN_LAYOUTS
            or (is_text and gold.binding and not each.length),
            "a hidden argument": (each is gold.result and (each.rank or is_text))
            or (each.optional and each.by_value),
            "quadruple precision": each.type in ("real", "complex") and each.kind == 16,
        }
        if what := next((what for what, is_needed in needs.items() if is_needed), None):
            raise InputError(
                f"{each.name} of {gold.name} is passed with {what}, whose form is each compiler's own. "
                "Pass the port's source with --port-compiler, or check a routine that takes plain arrays."
            )
    parameters: list[tuple[str, CType]] = [
        (each.name, _element(each) if each.by_value else Pointer(_element(each), False))
        for each in gold.arguments
    ]
    strings = [each.name for each in gold.arguments if each.type == "character" and not gold.binding]
    parameters += [(f"the length of {each}", Scalar("i", 8)) for each in strings]
    return Prototype(name, tuple(parameters), _element(gold.result) if gold.result else VOID)


def _element(entity: Entity) -> Scalar:
    return Scalar("i", 1) if entity.type == "character" else Scalar(entity.dtype.kind, entity.dtype.itemsize)


def _variable_type(entity: Entity, size: int) -> CType | None:
    """None if the library's has another size."""
    element = _element(entity)
    if entity.rank or entity.type == "character":
        return None if size % element.size else Row(element, size // element.size)
    return element if size == element.size else None
