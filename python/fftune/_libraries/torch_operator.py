"""Every operation as one PyTorch operator, which autograd, torch.func and the compilers can follow.

It is put together as PyTorch's own operators are, with a kernel for each concern. A `custom_op` has
no forward mode, and an `autograd.Function` around one would be missing from exported graphs.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._functorch.utils import enable_single_level_autograd_function
from torch.autograd import forward_ad

from fftune import _batching, _call, _gradients, _numbers, _request
from fftune._libraries.base import Array
from fftune._libraries.torch import LIBRARY
from fftune._operation import Operation
from fftune._unfused import Expressions

# With the filters.
_MOST_OPERANDS = _request.MOST_OPERANDS + 1
# After `x` come the fields of an `Operation`. Here it has no pairs and no added loops, `x` is as
# large as any operand along the loops, and numbers are tensors. The items take any filters in turn.
# The operands are no list, because autograd could not batch the gradients of an operator with one.
_SCHEMA = (
    "transform(Tensor x, str kind, int[] axes, SymInt[] lengths, "
    "SymInt[] input_extents, SymInt[] output_extents, str input_type, str output_type, "
    "bool inverse, float scale, float normalization, bool input_shift, bool output_shift, "
    "bool orthogonalize, bool correlate, str? recipe, bool takes_pairs, bool gives_pairs, "
    "str? load, str? spectrum, str? store, str[] names, int[] sum, int added_loops, "
    "SymInt input_hop, SymInt output_hop, bool adjoint, "
    + ", ".join(f"Tensor? operand{at}=None" for at in range(_MOST_OPERANDS))
    + ") -> Tensor"
)
_FIELDS = len(Operation._fields)


def _unpacked(arguments: Sequence[Any]) -> tuple[Operation, list[Array]]:
    """What follows `x`."""
    fields = (tuple(it) if isinstance(it, list) else it for it in arguments[:_FIELDS])
    return Operation._make(fields), [it for it in arguments[_FIELDS:] if it is not None]


def _compute(x: Array, *arguments: Any) -> Array:
    operation, operands = _unpacked(arguments)
    return _call.compute(LIBRARY, operation, x, operands)


def _allocate(x: Array, *arguments: Any) -> Array:
    operation, _ = _unpacked(arguments)
    return LIBRARY.empty(x, operation.output_shape(x.shape), LIBRARY.dtype(operation.output_type))


class Transform(torch.autograd.Function):  # type: ignore[misc]
    """Gives derivatives to a result, for one level of torch.func's transforms. Its operands are
    either filters, or the constants of weightings."""

    @staticmethod
    def forward(
        ctx: Any, operation: Operation, result: Callable[[], Array], x: Array, *operands: Array
    ) -> Array:
        ctx.operation, ctx.dtype = operation, x.dtype
        ctx.set_materialize_grads(False)
        # A transform is linear, so only the filters' derivatives need the input.
        if operands:
            ctx.save_for_backward(x if operands[0].requires_grad else None, *operands)
            ctx.save_for_forward(x, *operands)
        return result()

    @staticmethod
    def backward(ctx: Any, gradient: Array) -> tuple[Array, ...]:
        operation, (x, *operands) = ctx.operation, ctx.saved_tensors or (None,)
        of_input, of_operands = None, [None] * len(operands)
        if gradient is not None:
            if ctx.needs_input_grad[2]:
                adjoint = _adjoint(operation, ctx.dtype, gradient)
                of_input = _as_type(apply(adjoint, gradient, operands), ctx.dtype)
            if x is not None:
                of_filters = _gradients.of_filters(
                    LIBRARY, apply, operation, gradient, x, operands[0].shape
                )
                of_operands = [_as_type(of_filters, operands[0].dtype)]
        return None, None, of_input, *of_operands

    @staticmethod
    def jvp(
        ctx: Any, _operation: None, _result: None, of_input: Array, *of_operands: Array
    ) -> Array:
        operation = ctx.operation._replace(recipe=None)
        # PyTorch turns forward mode off here, which would drop the tangents of the outer levels.
        with forward_ad._set_fwd_grad_enabled(True):
            primals = [forward_ad.unpack_dual(it, level=0).primal for it in ctx.saved_tensors]
            x, *operands = primals or (None,)
            if not of_operands or of_operands[0] is None:
                return apply(operation, of_input, operands)
            tangent = apply(operation, x, of_operands)
            return tangent if of_input is None else tangent + apply(operation, of_input, operands)


def _adjoint(operation: Operation, dtype: Any, gradient: Array) -> Operation:
    # A tracer's lengths can be symbols, which make no key.
    adjoint = _gradients.kept_adjoint if LIBRARY.is_concrete(gradient) else _gradients.adjoint
    return adjoint(operation, LIBRARY.dtype_name(dtype))


def _as_type(gradient: Array, dtype: Any) -> Array:
    if gradient.dtype == dtype:
        return gradient
    return (gradient if dtype.is_complex else gradient.real).to(dtype)


# `Transform.apply` would go through torch.func's levels, which the dispatcher does for an operator.
_record = super(torch.autograd.Function, Transform).apply


def _is_constant(tensor: Array) -> bool:
    return not (tensor.requires_grad and torch.is_grad_enabled()) and forward_ad._current_level < 0


def _unfused(operation: Operation, x: Array, operands: Sequence[Array]) -> Array | None:
    """The result, if its derivatives need PyTorch's own operators."""
    if not (operation.has_expressions() or operation.sum) or all(map(_is_constant, (x, *operands))):
        return None
    expressions = Expressions(LIBRARY, operation, operands, [_is_constant(it) for it in operands])
    return None if expressions.have_an_adjoint() else expressions.unfused(apply, x)


