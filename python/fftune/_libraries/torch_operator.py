"""Every operation as one PyTorch operator, which autograd and torch.compile can follow."""

from typing import Any

import torch
from torch.autograd import forward_ad

from fftune import _call, _numbers
from fftune._libraries import torch_gradients as gradients
from fftune._libraries.base import Array
from fftune._libraries.torch import LIBRARY
from fftune._operation import Operation

# After the tensors come the fields of an `Operation`.
_SCHEMA = (
    "(Tensor x, Tensor? filters, str kind, int[] axes, SymInt[] lengths, SymInt[] input_extents, "
    "SymInt[] output_extents, str input_type, str output_type, bool inverse, float scale, "
    "float normalization, bool input_shift, bool output_shift, bool orthogonalize, "
    "bool correlate, str? recipe) -> Tensor"
)


def _operation(fields: Any) -> Operation:
    return Operation._make(tuple(field) if isinstance(field, list) else field for field in fields)


def _compute(x: Array, filters: Array, *fields: Any) -> Array:
    return _call.compute(LIBRARY, _operation(fields), x, filters)


def _allocate(x: Array, filters: Array, *fields: Any) -> Array:
    operation = _operation(fields)
    return LIBRARY.empty(x, operation.output_shape(x.shape), LIBRARY.dtype(operation.output_type))


def _remember(ctx: Any, inputs: tuple[Any, ...], output: Array) -> None:
    x, filters, *fields = inputs
    ctx.operation, ctx.dtype = _operation(fields), x.dtype
    # A transform is linear, so only the filters' gradient needs the input.
    ctx.save_for_backward(x if filters is not None and filters.requires_grad else None, filters)


def _backward(ctx: Any, gradient: Array) -> tuple[Array, ...]:
    x, filters = ctx.saved_tensors
    of_input = of_filters = None
    gradient = gradient.to(LIBRARY.dtype(_numbers.widened(ctx.operation.output_type)))
    if ctx.needs_input_grad[0]:
        of_input = _as_type(gradients.of_input(apply, ctx.operation, gradient, filters), ctx.dtype)
    if x is not None:
        of_filters = gradients.of_filters(apply, ctx.operation, gradient, x, filters.shape)
        of_filters = _as_type(of_filters, filters.dtype)
    return of_input, of_filters, *(None for _ in Operation._fields)


def _as_type(gradient: Array, dtype: Any) -> Array:
    return (gradient if dtype.is_complex else gradient.real).to(dtype)


transform = torch.library.custom_op("fftune::transform", _compute, mutates_args=(), schema=_SCHEMA)
transform.register_fake(_allocate)
transform.register_autograd(_backward, setup_context=_remember)


def _refuse_tangents(*tensors: Array) -> None:
    """PyTorch would silently drop them at an operator such as ours."""
    if forward_ad._current_level < 0:
        return
    if any(it is not None and forward_ad.unpack_dual(it).tangent is not None for it in tensors):
        raise NotImplementedError("fftune has reverse-mode gradients, but no forward mode")


def apply(operation: Operation, x: Array, filters: Array) -> Array:
    """Leaves to PyTorch's own operators what the gradients need not know: pairs, and cutting."""
    _refuse_tangents(x, filters)
    if operation.takes_pairs():
        x = torch.view_as_complex(x.float().contiguous())
        operation = operation._replace(input_type="complex64")
    if operation.gives_pairs():
        result = apply(operation._replace(output_type="complex64"), x, filters)
        return torch.view_as_real(result).to(LIBRARY.dtype(operation.output_type))
    starts = operation.input_starts(x.shape)
    for axis, start, extent in zip(operation.axes, starts, operation.input_extents, strict=True):
        if x.shape[axis] > extent:
            x = x.narrow(axis, start, extent)
    return torch.ops.fftune.transform(x, filters, *operation)
