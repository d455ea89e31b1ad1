"""Every operation as one JAX primitive, with its derivatives, its transpose and its batches."""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax._src.dispatch import prim_requires_devices_during_lowering
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir
from jax.sharding import PartitionSpec

from fftune import _batching, _call, _gradients, _numbers, _planners
from fftune._libraries import jax_call, jax_sharding
from fftune._libraries.base import Array, cut
from fftune._libraries.jax import BACKENDS, LIBRARY
from fftune._operation import FOURIER, Operation
from fftune._sharding import steps
from fftune._unfused import Expressions

# It takes the input and the operands. Its `operation` has no added loops, and `turn` is as in
# `steps.wanted_turn`. Only `vmap` gives it arrays with explicit shardings.
_PRIMITIVE = Primitive("fftune")


def _bind(turn: int, operation: Operation, x: Array, operands: Sequence[Array]) -> Array:
    find = jax_sharding.explicit_shardings
    operation, arrays, _ = jax_sharding.settled(find, operation, (x, *operands))
    # Within `shard_map`, an array that all devices share must be told that their uses differ.
    each = [jax.typeof(it).manual_axis_type.varying for it in arrays]
    missing = [tuple(frozenset().union(*each) - its) for its in each]
    varying = (
        jax.lax.pcast(it, axes, to="varying") if axes else it
        for it, axes in zip(arrays, missing, strict=True)
    )
    return _PRIMITIVE.bind(*varying, operation=operation, turn=turn)


def _result(x: Any, *operands: Any, operation: Operation, turn: int) -> Any:
    shape = operation.output_shape(x.shape, _call.shapes(operation.named(operands)))
    sharding = jax_sharding.explicit_result(operation, turn, (x, *operands))
    return x.update(shape, jnp.dtype(operation.output_type), False, sharding=sharding)


def _compute(x: Array, *operands: Array, operation: Operation, turn: int) -> Array:
    with jax.disable_jit(False):
        return _jitted(operation, turn, None)(x, *operands)


def _lower(platform: str, context: Any, *values: Any, operation: Operation, turn: int) -> Any:
    def local(operation: Operation, x: Array, operands: Sequence[Array]) -> Array:
        # The types are settled, and exact integers need the wide ones in any program.
        with jax.enable_x64(True):
            return jax_call.called(platform, operation, x, operands)

    def lowered(*arrays: Array) -> Array:
        if known := jax_sharding.explicit_shardings(arrays):
            return jax_sharding.mapped(functools.partial(_bind, 0), known, operation, turn, arrays)
        if not _may_be_sharded(context):
            return local(operation, arrays[0], arrays[1:])
        return jax_sharding.partitioned(local, operation, turn, arrays)

    return mlir.lower_fun(lowered, multiple_results=False)(context, *values)


def _may_be_sharded(context: Any) -> bool:
    """Only along automatic axes can that be, without the arrays' types saying so."""
    axes, meshes = (
        context.module_context.axis_context,
        [it.sharding.mesh for it in context.avals_in],
    )
    if isinstance(axes, mlir.SPMDAxisContext):
        left = [it for it in axes.mesh.auto_axes if it not in axes.manual_axes]
        if any(axes.mesh.shape[it] > 1 for it in left):
            raise NotImplementedError(
                f"XLA would gather along the automatic mesh axes {left}, which it cannot partition "
                "a transform over beside manual or explicit ones: make those manual or explicit too"
            )
        return False
    is_explicit = any(mesh.explicit_axes and not mesh.auto_axes for mesh in meshes)
    return axes.num_devices > 1 and not is_explicit


