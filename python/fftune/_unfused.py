"""Derivatives of expressions, which the array library takes: where one is needed, the expression
leaves the operation, and the library computes it. A weighting by constants stays fused."""

import operator
from collections.abc import Callable, Sequence

from fftune import _expressions, _numbers, _options, _request
from fftune._expressions import VALUE, Step
from fftune._gradients import Apply
from fftune._libraries import Array, Library
from fftune._operation import Operation, spectrum_extents, writes_complex

_OPERATORS: dict[str, Callable[..., Array]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
    "+": operator.add,
    "-": lambda *terms: operator.sub(*terms) if len(terms) == 2 else -terms[0],
    "*": operator.mul,
    "/": operator.truediv,
    "**": operator.pow,
}
# The other functions have their own names in every library.
_RENAMED = {"min": "minimum", "max": "maximum"}


def _called(library: Library, function: str, first: Array, *others: Array) -> Array:
    xp, is_complex = library.xp, _numbers.is_complex(library.dtype_name(first.dtype))
    if function in _OPERATORS:
        return _OPERATORS[function](first, *others)
    if function == "conj":
        return library.conjugate(first)
    if function == "imag" and not is_complex:
        return xp.zeros_like(first)
    if function == "abs2":
        return xp.square(first.real) + xp.square(first.imag) if is_complex else xp.square(first)
    return getattr(xp, _RENAMED.get(function, function))(first, *others)


class Expressions:
    """Those of one operation. Its input is no more than is read, and as large as any operand."""

    def __init__(
        self,
        library: Library,
        operation: Operation,
        operands: Sequence[Array],
        are_constant: Sequence[bool],
    ) -> None:
        flags = zip(operation.names, operation.named(are_constant), strict=True)
        self.library, self.varying = library, {name for name, flag in flags if not flag}
        named = operation.named(operands)
        self.operation, self.filters = operation, operands[: len(operands) - len(named)]
        self.named = dict(zip(operation.names, named, strict=True))
        declared = _options.declared(library, operation.names, named)
        takes_real = {
            "load": not _numbers.is_complex(operation.input_type),
            "spectrum": False,
            "store": not writes_complex(operation.kind),
        }
        self.steps = {
            place: _expressions.steps(place, getattr(operation, place), is_real, declared)
            for place, is_real in takes_real.items()
            if getattr(operation, place) is not None
        }

    def stays_fused(self, place: str) -> bool:
        if place not in self.steps:
            return True
        steps = self.steps[place]
        has_constant_factors = not _expressions.names(steps) & self.varying
        is_alone = not self.filters and place != "spectrum"
        # The adjoint's own weights are operands too.
        has_room = len(self.named) + 2 * len(self.operation.axes) <= _request.MOST_OPERANDS
        is_weighting = _expressions.is_weighting(steps)
        return is_alone and has_room and is_weighting and has_constant_factors

    def have_an_adjoint(self) -> bool:
        return not self.operation.sum and all(map(self.stays_fused, self.steps))

    def unfused(self, apply: Apply, x: Array) -> Array:
        """Takes out the first part that has no adjoint. `apply` comes back for any others."""
        if not self.stays_fused("load"):
            return self._after_load(apply, x)
        if self.operation.sum or not self.stays_fused("store"):
            return self._before_store(apply, x)
        return self._around_spectrum(apply, x)

    def _apply_part(self, apply: Apply, part: Operation, x: Array) -> Array:
        kept = [steps for place, steps in self.steps.items() if getattr(part, place) is not None]
        used = set().union(*map(_expressions.names, kept))
        named = {name: tensor for name, tensor in self.named.items() if name in used}
        part = part._replace(names=tuple(named), recipe=None)
        return apply(part, x, (*self.filters, *named.values()))

    def _full_type(self, is_real: bool) -> str:
        return _numbers.in_precision(self.operation.output_type, not is_real)

    def _evaluated(self, place: str, x: Array) -> Array:
        steps: tuple[Step, ...] = self.steps[place]
        library = self.library
        values: list[Array] = []
        for function, of, is_real in steps:
            dtype = self._full_type(is_real)
            if function == "name":
                value = x if of == VALUE else self.named[of]
            elif function == "number":
                value = library.number(x, of, dtype)
            elif function == "**" and steps[of[1]].function == "number":
                # Only then do the libraries multiply, and not take logarithms.
                power = steps[of[1]].of
                is_whole = steps[of[1]].is_real and power.is_integer() and abs(power) < 2**31
                value = values[of[0]] ** (int(power) if is_whole else power)
            elif function == "where":
                # PyTorch has no gradient for a real choice beside a complex one.
                choices = (library.converted(values[at], dtype) for at in of[1:])
                value = library.xp.where(values[of[0]] != 0, *choices)
            else:
                value = _called(library, function, *(values[at] for at in of))
            values.append(library.converted(value, dtype))
        return library.broadcast(values[-1], x.shape)

    def _after_load(self, apply: Apply, x: Array) -> Array:
        operation = self.operation
        if operation.input_hop:
            (axis,), (extent,) = operation.axes, operation.input_extents
            x = self.library.frames(x, extent, operation.input_hop, axis - 1)
        input_type = self._full_type(self.steps["load"][-1].is_real)
        rest = operation._replace(load=None, input_type=input_type, input_hop=0)
        return self._apply_part(apply, rest, self._evaluated("load", x))

    def _before_store(self, apply: Apply, x: Array) -> Array:
        operation = self.operation
        is_real = not (writes_complex(operation.kind) or _request.has_two_parts(operation))
        rest = operation._replace(
            store=None, output_type=self._full_type(is_real), sum=(), output_hop=0
        )
        results = self._apply_part(apply, rest, x)
        if "store" in self.steps:
            results = self._evaluated("store", results)
        if operation.sum:
            results = results.sum(operation.sum)
        if operation.output_hop:
            results = self.library.overlapped(results, operation.output_hop, operation.axes[0] - 1)
        return self.library.converted(results, operation.output_type)

    def _around_spectrum(self, apply: Apply, x: Array) -> Array:
        operation, is_real = self.operation, self.operation.kind == "rconv"
        extents = spectrum_extents(operation.kind, operation.lengths)
        forward = operation._replace(
            kind="r2c" if is_real else "c2c",
            output_extents=extents,
            output_type=self._full_type(False),
            scale=1.0,
            normalization=0.0,
            output_shift=False,
            spectrum=None,
            store=None,
            output_hop=0,
        )
        spectrum = self._evaluated("spectrum", self._apply_part(apply, forward, x))
        inverse = operation._replace(
            kind="c2r" if is_real else "c2c",
            input_extents=extents,
            input_type=self.library.dtype_name(spectrum.dtype),
            inverse=True,
            input_shift=False,
            load=None,
            spectrum=None,
            input_hop=0,
        )
        return self._apply_part(apply, inverse, spectrum)
