"""What each of PyTorch's operators makes of lazy tensors.

These are the operators that are left after Inductor's decompositions, but for `UNDECOMPOSED`.
A rule takes the operator's own arguments, with a `Lazy` for each tensor.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any, NamedTuple

import torch

from fftune._operation import Shape, replaced
from fftune.torch._compile.lazy import Lazy, pointwise
from fftune.torch._compile.terms import (
    ZERO,
    Call,
    Number,
    Read,
    Span,
    Steps,
    Transform,
    Unfit,
    number,
    reads,
    substituted,
)

aten, prims = torch.ops.aten, torch.ops.prims

TRANSFORMS = (aten._fft_c2c.default, aten._fft_r2c.default, aten._fft_c2r.default)
FRAMES, OVERLAP_ADD = aten.unfold.default, aten.unfold_backward.default
# Inductor would turn these into arithmetic on indices.
UNDECOMPOSED = (aten.roll.default, FRAMES, OVERLAP_ADD)


class Result(NamedTuple):
    """What the graph says of an operator's result."""

    shape: Shape
    dtype: Any


class Sum(NamedTuple):
    """Nothing can be fused after one."""

    terms: Lazy
    dims: Shape
    # With a hop, the one dimension counts frames, which lie along the last and overlap.
    hop: int = 0


def _as_complex(function: str) -> Callable[..., Lazy]:
    """For a function whose result depends on the type of a real number."""

    def rule(result: Result, x: Any, *others: Any) -> Lazy:
        x = pointwise("complex", x) if result.dtype.is_complex else x
        return pointwise(function, x, *others)

    return rule


_sqrt, _log, _power = map(_as_complex, ("sqrt", "log", "**"))


def _log1p(result: Result, x: Lazy) -> Lazy:
    """The quotient makes up for the rounding of `1 + x`."""
    if result.dtype.is_complex:
        raise Unfit
    rounded = x + 1
    quotient = pointwise("where", pointwise("<", x, 1), x / (rounded - 1), 1)
    return pointwise("where", pointwise("==", rounded, 1), x, _log(result, rounded) * quotient)


def _raised(result: Result, base: Any, exponent: Any) -> Lazy:
    """PyTorch's complex powers go through logarithms, and have their own values at zero."""
    if result.dtype.is_complex and exponent not in (1, 2, 3, -1, -2, 0.5):
        raise Unfit
    return _power(result, base, exponent)


def _scaled(term: Any, alpha: Any) -> Any:
    return pointwise("*", term, alpha)


def _plain(function: str) -> Callable[..., Lazy]:
    return lambda _, *arguments: pointwise(function, *arguments)


def _each(rule: Callable[..., Any], *operators: Any) -> dict[Any, Callable[..., Any]]:
    return dict.fromkeys(operators, rule)


def _summed(x: Lazy, dims: Sequence[int] | None, shape: Shape) -> Lazy | Sum:
    summed = tuple(sorted(dim % x.rank for dim in dims or range(x.rank))) if x.rank else ()
    if summed == (x.rank - 1,) and x.shape[-1] == 2:
        # Most likely the two parts of complex numbers.
        return (x.window(x.rank - 1, 0, 1) + x.window(x.rank - 1, 1, 1)).reshaped(shape)
    return Sum(x, summed)


def _sum(result: Result, x: Lazy, dim: Any = None, keepdim: Any = None, dtype: Any = None) -> Any:
    return _summed(_cast(result, x), dim, result.shape)


def _mean(result: Result, x: Lazy, dim: Any = None, keepdim: Any = None, dtype: Any = None) -> Any:
    count = math.prod(x.shape[it] for it in dim) if dim and x.rank else math.prod(x.shape)
    terms = _cast(result, x)
    return _summed(
        terms * (1 / count) if isinstance(count, int) else terms / count, dim, result.shape
    )


