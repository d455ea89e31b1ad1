"""The gradients of an operation. They are operations too, so they have gradients in turn.

An operation is linear, and the gradient of its input is its adjoint: the other sign, with the sides
swapped. Where a transform counts some points twice or by half, weights make up for it.
"""

from collections.abc import Callable, Sequence

import torch

from fftune import _filters, _numbers
from fftune._libraries.base import Array
from fftune._operation import FOURIER, PARTNERS, Operation, Shape, halved, reads_complex

Apply = Callable[[Operation, Array, Sequence[Array]], Array]

_ADJOINT_KINDS = {"r2c": "c2r", "c2r": "r2c", **PARTNERS}
# The terms that a transform's sum takes by half, unless it is orthogonalised.
_HALVED_TERMS = {"dct1": (0, -1), "dct3": (0,), "dst3": (-1,)}


def _weighted(
    x: Array, axis: int, points: Array, special: Shape, weight: float, others: float
) -> Array:
    """Multiplies along an axis: by `weight` at the special points, and by `others` elsewhere."""
    is_special = (points == special[0]) | (points == special[-1])
    weights = torch.where(is_special, weight, others).to(x.real.dtype)
    return x * weights.reshape(-1, *(1 for _ in range(axis + 1, x.ndim)))


def _weigh_mirrored_bins(x: Array, axis: int, length: int, weight: float) -> Array:
    """Every bin of a halved axis stands for two, except those at 0 and at `length / 2`."""
    doubled_bins = 2 * torch.arange(x.shape[axis], device=x.device)
    return _weighted(x, axis, doubled_bins, (0, length), 1.0, weight)


def _weigh_halved_terms(
    x: Array, kind: str, operation: Operation, is_shifted: bool, weight: float
) -> Array:
    if operation.orthogonalize or kind not in _HALVED_TERMS:
        return x
    for axis, length in zip(operation.axes, operation.lengths, strict=True):
        stored = x.shape[axis]
        origin = stored // 2 if is_shifted else 0
        points = (torch.arange(stored, device=x.device) - origin) % length
        ends = tuple(term % length for term in _HALVED_TERMS[kind])
        x = _weighted(x, axis, points, ends, weight, 1.0)
    return x


def of_input(
    apply: Apply, operation: Operation, gradient: Array, operands: Sequence[Array]
) -> Array:
    """Any expressions are weightings."""
    kind, axis, length = operation.kind, operation.axes[-1], operation.lengths[-1]
    gives_complex = reads_complex(kind) or _numbers.is_complex(operation.input_type)
    adjoint = operation._replace(
        kind=_ADJOINT_KINDS.get(kind, kind),
        input_extents=operation.output_extents,
        output_extents=operation.input_extents,
        input_type=_numbers.widened(operation.output_type),
        output_type=_numbers.in_precision(operation.output_type, gives_complex),
        inverse=kind in FOURIER and not operation.inverse,
        input_shift=operation.output_shift,
        output_shift=operation.input_shift,
        correlate=operation.has_filters() and not operation.correlate,
        load=operation.store,
        store=operation.load,
        input_hop=operation.output_hop,
        output_hop=operation.input_hop,
        recipe=None,
    )
    if kind == "r2c":
        gradient = _weigh_mirrored_bins(gradient, axis, length, 0.5)
    gradient = _weigh_halved_terms(gradient, adjoint.kind, operation, operation.output_shift, 2.0)
    result = apply(adjoint, gradient, operands)
    if kind == "c2r":
        result = _weigh_mirrored_bins(result, axis, length, 2.0)
    return _weigh_halved_terms(result, kind, operation, operation.input_shift, 0.5)


def of_filters(
    apply: Apply, operation: Operation, gradient: Array, x: Array, shape: Shape
) -> Array:
    """The product of the two sides' spectra, summed over the items that share a filter."""
    axes, lengths, is_real = operation.axes, operation.lengths, operation.kind == "rconv"

    def spectrum(side: Array, extents: Shape, dtype: str, is_shifted: bool, scaled: bool) -> Array:
        forward = Operation(
            "r2c" if is_real else "c2c",
            axes,
            lengths,
            extents,
            halved(lengths) if is_real else lengths,
            dtype,
            _numbers.complex_type(operation.output_type),
            scale=operation.scale if scaled else 1.0,
            normalization=operation.normalization if scaled else 0.0,
            input_shift=is_shifted,
        )
        return apply(forward, side, ())

    dtype = operation.input_type
    of_x = spectrum(x, operation.input_extents, dtype, operation.input_shift, False)
    dtype = _numbers.widened(operation.output_type)
    of_gradient = spectrum(gradient, operation.output_extents, dtype, operation.output_shift, True)
    products = of_x * of_gradient.conj() if operation.correlate else of_x.conj() * of_gradient

    each = operation.filter_shape()
    count = _filters.count(operation, tuple(shape))
    items = products.movedim(sorted(axes), list(range(-len(axes), 0))).reshape(-1, *each)
    if not count:
        return items.reshape(shape)
    missing = -items.shape[0] % count
    if missing:
        items = torch.cat([items, items.new_zeros(missing, *each)])
    sums = items.reshape(-1, count, *each).sum(0)
    if is_real:
        sums = _weigh_mirrored_bins(sums, 1 + sorted(axes).index(axes[-1]), lengths[-1], 2.0)
    return sums.reshape(shape)
