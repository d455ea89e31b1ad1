"""The strides of PyTorch's own transforms, on which compiled graphs and calls of `view` rely.

PyTorch transforms in stages. Each packs its result with the dimensions that it does not transform
first, in the order of their strides, and then those that it does.
"""

import torch

from fftune._layout import packed_strides
from fftune._operation import Shape

# As many as cuFFT transforms at once.
_MOST_AXES_OF_A_STAGE = 3


def _slowest_first(dimensions: Shape, strides: Shape) -> Shape:
    return tuple(sorted(dimensions, key=lambda at: -strides[at]))


def _stage(shape: Shape, strides: Shape, axes: Shape) -> Shape:
    """The strides of a result of this shape, for an input that has these."""
    loops = tuple(at for at in range(len(shape)) if at not in axes)
    order = (*_slowest_first(loops, strides), *axes)
    packed = packed_strides(tuple(shape[at] for at in order))
    return tuple(packed[order.index(at)] for at in range(len(shape)))


def _complex_stages(shape: Shape, strides: Shape, axes: Shape, most: int) -> Shape:
    while axes:
        axes = _slowest_first(axes, strides)
        strides, axes = _stage(shape, strides, axes[-most:]), axes[:-most]
    return strides


def _on_a_gpu(kind: str, shape: Shape, strides: Shape, axes: Shape, result: Shape) -> Shape:
    most, others, last = _MOST_AXES_OF_A_STAGE, axes[:-1], axes[-1:]
    if kind == "c2c":
        return _complex_stages(shape, strides, axes, most)
    if len(axes) <= most and axes[:2] != (0, 1):
        # An input that cuFFT may overwrite is copied first.
        return _stage(result, packed_strides(shape) if kind == "c2r" else strides, axes)
    if kind == "c2r":
        return _stage(result, _complex_stages(shape, strides, others, most), last)
    if result[axes[-1]] > shape[axes[-1]] // 2 + 1:
        return packed_strides(result)
    return _complex_stages(result, _stage(result, strides, last), others, most)


def _with_mkl(kind: str, shape: Shape, strides: Shape, axes: Shape, result: Shape) -> Shape:
    others, last = axes[:-1], axes[-1:]
    if kind == "c2c":
        return _complex_stages(shape, strides, axes, len(axes))
    if kind == "c2r":
        return _stage(result, _complex_stages(shape, strides, others, len(axes)), last)
    return _stage(result, strides, (*_slowest_first(others, strides), *last))


def promised(
    device_type: str, kind: str, shape: Shape, strides: Shape, axes: Shape, result: Shape
) -> Shape:
    """Those of a result of the shape `result`, from the operator `_fft_<kind>`."""
    if device_type == "cuda":
        return _on_a_gpu(kind, shape, strides, axes, result)
    if torch.backends.mkl.is_available():
        return _with_mkl(kind, shape, strides, axes, result)
    return packed_strides(result)