def _overlap_add(_: Result, frames: Lazy, sizes: Any, dim: int, extent: int, hop: int) -> Sum:
    if not sizes:
        raise Unfit
    dim %= len(sizes)
    return Sum(
        frames.broadcast((*replaced(sizes, (dim,), (frames.shape[dim],)), extent)), (dim,), hop
    )


def _transformed(
    result: Result, x: Lazy, dims: Sequence[int], norm: int, is_inverse: bool, length: Any = None
) -> Lazy:
    """With a length, it is c2r. Of real data's transform, the result may show only half."""
    axes = tuple(dim % x.rank for dim in dims)
    if not axes:
        return x
    lengths = tuple(x.shape[axis] for axis in axes)
    if length is not None:
        if lengths[-1] != length // 2 + 1:
            raise Unfit
        lengths = (*lengths[:-1], length)
    transform = Transform(x, axes, lengths, is_inverse, length is not None, norm / 2)
    sizes = zip(result.shape, replaced(x.shape, axes, lengths), strict=True)
    spans = tuple(Span(0, extent, size) for extent, size in sizes)
    return Lazy.of(Read(transform, spans, tuple(range(x.rank))), result.shape)


# These compute, so their results must be floating or complex.
ARITHMETIC = {
    **_each(
        lambda _, a, b, alpha=1: pointwise("+", a, _scaled(b, alpha)),
        aten.add.Tensor,
        aten.add.Scalar,
    ),
    **_each(
        lambda _, a, b, alpha=1: pointwise("-", a, _scaled(b, alpha)),
        aten.sub.Tensor,
        aten.sub.Scalar,
    ),
    **_each(_plain("*"), aten.mul.Tensor, aten.mul.Scalar),
    **_each(_plain("/"), aten.div.Tensor, aten.div.Scalar),
    **_each(_raised, aten.pow.Tensor_Scalar, aten.pow.Tensor_Tensor, aten.pow.Scalar),
    **_each(_plain("-"), aten.neg.default, aten._neg_view.default),
    **_each(_plain("conj"), aten._conj.default, aten._conj_physical.default),
    **_each(_plain("max"), aten.maximum.default, aten.clamp_min.default, aten.clamp_min.Tensor),
    **_each(_plain("min"), aten.minimum.default, aten.clamp_max.default, aten.clamp_max.Tensor),
    aten.relu.default: lambda _, x: pointwise("max", x, 0),
    aten.abs.default: _plain("abs"),
    aten.sign.default: lambda _, x: pointwise(">", x, 0) - pointwise("<", x, 0),
    aten.reciprocal.default: lambda _, x: pointwise("/", 1, x),
    aten.sqrt.default: _sqrt,
    aten.rsqrt.default: lambda result, x: pointwise("/", 1, _sqrt(result, x)),
    aten.exp.default: _plain("exp"),
    aten.sin.default: _plain("sin"),
    aten.cos.default: _plain("cos"),
    aten.sigmoid.default: lambda _, x: pointwise("/", 1, pointwise("exp", pointwise("-", x)) + 1),
    aten.log.default: _log,
    aten.log2.default: lambda result, x: _log(result, x) * (1 / math.log(2)),
    aten.log10.default: lambda result, x: _log(result, x) * (1 / math.log(10)),
    aten.log1p.default: _log1p,
    aten.complex.default: lambda _, real, imaginary: real + imaginary * 1j,
    aten.polar.default: lambda _, size, angle: size * pointwise("exp", angle * 1j),
    **_each(_sum, aten.sum.dim_IntList, aten.sum.default),
    **_each(_mean, aten.mean.dim, aten.mean.default),
    OVERLAP_ADD: _overlap_add,
    aten._fft_c2c.default: lambda result, x, dims, norm, forward: _transformed(
        result, x, dims, norm, not forward
    ),
    aten._fft_r2c.default: lambda result, x, dims, norm, _: _transformed(
        result, x, dims, norm, False
    ),
    aten._fft_c2r.default: lambda result, x, dims, norm, length: _transformed(
        result, x, dims, norm, True, length
    ),
}


