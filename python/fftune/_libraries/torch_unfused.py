"""Derivatives of expressions, which PyTorch takes: where one is needed, the expression leaves the
operation and is computed by PyTorch's own operators. A weighting by constants stays fused."""

import operator
from collections.abc import Callable, Sequence

import torch
from torch.autograd import forward_ad

from fftune import _expressions, _numbers, _options, _request
from fftune._expressions import VALUE, Step
from fftune._libraries.base import Array
from fftune._libraries.torch import LIBRARY
from fftune._libraries.torch_gradients import Apply
from fftune._operation import COSINE_AND_SINE, Operation, spectrum_extents, writes_complex


def _abs2(x: Array) -> Array:
    return x.real.square() + x.imag.square() if x.is_complex() else x.square()


_FUNCTIONS: dict[str, Callable[..., Array]] = {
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
    "conj": LIBRARY.conjugate,
    "real": torch.real,
    "imag": lambda x: x.imag if x.is_complex() else torch.zeros_like(x),
    "abs": torch.abs,
    "abs2": _abs2,
    "sqrt": torch.sqrt,
    "exp": torch.exp,
    "log": torch.log,
    "sin": torch.sin,
    "cos": torch.cos,
    "min": torch.minimum,
    "max": torch.maximum,
    "where": lambda condition, *choices: torch.where(condition != 0, *choices),
}


def is_constant(tensor: Array) -> bool:
    return not (tensor.requires_grad and torch.is_grad_enabled()) and forward_ad._current_level < 0


class Expressions:
    """Those of one operation on its tensors."""

    def __init__(self, operation: Operation, operands: Sequence[Array]) -> None:
        named = operation.named(operands)
        self.operation, self.filters = operation, operands[: len(operands) - len(named)]
        self.named = dict(zip(operation.names, named, strict=True))
        declared = _options.declared(LIBRARY, operation.names, named)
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
        factors = [self.named[name] for name in _expressions.names(steps) - {VALUE}]
        is_alone = not self.filters and place != "spectrum"
        # The adjoint's own weights are operands too.
        has_room = len(self.named) + 2 * len(self.operation.axes) <= _request.MOST_OPERANDS
        is_weighting = _expressions.is_weighting(steps)
        return is_alone and has_room and is_weighting and all(map(is_constant, factors))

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
        values: list[Array] = []
        for function, of, is_real in steps:
            dtype = LIBRARY.dtype(self._full_type(is_real))
            if function == "name":
                value = x if of == VALUE else self.named[of]
            elif function == "number":
                value = torch.full((), of, dtype=dtype, device=x.device)
            elif function == "**" and steps[of[1]].function == "number":
                # Only then does PyTorch multiply, and not take logarithms.
                value = values[of[0]] ** steps[of[1]].of
            else:
                value = _FUNCTIONS[function](*(values[at] for at in of))
            values.append(value.to(dtype))
        return values[-1].broadcast_to(x.shape)

    def _after_load(self, apply: Apply, x: Array) -> Array:
        operation = self.operation
        if operation.input_hop:
            axis = operation.axes[0]
            x = x.unfold(axis - 1, operation.input_extents[0], operation.input_hop).movedim(
                -1, axis
            )
        input_type = self._full_type(self.steps["load"][-1].is_real)
        rest = operation._replace(load=None, input_type=input_type, input_hop=0)
        return self._apply_part(apply, rest, self._evaluated("load", x))

    def _before_store(self, apply: Apply, x: Array) -> Array:
        operation = self.operation
        has_two_parts = operation.kind in COSINE_AND_SINE and x.is_complex() and not self.steps
        is_real = not (writes_complex(operation.kind) or has_two_parts)
        rest = operation._replace(
            store=None, output_type=self._full_type(is_real), sum=(), output_hop=0
        )
        results = self._apply_part(apply, rest, x)
        if "store" in self.steps:
            results = self._evaluated("store", results)
        if operation.sum:
            results = results.sum(operation.sum)
        if operation.output_hop:
            axis, (extent,) = operation.axes[0], operation.output_extents
            shape, frames = operation.output_shape(x.shape), results.movedim(axis, -1)
            results = torch.ops.aten.unfold_backward(
                frames, shape, axis - 1, extent, operation.output_hop
            )
        return LIBRARY.converted(results, operation.output_type)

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
            input_type=LIBRARY.dtype_name(spectrum.dtype),
            inverse=True,
            input_shift=False,
            load=None,
            spectrum=None,
            input_hop=0,
        )
        return self._apply_part(apply, inverse, spectrum)
