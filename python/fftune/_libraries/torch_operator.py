"""Every operation as one PyTorch operator, which autograd, torch.func and the compilers can follow.

It is put together as PyTorch's own operators are, with a kernel for each concern. A `custom_op` has
no forward mode, and an `autograd.Function` around one would be missing from exported graphs.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._C._dynamo import eval_frame
from torch._functorch.utils import enable_single_level_autograd_function
from torch.autograd import forward_ad

from fftune import _batching, _call, _gradients, _numbers, _request
from fftune._libraries.base import Array
from fftune._libraries.torch import LIBRARY
from fftune._operation import Operation, Shape
from fftune._unfused import Expressions

Kernel = Callable[..., Any]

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


def unpacked(arguments: Sequence[Any]) -> tuple[Operation, list[Array]]:
    """What follows `x`."""
    fields = [tuple(it) if isinstance(it, list) else it for it in arguments[:_FIELDS]]
    return Operation._make(fields), [it for it in arguments[_FIELDS:] if it is not None]


def _compute(x: Array, *arguments: Any) -> Array:
    operation, operands = unpacked(arguments)
    return _call.compute(LIBRARY, operation, x, operands)


def allocate_result(x: Array, *arguments: Any) -> Array:
    operation, _ = unpacked(arguments)
    return LIBRARY.empty(x, operation.output_shape(x.shape), LIBRARY.dtype(operation.output_type))


class Transform(torch.autograd.Function):  # type: ignore[misc]
    """Gives derivatives to a result, for one level of torch.func's transforms. Its operands are
    either filters, or the constants of weightings."""

    @staticmethod
    def forward(
        ctx: Any, operation: Operation, result: Callable[[], Array], x: Array, *operands: Array
    ) -> Array:
        ctx.operation, ctx.dtype, ctx.shape = operation, x.dtype, x.shape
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
                of_input = _padded(operation, of_input, ctx.shape)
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


def _padded(operation: Operation, gradient: Array, shape: Shape) -> Array:
    """With zeros for the points of an input of this shape that were not read."""
    # Whether frames fill a signal changes with its length, so a graph must not depend on that.
    is_open = operation.input_hop and LIBRARY.has_symbolic_shape(gradient)
    if not is_open and gradient.shape == shape:
        return gradient
    margins = operation.margins(shape)
    return torch.constant_pad_nd(gradient, [n for both in reversed(margins) for n in both])


def _as_type(gradient: Array, dtype: Any) -> Array:
    if gradient.dtype == dtype:
        return gradient
    return (gradient if dtype.is_complex else gradient.real).to(dtype)


def _recorder(function: Any) -> Callable[..., Array]:
    """Its `apply` would go through torch.func's levels, as the dispatcher does for an operator."""
    return super(torch.autograd.Function, function).apply  # type: ignore[no-any-return]


_record = _recorder(Transform)


def recorded_for_one_level(
    operator: Any,
    keys: Any,
    arguments: Sequence[Any],
    function: Any,
    settings: Any,
    tensors: Sequence[Array],
) -> Array:
    """An operator's result from the kernels below autograd, with a `Function`'s derivatives."""
    # Outside `forward`, where PyTorch would turn off the derivatives of the outer levels too.
    with torch._C._AutoDispatchBelowAutograd():
        result = operator.redispatch(keys & torch._C._after_autograd_keyset, *arguments)
    with enable_single_level_autograd_function():
        return _recorder(function)(settings, lambda: result, *tensors)


def is_constant(tensor: Array) -> bool:
    return not (tensor.requires_grad and torch.is_grad_enabled()) and forward_ad._current_level < 0


def _unfused(operation: Operation, x: Array, operands: Sequence[Array]) -> Array | None:
    """The result, if its derivatives need PyTorch's own operators."""
    if not (operation.has_expressions() or operation.sum) or all(map(is_constant, (x, *operands))):
        return None
    expressions = Expressions(LIBRARY, operation, operands, [is_constant(it) for it in operands])
    if expressions.have_an_adjoint():
        return None
    for cut in operation.cuts(x.shape):
        x = x.narrow(*cut)
    return expressions.unfused(apply, x)