def _differentiate(keys: Any, x: Array, *arguments: Any) -> Array:
    operation, operands = _unpacked(arguments)
    result = _unfused(operation, x, operands)
    if result is not None:
        return result
    # Outside `forward`, where PyTorch would turn off the derivatives of the outer levels too.
    with torch._C._AutoDispatchBelowAutograd():
        result = _OPERATOR.redispatch(keys & torch._C._after_autograd_keyset, x, *arguments)
    with enable_single_level_autograd_function():
        return _record(operation, lambda: result, x, *operands)


def _batch(batch: Any, dimensions: tuple[Any, ...], x: Array, *arguments: Any) -> tuple[Array, int]:
    operation, operands = _unpacked(arguments)
    its = dimensions[0], *dimensions[1 + _FIELDS :][: len(operands)]
    whole = _batching.batched(LIBRARY, operation, (x, *operands), its, batch.batch_size)
    return _OPERATOR(whole.x, *whole.operation, *whole.operands), whole.dimension


_registry = torch.library.Library("fftune", "DEF")
_registry.define(_SCHEMA, tags=[torch.Tag.pt2_compliant_tag])
_OPERATOR = torch.ops.fftune.transform.default
# torch.compile must not trace the kernels when it meets them in code that it left uncompiled.
_registry.impl("transform", torch._disable_dynamo(_compute), "CompositeExplicitAutograd")
_registry.impl("transform", torch._disable_dynamo(_differentiate), "Autograd", with_keyset=True)
torch.library.register_fake(_OPERATOR, _allocate, lib=_registry)
torch.library.register_vmap(_OPERATOR, _batch, lib=_registry)


def _as_tensor(operand: Any, like: Array, dtype: str) -> Array:
    if isinstance(operand, torch.Tensor):
        return operand
    dtype = _numbers.in_precision(dtype, isinstance(operand, complex))
    return LIBRARY.number(like, operand, dtype)


def _what_is_read(operation: Operation, x: Array) -> Array:
    for cut in operation.cuts(x.shape):
        x = x.narrow(*cut)
    return x


def apply(operation: Operation, x: Array, operands: Sequence[Any]) -> Array:
    """Leaves to PyTorch's own operators what the derivatives need not know: pairs, broadcasting
    and cutting."""
    if operation.takes_pairs:
        x = torch.view_as_complex(x.float().contiguous())
        operation = operation._replace(input_type="complex64", takes_pairs=False)
    if operation.gives_pairs:
        result = apply(operation._replace(output_type="complex64", gives_pairs=False), x, operands)
        return torch.view_as_real(result).to(LIBRARY.dtype(operation.output_type))
    if operation.names:
        operands = [_as_tensor(it, x, operation.output_type) for it in operands]
        if not operation.input_hop:
            x = x.expand(
                operation.broadcast_points(x.shape, _call.shapes(operation.named(operands)))
            )
            operation = operation._replace(added_loops=0)
    x = _what_is_read(operation, x)
    if not all(LIBRARY.is_concrete(it) for it in (x, *operands)):
        if len(operands) > _MOST_OPERANDS:
            raise ValueError(f"{len(operands)} operands are past the limit of {_MOST_OPERANDS - 1}")
        return torch.ops.fftune.transform(x, *operation, *operands)
    # Only autograd is watching, and the dispatcher would cost more than a small transform.
    result = _unfused(operation, x, operands)
    if result is not None:
        return result
    return _record(operation, lambda: _call.compute(LIBRARY, operation, x, operands), x, *operands)
