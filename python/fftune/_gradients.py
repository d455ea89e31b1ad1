"""The gradients of an operation. They are operations too, so they have gradients in turn.

An operation is linear, and the gradient of its input is its adjoint: the other sign, with the sides
swapped. Its weights and casts are inside it, so it is one transform and no more.
"""

import functools
import math
from collections.abc import Callable, Sequence

from fftune import _filters, _numbers
from fftune._libraries import Array, Library
from fftune._operation import (
    CONVOLUTIONS,
    COSINE_AND_SINE,
    FOURIER,
    PARTNERS,
    Operation,
    Shape,
    halved,
    reads_complex,
)
from fftune._planners import MOST_PLANS

Apply = Callable[[Operation, Array, Sequence[Array]], Array]

_ADJOINT_KINDS = {"r2c": "c2r", "c2r": "r2c", **PARTNERS}


def _gradient_type(operation: Operation, input_type: str) -> str:
    """The input's own type, if the adjoint can store that, and else the nearest."""
    dtype = _numbers.read_as(input_type, operation.output_type)
    is_complex = _numbers.is_complex(dtype)
    # Frames are added up in full precision, and so are the parts of a cosine transform stored.
    is_full = operation.input_hop or (is_complex and operation.kind in COSINE_AND_SINE)
    return _numbers.widened(dtype) if is_full else dtype


def adjoint(operation: Operation, input_type: str) -> Operation:
    """For an input that is stored as this type. Any expressions are weightings."""
    kind, dtype = operation.kind, _gradient_type(operation, input_type)
    is_promoted = reads_complex(kind) and not _numbers.is_complex(dtype)
    return operation._replace(
        kind=_ADJOINT_KINDS.get(kind, kind),
        input_extents=operation.output_extents,
        output_extents=operation.input_extents,
        input_type=operation.output_type,
        output_type=dtype,
        inverse=kind in FOURIER and not operation.inverse,
        input_shift=operation.output_shift,
        output_shift=operation.input_shift,
        correlate=operation.has_filters() and not operation.correlate,
        load=operation.store,
        store=f"real({operation.load or 'x'})" if is_promoted else operation.load,
        input_hop=operation.output_hop,
        output_hop=operation.input_hop,
        adjoint=kind not in ("c2c", *CONVOLUTIONS) and not operation.adjoint,
        recipe=None,
    )


kept_adjoint = functools.lru_cache(maxsize=MOST_PLANS)(adjoint)


def of_filters(
    library: Library, apply: Apply, operation: Operation, gradient: Array, x: Array, shape: Shape
) -> Array:
    """The product of the two sides' spectra, summed over the items that share a filter."""
    axes, lengths, is_real = operation.axes, operation.lengths, operation.kind == "rconv"

    def spectrum(side: Array, extents: Shape, dtype: str, is_shifted: bool, is_back: bool) -> Array:
        forward = Operation(
            "r2c" if is_real else "c2c",
            axes,
            lengths,
            extents,
            halved(lengths) if is_real else lengths,
            dtype,
            _numbers.complex_type(operation.output_type),
            scale=operation.scale if is_back else 1.0,
            normalization=operation.normalization if is_back else 0.0,
            input_shift=is_shifted,
            adjoint=is_real and is_back,
        )
        return apply(forward, side, ())

    dtype = operation.input_type
    of_x = spectrum(x, operation.input_extents, dtype, operation.input_shift, False)
    dtype = operation.output_type
    of_gradient = spectrum(gradient, operation.output_extents, dtype, operation.output_shift, True)
    products = of_x * of_gradient.conj() if operation.correlate else of_x.conj() * of_gradient

    each = operation.filter_shape()
    count = _filters.count(operation, tuple(shape))
    items = library.permuted(products, sorted(range(products.ndim), key=lambda it: it in axes))
    if not count:
        return items.reshape(shape)
    missing = -math.prod(operation.loop_lengths(products.shape)) % count
    if missing:
        zeros = library.full(items, (missing, *each), items.dtype, 0)
        items = library.joined([items.reshape(-1, *each), zeros], 0)
    return items.reshape(-1, count, *each).sum(0).reshape(shape)