def _differentiate(keys: Any, x: Array, *arguments: Any) -> Array:
    operation, operands = unpacked(arguments)
    # As in compiled code, where the way below would cost more than a small transform.
    if not _call.any_traced(LIBRARY, (x, *operands)):
        return _call.compute(LIBRARY, operation, x, operands)
    result = _unfused(operation, x, operands)
    if result is not None:
        return result
    tensors = (x, *operands)
    return recorded_for_one_level(_OPERATOR, keys, (x, *arguments), Transform, operation, tensors)


def _batch(batch: Any, dimensions: tuple[Any, ...], x: Array, *arguments: Any) -> tuple[Array, int]:
    operation, operands = unpacked(arguments)
    its = dimensions[0], *dimensions[1 + _FIELDS :][: len(operands)]
    whole = _batching.batched(LIBRARY, operation, (x, *operands), its, batch.batch_size)
    return _OPERATOR(whole.x, *whole.operation, *whole.operands), whole.dimension


_registry = torch.library.Library("fftune", "DEF")


def hidden_from_dynamo(kernel: Kernel) -> Kernel:
    """torch.compile must not trace a kernel that is called from code that it left uncompiled.
    `torch.compiler.disable` would take a second to import it, and slow each call."""
    skip = eval_frame._FrameAction.SKIP
    eval_frame.set_code_exec_strategy(kernel.__code__, eval_frame._FrameExecStrategy(skip, skip))
    return kernel


def _refusing_meta_operands(allocate: Kernel) -> Kernel:
    """One tensor on the meta device sends a call here, which would give memory as it found it."""

    def checked(x: Array, *arguments: Any) -> Array:
        devices = [it.device.type for it in arguments if isinstance(it, torch.Tensor)]
        if "meta" in devices and x.device.type != "meta":
            raise ValueError(f"a tensor is on the meta device, and the data on {x.device}")
        return allocate(x, *arguments)

    return checked


def define(
    schema: str, compute: Kernel, allocate: Kernel, differentiate: Kernel, batch: Kernel
) -> Any:
    # A plan reads any strides, so Inductor need not copy an input to give it the traced ones.
    name = _registry.define(schema, tags=[torch.Tag.pt2_compliant_tag, torch.Tag.flexible_layout])
    operator = getattr(torch.ops.fftune, name).default
    _registry.impl(name, hidden_from_dynamo(compute), "CompositeExplicitAutograd")
    _registry.impl(name, hidden_from_dynamo(differentiate), "Autograd", with_keyset=True)
    torch.library.register_fake(operator, _refusing_meta_operands(allocate), lib=_registry)
    torch.library.register_vmap(operator, batch, lib=_registry)
    return operator


_OPERATOR = define(_SCHEMA, _compute, allocate_result, _differentiate, _batch)


def _as_tensor(operand: Any, like: Array, dtype: str) -> Array:
    if isinstance(operand, torch.Tensor):
        return operand
    dtype = _numbers.in_precision(dtype, isinstance(operand, complex))
    return LIBRARY.number(like, operand, dtype)


def apply(
    operation: Operation,
    x: Array,
    operands: Sequence[Any],
    compute: Callable[[], Array] | None = None,
) -> Array:
    """Leaves to PyTorch's own operators what the derivatives need not know: pairs and
    broadcasting. A caller that has planned the operation says how to `compute` it."""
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
    if not _call.are_concrete(LIBRARY, x, operands):
        if len(operands) > _MOST_OPERANDS:
            raise ValueError(f"{len(operands)} operands are past the limit of {_MOST_OPERANDS - 1}")
        return torch.ops.fftune.transform(x, *operation, *operands)
    # Only autograd is watching, and the dispatcher would cost more than a small transform.
    compute = compute or (lambda: _call.compute(LIBRARY, operation, x, operands))
    # As in most backward passes.
    if is_constant(x) and all(map(is_constant, operands)):
        return compute()
    result = _unfused(operation, x, operands)
    return _record(operation, compute, x, *operands) if result is None else result
