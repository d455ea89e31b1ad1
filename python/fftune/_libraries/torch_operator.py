"""Every operation as one PyTorch operator, which autograd, torch.func and the compilers can follow.

It is put together as PyTorch's own operators are, with a kernel for each concern. A `custom_op` has
no forward mode, and an `autograd.Function` around one would be missing from exported graphs.
"""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch._functorch.utils import enable_single_level_autograd_function
from torch.autograd import forward_ad

from fftune import _call, _filters, _numbers
from fftune._libraries import torch_gradients as gradients
from fftune._libraries.base import Array
from fftune._libraries.torch import LIBRARY
from fftune._operation import Operation

# After the tensors come the fields of an `Operation`. The items take the filters in turn.
_SCHEMA = (
    "transform(Tensor x, Tensor? filters, str kind, int[] axes, SymInt[] lengths, "
    "SymInt[] input_extents, SymInt[] output_extents, str input_type, str output_type, "
    "bool inverse, float scale, float normalization, bool input_shift, bool output_shift, "
    "bool orthogonalize, bool correlate, str? recipe) -> Tensor"
)


def _operation(fields: Any) -> Operation:
    return Operation._make(tuple(field) if isinstance(field, list) else field for field in fields)


def _compute(x: Array, filters: Array, *fields: Any) -> Array:
    return _call.compute(LIBRARY, _operation(fields), x, filters)


def _allocate(x: Array, filters: Array, *fields: Any) -> Array:
    operation = _operation(fields)
    return LIBRARY.empty(x, operation.output_shape(x.shape), LIBRARY.dtype(operation.output_type))


class Transform(torch.autograd.Function):  # type: ignore[misc]
    """Gives derivatives to a result, for one level of torch.func's transforms."""

    @staticmethod
    def forward(
        ctx: Any, x: Array, filters: Array, operation: Operation, result: Callable[[], Array]
    ) -> Array:
        ctx.operation, ctx.dtype = operation, x.dtype
        ctx.set_materialize_grads(False)
        # A transform is linear, so only the filters' derivatives need the input.
        if filters is not None:
            ctx.save_for_backward(x if filters.requires_grad else None, filters)
            ctx.save_for_forward(x, filters)
        return result()

    @staticmethod
    def backward(ctx: Any, gradient: Array) -> tuple[Array, ...]:
        if gradient is None:
            return None, None, None, None
        operation, of_input, of_filters = ctx.operation, None, None
        x, filters = ctx.saved_tensors or (None, None)
        gradient = LIBRARY.converted(gradient, _numbers.widened(operation.output_type))
        if ctx.needs_input_grad[0]:
            of_input = _as_type(gradients.of_input(apply, operation, gradient, filters), ctx.dtype)
        if x is not None and filters is not None:
            of_filters = gradients.of_filters(apply, operation, gradient, x, filters.shape)
            of_filters = _as_type(of_filters, filters.dtype)
        return of_input, of_filters, None, None

    @staticmethod
    def jvp(ctx: Any, of_input: Array, of_filters: Array, *_: None) -> Array:
        operation = ctx.operation._replace(recipe=None)
        # PyTorch turns forward mode off here, which would drop the tangents of the outer levels.
        with forward_ad._set_fwd_grad_enabled(True):
            primals = [forward_ad.unpack_dual(it, level=0).primal for it in ctx.saved_tensors]
            x, filters = primals or (None, None)
            if of_filters is None:
                return apply(operation, of_input, filters)
            tangent = apply(operation, x, of_filters)
            return tangent if of_input is None else tangent + apply(operation, of_input, filters)


def _as_type(gradient: Array, dtype: Any) -> Array:
    return (gradient if dtype.is_complex else gradient.real).to(dtype)


# `Transform.apply` would go through torch.func's levels, which the dispatcher does for an operator.
_record = super(torch.autograd.Function, Transform).apply


def _differentiate(keys: Any, x: Array, filters: Array, *fields: Any) -> Array:
    # Outside `forward`, where PyTorch would turn off the derivatives of the outer levels too.
    with torch._C._AutoDispatchBelowAutograd():
        result = _OPERATOR.redispatch(keys & torch._C._after_autograd_keyset, x, filters, *fields)
    with enable_single_level_autograd_function():
        return _record(x, filters, _operation(fields), lambda: result)


def _batch(
    batch: Any, dimensions: tuple[int | None, ...], x: Array, filters: Array, *fields: Any
) -> tuple[Array, int]:
    """`vmap`'s dimension is one more loop of one transform."""

    def batch_first(tensor: Array, at: int | None) -> Array:
        return (
            tensor.expand(batch.batch_size, *tensor.shape) if at is None else tensor.movedim(at, 0)
        )

    operation, x, place = _operation(fields), batch_first(x, dimensions[0]), 0
    if filters is not None and (dimensions[1] is not None or _ends_amid(operation, x, filters)):
        # As the fastest loop of both, it leaves each item its turn.
        loops = [axis for axis in range(x.ndim - 1) if axis not in operation.axes]
        place = loops[-1] + 1 if loops else 0
        filters = batch_first(filters, dimensions[1]).movedim(0, -1 - len(operation.axes))
    axes = tuple(axis + 1 if axis >= place else axis for axis in operation.axes)
    operation = operation._replace(axes=axes, recipe=None)
    return _OPERATOR(x.movedim(0, place), filters, *operation), place


def _ends_amid(operation: Operation, batch: Array, filters: Array) -> bool:
    """Whether the items of one array of the batch end amid a round of the filters."""
    items = math.prod(operation.loop_lengths(batch.shape[1:]))
    return bool(items and items % _filters.count(operation, tuple(filters.shape)))


_registry = torch.library.Library("fftune", "DEF")
_registry.define(_SCHEMA, tags=[torch.Tag.pt2_compliant_tag])
_OPERATOR = torch.ops.fftune.transform.default
# torch.compile must not trace the kernels when it meets them in code that it left uncompiled.
_registry.impl("transform", torch._disable_dynamo(_compute), "CompositeExplicitAutograd")
_registry.impl("transform", torch._disable_dynamo(_differentiate), "Autograd", with_keyset=True)
torch.library.register_fake(_OPERATOR, _allocate, lib=_registry)
torch.library.register_vmap(_OPERATOR, _batch, lib=_registry)


def apply(operation: Operation, x: Array, filters: Array) -> Array:
    """Leaves to PyTorch's own operators what the derivatives need not know: pairs, and cutting."""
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
    if LIBRARY.is_concrete(x) and (filters is None or LIBRARY.is_concrete(filters)):
        # Only autograd is watching, and the dispatcher would cost more than a small transform.
        return _record(x, filters, operation, lambda: _call.compute(LIBRARY, operation, x, filters))
    return torch.ops.fftune.transform(x, filters, *operation)
