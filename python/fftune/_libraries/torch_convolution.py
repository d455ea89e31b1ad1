"""Convolution as one PyTorch operator, for shapes that are symbols.

A fast length is no formula of the shapes, so it must not appear in a graph. Here it is chosen when
the graph runs. Both tensors have one type, and in the mode "valid" the first is the larger.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.autograd import forward_ad

from fftune._convolve import Mode, fftconvolve
from fftune._libraries.base import Array
from fftune._libraries.torch_operator import define, recorded_for_one_level


def _allocate(first: Array, second: Array, mode: Mode, axes: Sequence[int]) -> Array:
    def size(axis: int, m: int, n: int) -> int:
        if axis in axes:
            return m + n - 1 if mode == "full" else m - n + 1
        return n if m == 1 else m

    sizes = enumerate(zip(first.shape, second.shape, strict=True))
    return first.new_empty([size(axis, m, n) for axis, (m, n) in sizes])


def _compute(first: Array, second: Array, mode: Mode, axes: Sequence[int]) -> Array:
    if 0 in first.shape or 0 in second.shape:
        return _allocate(first, second, mode, axes).zero_()
    result = fftconvolve(first.detach(), second.detach(), mode, axes)
    is_as_allocated = result.is_contiguous() and not result.storage_offset()
    return result if is_as_allocated else result.clone(memory_format=torch.contiguous_format)


class Convolution(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(
        ctx: Any, settings: tuple[Mode, Sequence[int]], result: Callable[[], Array], *both: Array
    ) -> Array:
        ctx.settings = settings
        ctx.save_for_backward(*both)
        ctx.save_for_forward(*both)
        return result()

    @staticmethod
    def backward(ctx: Any, gradient: Array) -> tuple[Array, ...]:
        (mode, axes), (first, second) = ctx.settings, ctx.saved_tensors
        of_first = of_second = None
        if ctx.needs_input_grad[2]:
            mirrored, other_mode = second.flip(axes).conj(), "valid" if mode == "full" else "full"
            of_first = convolve(gradient, mirrored, other_mode, axes).sum_to_size(first.shape)
        if ctx.needs_input_grad[3]:
            mirrored = first.flip(axes).conj()
            both = (gradient, mirrored) if mode == "full" else (mirrored, gradient)
            of_second = convolve(*both, "valid", axes).sum_to_size(second.shape)
        return None, None, of_first, of_second

    @staticmethod
    def jvp(ctx: Any, _settings: None, _result: None, of_first: Array, of_second: Array) -> Array:
        # As in `Transform.jvp`.
        with forward_ad._set_fwd_grad_enabled(True):
            first, second = (forward_ad.unpack_dual(it, level=0).primal for it in ctx.saved_tensors)
            tangent = convolve(of_first, second, *ctx.settings)
            return tangent + convolve(first, of_second, *ctx.settings)


def _differentiate(keys: Any, first: Array, second: Array, *settings: Any) -> Array:
    arguments = (first, second, *settings)
    return recorded_for_one_level(convolve, keys, arguments, Convolution, settings, (first, second))


def _batch(
    _: Any, dimensions: tuple[Any, ...], first: Array, second: Array, mode: Mode, axes: list[int]
) -> tuple[Array, int]:
    both = [
        tensor[None] if at is None else tensor.movedim(at, 0)
        for tensor, at in zip((first, second), dimensions[:2], strict=True)
    ]
    return convolve(*both, mode, [axis + 1 for axis in axes]), 0


convolve = define(
    "convolve(Tensor first, Tensor second, str mode, int[] axes) -> Tensor",
    _compute,
    _allocate,
    _differentiate,
    _batch,
)