def _unfused(
    operation: Operation, turn: int, arrays: Sequence[Array], are_constant: Sequence[bool]
) -> Any:
    """The same function of the arrays in JAX's own operators, if its derivatives need those."""
    bind = functools.partial(_bind, turn)

    def without_pairs(x: Array, *operands: Array) -> Array:
        whole = operation._replace(takes_pairs=False, gives_pairs=False, recipe=None)
        if operation.takes_pairs:
            x = jax.lax.complex(*(x[..., part].astype("float32") for part in (0, 1)))
            whole = whole._replace(input_type="complex64")
        if not operation.gives_pairs:
            return bind(whole, x, operands)
        result = bind(whole._replace(output_type="complex64"), x, operands)
        return jnp.stack([result.real, result.imag], -1).astype(operation.output_type)

    def without_an_expression(x: Array, *operands: Array) -> Array:
        for axis, start, extent in operation.cuts(x.shape):
            x = cut(x, axis, start, start + extent)
        return Expressions(LIBRARY, operation, operands, are_constant[1:]).unfused(
            bind, _as_large_as(operation, x, operands)
        )

    if operation.takes_pairs or operation.gives_pairs:
        return without_pairs
    if not Expressions(LIBRARY, operation, arrays[1:], are_constant[1:]).have_an_adjoint():
        return without_an_expression
    return None


def _as_large_as(operation: Operation, x: Array, operands: Sequence[Array]) -> Array:
    """The input, along its loops."""
    points = operation.broadcast_points(x.shape, _call.shapes(operation.named(operands)))
    if operation.input_hop:
        at = operation.axes[0] - 1
        points = (*points[:at], x.shape[at], *points[at + 2 :])
    return LIBRARY.broadcast(x, points)


def _of_some(function: Any, arrays: Sequence[Array], are_constant: Sequence[bool]) -> Any:
    """A function of those of the arrays that are not constant."""

    def of_some(*some: Array) -> Array:
        given, each = iter(some), zip(arrays, are_constant, strict=True)
        return function(*(it if is_constant else next(given) for it, is_constant in each))

    return of_some


def _others(arrays: Sequence[Array], are_constant: Sequence[bool]) -> list[Array]:
    return [it for it, is_constant in zip(arrays, are_constant, strict=True) if not is_constant]


def _jvp(
    arrays: Sequence[Array], tangents: Sequence[Any], *, operation: Operation, turn: int
) -> tuple[Array, Any]:
    are_constant = [type(it) is ad.Zero or it.dtype == jax.dtypes.float0 for it in tangents]
    if unfused := _unfused(operation, turn, arrays, are_constant):
        of_some = _of_some(unfused, arrays, are_constant)
        some = _others(arrays, are_constant), _others(tangents, are_constant)
        return jax.jvp(of_some, *some)  # type: ignore[no-any-return]
    # It is linear in its input, and in any filters.
    (x, *operands), linear = arrays, functools.partial(_bind, turn, operation._replace(recipe=None))
    terms = [] if are_constant[0] else [linear(tangents[0], operands)]
    if operation.has_filters() and not are_constant[1]:
        terms.append(linear(x, (tangents[1], *operands[1:])))
    result = _bind(turn, operation, x, operands)
    if not terms:
        return result, ad.Zero(jax.typeof(result).to_tangent_aval())
    return result, sum(terms[1:], terms[0])


def _of_input(
    operation: Operation, turn: int, cotangent: Array, x: Any, operands: Sequence[Array]
) -> Array:
    """JAX's transpose is the adjoint between two conjugates, which is the adjoint's other sign."""
    adjoint = _gradients.adjoint(operation, x.dtype.name)
    if adjoint.kind in FOURIER:
        adjoint = adjoint._replace(inverse=not adjoint.inverse)
    if adjoint.kind == "conv":
        result = _bind(-turn, adjoint, cotangent.conj(), operands).conj()
    else:
        result = _bind(-turn, adjoint, cotangent, operands)
    margins = operation.margins(x.shape)
    result = jnp.pad(result, margins) if any(map(any, margins)) else result
    repeated = [axis for axis, n in enumerate(x.shape) if n != result.shape[axis]]
    return result.sum(repeated, keepdims=True) if repeated else result


