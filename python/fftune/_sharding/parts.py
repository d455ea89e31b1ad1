"""The operations that together make up one over several axes."""

import math
import re
from collections.abc import Sequence
from typing import Any

from fftune import _filters, _numbers
from fftune._libraries import Array, Library
from fftune._operation import (
    CONVOLUTIONS,
    COSINE_AND_SINE,
    Operation,
    Shape,
    spectrum_extents,
)
from fftune._request import has_two_parts


def halved_axis(operation: Operation) -> frozenset[int]:
    return frozenset(operation.axes[-1:] if operation.kind in ("r2c", "c2r", "rconv") else ())


def _along(operation: Operation, axes: frozenset[int]) -> Operation:
    """Its work along some axes, on the values between the first part and the last."""
    places = [at for at, axis in enumerate(operation.axes) if axis in axes]

    def its(each: Shape) -> Shape:
        return tuple(each[at] for at in places)

    kind, is_complex = operation.kind, True
    if halved_axis(operation) - axes:
        kind = "conv" if kind == "rconv" else "c2c"
    if kind in COSINE_AND_SINE:
        is_complex = has_two_parts(operation)
    between = _numbers.in_precision(operation.output_type, is_complex)
    return Operation(
        kind,
        its(operation.axes),
        its(operation.lengths),
        its(operation.input_extents),
        its(operation.output_extents),
        input_type=between,
        output_type=between,
        inverse=operation.inverse,
        input_shift=operation.input_shift,
        output_shift=operation.output_shift,
        orthogonalize=operation.orthogonalize,
        spectrum=operation.spectrum,
        adjoint=operation.adjoint,
    )


def _halves(convolution: Operation) -> tuple[Operation, Operation]:
    """The transforms there and back."""
    extents = spectrum_extents(convolution.kind, convolution.lengths)
    there, back = ("r2c", "c2r") if convolution.kind == "rconv" else ("c2c", "c2c")
    bare = convolution._replace(spectrum=None)
    return (
        bare._replace(kind=there, output_extents=extents, output_shift=False),
        bare._replace(kind=back, input_extents=extents, input_shift=False, inverse=True),
    )


def split(operation: Operation, groups: Sequence[frozenset[int]]) -> list[Operation]:
    """One for each group of axes. A convolution's groups lead to its spectrum, and then back."""
    if len(groups) == 1:
        return [operation]
    if operation.recipe is not None:
        raise ValueError("a recipe is for one plan, and this sharded array needs several")
    wholes = [operation] * len(groups)
    if operation.kind in CONVOLUTIONS:
        (there, back), count = _halves(operation), len(groups) // 2
        wholes = [there] * count + [operation] + [back] * count
    parts = [_along(whole, axes) for whole, axes in zip(wholes, groups, strict=True)]

    def its(*fields: str) -> dict[str, Any]:
        return {field: getattr(operation, field) for field in fields}

    parts[0] = parts[0]._replace(**its("input_type", "takes_pairs", "load"))
    last = its("output_type", "gives_pairs", "store", "sum")
    parts[-1] = parts[-1]._replace(scale=operation.factor(), **last)
    return [part._replace(names=_used(operation.names, part)) for part in parts]


def _used(names: tuple[str, ...], part: Operation) -> tuple[str, ...]:
    words = re.findall(r"\w+", " ".join(it or "" for it in (part.load, part.spectrum, part.store)))
    return tuple(name for name in names if name in words)


def without_filters(
    library: Library, operation: Operation, x: Array, operands: Sequence[Array]
) -> tuple[Operation, Sequence[Array]]:
    """Filters are taken in turn, which a shard cannot do alone. So they become a named operand."""
    if not operation.has_filters():
        return operation, operands
    (filters, *named), each = operands, operation.filter_shape()
    shapes = [tuple(getattr(it, "shape", ())) for it in named]
    points = operation.broadcast_points(x.shape, shapes)
    loops, count = operation.loop_lengths(points), _filters.count(operation, tuple(filters.shape))
    # The filters repeat along the loops before these.
    varying: Shape = ()
    while len(varying) < len(loops) and math.prod(varying) % max(count, 1):
        varying = loops[-1 - len(varying) :]
    if math.prod(varying) != count:
        turns = library.xp.arange(math.prod(varying)) % count
        filters = filters.reshape(count, *each)[turns]
    filters = filters.reshape(*(1,) * (len(loops) - len(varying)), *varying, *each)
    order = sorted(range(len(points)), key=lambda axis: axis in operation.axes)
    filters = library.permuted(filters, [order.index(axis) for axis in range(len(points))])
    name = "h" + "_" * max(map(len, ("", *operation.names)))
    spectrum = f"x * conj({name})" if operation.correlate else f"x * {name}"
    names = (name, *operation.names)
    return operation._replace(spectrum=spectrum, names=names, correlate=False), (filters, *named)