def _truth(x: Any) -> Lazy:
    return pointwise("!=", x, 0)


_COMPARISONS = {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}
# These give booleans, which are 0 and 1.
TRUTHS = {
    **{
        overload: _plain(function)
        for name, function in _COMPARISONS.items()
        for overload in (getattr(aten, name).Tensor, getattr(aten, name).Scalar)
    },
    **_each(
        lambda _, a, b: _truth(a) * _truth(b), aten.logical_and.default, aten.bitwise_and.Tensor
    ),
    **_each(
        lambda _, a, b: _truth(_truth(a) + _truth(b)),
        aten.logical_or.default,
        aten.bitwise_or.Tensor,
    ),
    **_each(lambda _, x: pointwise("==", x, 0), aten.logical_not.default, aten.bitwise_not.default),
    aten.isnan.default: lambda _, x: pointwise("!=", x, x),
}


def _cast(result: Result, x: Lazy, *_: Any, **__: Any) -> Lazy:
    """As in Inductor's own kernels, a value is not rounded to half precision on its way."""
    if result.dtype == torch.bool:
        return _truth(x)
    if result.dtype.is_floating_point:
        return pointwise("real", x)
    if result.dtype.is_complex:
        return x
    raise Unfit


def _full(result: Result, _shape: Any, value: Any, **_: Any) -> Lazy:
    return _cast(result, Lazy.of(number(value, len(result.shape)), result.shape))


def _copy(result: Result, _: Lazy, x: Any, *__: Any) -> Lazy:
    return _cast(result, x).broadcast(result.shape) if isinstance(x, Lazy) else _full(result, (), x)


def _start(start: int | None, size: int) -> int:
    if start is None or start < -size:
        return 0
    return start + size if start < 0 else start


def _slice(
    result: Result, x: Lazy, dim: int = 0, start: Any = None, _: Any = None, step: int = 1
) -> Lazy:
    dim, count = dim % x.rank, result.shape[dim]
    kept = x.window(dim, _start(start, x.shape[dim]), (count - 1) * step + 1)
    return kept if step == 1 else kept.stepped(dim, step, count)


def _select(_: Result, x: Lazy, dim: int, index: int) -> Lazy:
    dim %= x.rank
    others = tuple(it for it in range(x.rank) if it != dim)
    return x.window(dim, _start(index, x.shape[dim]), 1).arranged(others)


def _widened_like(base: Lazy, part: Lazy, dim: int, start: int) -> Lazy:
    """A part that is one place wide would be broadcast. What it reads of the base can as well be
    the base's own read, which then need not be stored."""
    wide = part.widened(dim, start, base.shape[dim])
    if part.shape[dim] != 1 or not all(span.is_whole() for span in (*base.spans, *part.spans)):
        return wide
    others = tuple(None if it == dim else it for it in range(base.rank))
    for read in reads(base.term):
        there = Lazy(read, base.spans).window(dim, start, 1).arranged(others)
        if isinstance(there.term, Read):
            wide = Lazy(substituted(wide.term, there.term, read), wide.spans)
    return wide


def _scattered(base: Lazy, part: Lazy, dim: int, start: int) -> Lazy:
    size, end = base.shape[dim], start + part.shape[dim]
    if part.shape[dim] == size:
        return part
    if base.term == ZERO:
        return part.padded(dim, start, size)
    if part.term == ZERO and end == size:
        return base.window(dim, 0, start).padded(dim, 0, size)
    match part.term:
        case Call("*", [same, Number(float(factor))]):
            if Lazy(same, part.spans) == base.window(dim, start, end - start):
                return base * base.table(Steps(start, end, factor, 1), dim)
    part = _widened_like(base, part, dim, start)
    return pointwise("where", base.table(Steps(start, end, 1, 0), dim), part, base)