def _transpose(cotangent: Any, *given: Any, operation: Operation, turn: int) -> list[Any]:
    are_constant = [not ad.is_undefined_primal(it) for it in given]
    arrays = [it.aval if ad.is_undefined_primal(it) else it for it in given]
    x, *operands = arrays
    if type(cotangent) is ad.Zero:
        return [None] * len(given)
    if unfused := _unfused(operation, turn, arrays, are_constant):
        of_some = _of_some(unfused, arrays, are_constant)
        some = iter(jax.linear_transpose(of_some, *_others(arrays, are_constant))(cotangent))
        return [None if is_constant else next(some) for is_constant in are_constant]
    at = are_constant.index(False)
    if at == 0:
        result = _of_input(operation, turn, cotangent, x, operands)
    else:
        both = functools.partial(_bind, 0), operation, cotangent.conj(), x
        result = _gradients.of_filters(LIBRARY, *both, operands[0].shape).conj()
    dtype = arrays[at].dtype
    result = (result if _numbers.is_complex(dtype.name) else result.real).astype(dtype)
    if any(jax.typeof(result).sharding.spec):
        result = jax.sharding.reshard(result, arrays[at].sharding)
    return [result if place == at else None for place in range(len(given))]


def _batch(
    arrays: Sequence[Array], dimensions: Sequence[Any], *, operation: Operation, turn: int
) -> tuple[Array, int]:
    each = zip(arrays, dimensions, strict=True)
    size = next(array.shape[at] for array, at in each if at is not None)
    whole = _batching.batched(LIBRARY, operation, arrays, dimensions, size)
    return _bind(turn, whole.operation, whole.x, whole.operands), whole.dimension


_PRIMITIVE.def_abstract_eval(_result)
_PRIMITIVE.def_impl(_compute)
ad.primitive_jvps[_PRIMITIVE] = _jvp
ad.primitive_transposes[_PRIMITIVE] = _transpose
batching.primitive_batchers[_PRIMITIVE] = _batch
for _platform in BACKENDS:
    mlir.register_lowering(_PRIMITIVE, functools.partial(_lower, _platform), platform=_platform)
# Otherwise `custom_partitioning` is not told the mesh.
prim_requires_devices_during_lowering.add(_PRIMITIVE)

# An executable holds its plans, so forgetting the function frees them.
_functions: _planners.Cache[_planners.Kept[Any]] = _planners.Cache()


def _jitted(operation: Operation, turn: int, concrete: jax_sharding.Known | None) -> Any:
    def fftune_transform(x: Array, *operands: Array) -> Array:
        added, whole = (None,) * operation.added_loops, operation._replace(added_loops=0)
        arrays: Sequence[Array] = (x[added], *operands)
        if concrete is None:
            find = jax_sharding.explicit_shardings
            whole, arrays, known = jax_sharding.settled(find, whole, arrays)
        else:
            first, *others = concrete.specs
            known = concrete._replace(specs=(PartitionSpec(*added, *first), *others))
        if known is None:
            return _bind(turn, whole, arrays[0], arrays[1:])
        # JAX then follows the steps themselves, for derivatives and for `vmap`.
        return jax_sharding.mapped(functools.partial(_bind, 0), known, whole, turn, arrays)

    key = operation, turn, concrete
    kept = _functions.get(key) or _functions.add(
        key, _planners.Kept(jax.jit(fftune_transform), sum(operation.lengths))
    )
    return kept.value


def apply(operation: Operation, x: Array, operands: Sequence[Any]) -> Array:
    if LIBRARY.nearest_type(operation.output_type, x) != operation.output_type:
        raise TypeError(f"this needs {operation.output_type}, which JAX has with jax_enable_x64")
    if any(jax.export.is_symbolic_dim(n) for shape in _call.shapes((x, *operands)) for n in shape):
        raise NotImplementedError(f"a plan needs fixed shapes, and the input's is {x.shape}")
    find = jax_sharding.concrete_shardings
    operation, arrays, known = jax_sharding.settled(find, operation, (x, *operands))
    return _jitted(operation, steps.wanted_turn(operation), known)(*arrays)
