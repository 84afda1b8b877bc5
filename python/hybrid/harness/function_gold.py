"""Any Python callable as the gold."""

import inspect
from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np

from hybrid.errors import GoldError, InputError, UnavailableError
from hybrid.harness import calling
from hybrid.harness.buffers import is_sparse
from hybrid.harness.chunks import memory_order
from hybrid.harness.derived import DerivedGold
from hybrid.harness.protocol import Arguments, Blank, Call, Inputs
from hybrid.harness.scale import Truth
from hybrid.operands import host_array


class FunctionGold(DerivedGold):
    """`bind` calls it once, to learn what it returns."""

    language = "Python"

    def __init__(self, function: Callable[..., Any], scratch: Collection[str] = ()) -> None:
        super().__init__(str(getattr(function, "__name__", type(function).__name__)), scratch)
        self._function = function
        self._positional: list[str] = []
        self._keywords: list[str] = []
        self._results: list[str] = []
        self._has_names = False

    def bind(self, inputs: Inputs) -> Arguments:
        parameters = calling.named_parameters(self._function)
        in_order = [parameter.name for parameter in parameters if parameter.kind != parameter.KEYWORD_ONLY]
        self._has_names = isinstance(inputs, Mapping)
        if isinstance(inputs, Mapping):
            count = next((n for n, name in enumerate(in_order) if name not in inputs), len(in_order))
            self._positional = in_order[:count]
            self._keywords = [name for name in inputs if name not in self._positional]
            values = [inputs[name] for name in (*self._positional, *self._keywords)]
        else:
            numbered = [f"argument{number + 1}" for number in range(len(in_order), len(inputs))]
            self._positional, values = [*in_order[: len(inputs)], *numbered], list(inputs)
        names = [*self._positional, *self._keywords]
        if not calling.accepts(self._function, len(self._positional), self._keywords):
            raise TypeError(
                f"The gold is {self.name}{inspect.signature(self._function)}, "
                f"but inputs holds {', '.join(names) or 'nothing'}."
            )
        arguments = {name: _checked(name, value) for name, value in zip(names, values, strict=True)}
        arguments |= self._blank_results(arguments)
        self.check_scratch(arguments)
        return arguments

    def prepare(self, arguments: Arguments) -> Call:
        return lambda: calling.name_results(self._call(arguments), [self._results], arguments)

    def prepare_function(self, function: Callable[..., Any], arguments: Arguments) -> Call:
        positional, keywords = self._positional, self._keywords
        inputs = {name: arguments[name] for name in (*positional, *keywords)}
        if self._has_names and (named := calling.by_name(function, inputs.get)):
            positional, keywords = [], list(named)
        elif not calling.accepts(function, len(positional), keywords):
            positional, keywords = (self._judged(names) for names in (positional, keywords))
        if not calling.accepts(function, len(positional), keywords):
            raise InputError(
                f"The port takes {inspect.signature(function)}, but is called as the gold is, "
                f"with {', '.join(inputs)}."
            )
        values, named = [inputs[name] for name in positional], {name: inputs[name] for name in keywords}
        choices = [self._results, self._judged(self._results)]
        return lambda: calling.name_results(function(*values, **named), choices, arguments)

    def truth(self, arguments: Arguments) -> Truth:
        raise UnavailableError("A Python gold has no build in higher precision.")

    def _judged(self, names: list[str]) -> list[str]:
        return [name for name in names if name not in self.scratch]

    def _call(self, arguments: Arguments) -> Any:
        positional = [arguments[name] for name in self._positional]
        try:
            return self._function(*positional, **{name: arguments[name] for name in self._keywords})
        except Exception as error:
            raise GoldError(f"The gold failed with {type(error).__name__}: {error}") from error

    def _blank_results(self, arguments: Arguments) -> dict[str, Blank]:
        results: dict[str, Any] = {}

        def call_and_keep(buffers: Arguments) -> None:
            results.update(_named(self._call(buffers), arguments))

        self.evaluate(arguments, lambda buffers: lambda: call_and_keep(buffers))
        self._results = list(results)
        arrays = {name: host_array(value, f"The gold's {name}") for name, value in results.items()}
        return {name: Blank(array.shape, array.dtype, memory_order(array)) for name, array in arrays.items()}


def _named(returned: Any, taken: Collection[str]) -> dict[str, Any]:
    if isinstance(returned, Mapping):
        if clashes := [name for name in returned if name in taken]:
            raise TypeError(f"The gold returns {clashes[0]}, which is also an input. Return a tuple.")
        return dict(returned)
    stem = "returned" if any(name.startswith("result") for name in taken) else "result"
    if isinstance(returned, tuple) or (isinstance(returned, list) and all(map(np.ndim, returned))):
        return {f"{stem}{number}": value for number, value in enumerate(returned, 1) if value is not None}
    return {} if returned is None else {stem: returned}


def _checked(name: str, value: Any) -> Any:
    if is_sparse(value):
        return value.tocsr()
    if isinstance(value, np.ndarray | list):
        return host_array(value, name)
    if isinstance(value, Mapping):
        members = list(value.values())
    else:
        members = list(value if isinstance(value, tuple) else getattr(value, "__dict__", {}).values())
    if any(isinstance(member, np.ndarray) for member in members):
        raise TypeError(
            f"{name} is a {type(value).__name__} that holds arrays, which could not be guarded or judged. "
            "Pass each array as an input of its own."
        )
    return value