def _slice_scatter(
    result: Result,
    base: Lazy,
    part: Lazy,
    dim: int = 0,
    start: Any = None,
    _: Any = None,
    step: int = 1,
) -> Lazy:
    if step != 1:
        raise Unfit
    return _scattered(base, _cast(result, part), dim % base.rank, _start(start, base.shape[dim]))


def _select_scatter(result: Result, base: Lazy, part: Lazy, dim: int, index: int) -> Lazy:
    dim %= base.rank
    part = part.arranged((*range(dim), None, *range(dim, part.rank)))
    return _slice_scatter(result, base, part, dim, index)


def _cat(result: Result, parts: list[Lazy], dim: int = 0) -> Lazy:
    whole, start, dim = Lazy.of(ZERO, result.shape), 0, dim % len(result.shape)
    for part in parts:
        if part.term != ZERO:
            whole = _scattered(whole, part, dim, start)
        start += part.shape[dim]
    return whole


def _pad(result: Result, x: Lazy, pads: Sequence[int], value: Any = 0) -> Lazy:
    if value != 0:
        raise Unfit
    for dim, before, after in zip(reversed(range(x.rank)), pads[::2], pads[1::2], strict=False):
        cut, cut_after = (-it if it < 0 else 0 for it in (before, after))
        if x.shape[dim] <= cut + cut_after:
            raise Unfit
        x = x.window(dim, cut, x.shape[dim] - cut - cut_after)
        x = x.padded(dim, before + cut, result.shape[dim])
    return x


def _roll(_: Result, x: Lazy, shifts: Sequence[int], dims: Sequence[int] = ()) -> Lazy:
    if not x.rank or not (dims or x.rank == 1):
        raise Unfit
    moves = zip(dims or (0,), shifts, strict=True)
    return reduce(lambda it, move: it.rolled(move[0] % it.rank, move[1]), moves, x)


def _unfold(result: Result, x: Lazy, dim: int, extent: int, hop: int) -> Lazy:
    if not x.rank:
        raise Unfit
    return x.framed(dim % x.rank, result.shape[dim % x.rank], extent, hop)


def _view_as_real(result: Result, x: Lazy) -> Lazy:
    x = x.arranged((*range(x.rank), None))
    return _cat(result, [pointwise("real", x), pointwise("imag", x)], -1)


def _view_as_complex(result: Result, x: Lazy) -> Lazy:
    real, imaginary = map(partial(_select, result, x, -1), (0, 1))
    return real + imaginary * 1j


# These choose, move or convert elements, of any type.
MOVES = {
    **_each(lambda _, x, **__: x, aten.clone.default, aten.alias.default, aten.detach.default),
    **_each(_cast, prims.convert_element_type.default, aten._to_copy.default),
    aten.copy.default: _copy,
    aten.full.default: _full,
    aten.scalar_tensor.default: lambda result, value, **_: _full(result, (), value),
    aten.where.self: _plain("where"),
    **_each(
        lambda result, x, *_: x.reshaped(result.shape),
        aten.view.default,
        aten.reshape.default,
        aten._unsafe_view.default,
        aten.unsqueeze.default,
        aten.squeeze.default,
        aten.squeeze.dim,
        aten.squeeze.dims,
    ),
    aten.permute.default: lambda _, x, dims: x.arranged(tuple(dim % x.rank for dim in dims)),
    aten.expand.default: lambda result, x, *_, **__: x.broadcast(result.shape),
    aten.slice.Tensor: _slice,
    aten.select.int: _select,
    aten.slice_scatter.default: _slice_scatter,
    aten.select_scatter.default: _select_scatter,
    aten.cat.default: _cat,
    aten.constant_pad_nd.default: _pad,
    aten.roll.default: _roll,
    FRAMES: _unfold,
    aten.view_as_real.default: _view_as_real,
    aten.view_as_complex.default: _view_as_complex,
}

RULES: dict[Any, Any] = {**ARITHMETIC, **TRUTHS, **MOVES}
