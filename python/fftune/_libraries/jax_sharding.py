"""JAX's sharded arrays. Some shardings are known while tracing, and XLA chooses the others."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.experimental.custom_partitioning import custom_partitioning
from jax.experimental.xla_metadata import set_xla_metadata
from jax.sharding import NamedSharding, PartitionSpec

from fftune._gradients import Apply
from fftune._libraries.base import Array
from fftune._libraries.jax import LIBRARY
from fftune._libraries.jax_all_to_all import all_to_all, names_in
from fftune._operation import Operation, Shape
from fftune._sharding import parts, steps
from fftune._sharding.routes import Mesh, Sharding
from fftune._sharding.steps import Sharded


class Known(NamedTuple):
    """The shardings of a call's arrays, along the mesh axes that have these names."""

    mesh: Any
    names: tuple[str, ...]
    specs: tuple[PartitionSpec, ...]

    def sizes(self) -> Shape:
        return tuple(self.mesh.shape[name] for name in self.names)


def _spec(sharding: Sharding, names: Sequence[str]) -> PartitionSpec:
    return PartitionSpec(*(tuple(names[it] for it in splits) or None for splits in sharding))


def _described(array: Array, spec: PartitionSpec, names: Sequence[str]) -> Sharded:
    entries = (*spec, *(None,) * (array.ndim - len(spec)))
    return Sharded(array.shape, tuple(tuple(map(names.index, names_in(it))) for it in entries))


class _Devices:
    """All shards are equally long, so a dimension that does not divide is padded."""

    def __init__(self, names: Sequence[str], sizes: Shape, transformed: Apply) -> None:
        self.names, self.sizes, self.transformed = names, sizes, transformed

    def _padded(self, x: Array, dimension: int, mesh_axis: int) -> Array:
        missing = -x.shape[dimension] % self.sizes[mesh_axis]
        if not missing:
            return x
        # An expression could turn zeros into a NaN, which would reach its operands' gradients.
        last = jax.lax.slice_in_dim(x, -1, None, axis=dimension)
        return jnp.concatenate([x, *[last] * missing], dimension)

    def exchanged(self, x: Array, step: steps.Exchange) -> Array:
        x, length = self._padded(x, step.target, step.mesh_axis), step.length
        x = all_to_all(x, self.names[step.mesh_axis], step.source, step.target)
        for mesh_axis in step.still_split:
            length = -(-length // self.sizes[mesh_axis])
        return jax.lax.slice_in_dim(x, 0, length, axis=step.source)

    def kept(self, x: Array, step: steps.Keep) -> Array:
        x = self._padded(x, step.dimension, step.mesh_axis)
        length = x.shape[step.dimension] // self.sizes[step.mesh_axis]
        start = length * jax.lax.axis_index(self.names[step.mesh_axis])
        return jax.lax.dynamic_slice_in_dim(x, start, length, step.dimension)

    def run(self, program: steps.Program, x: Array, *operands: Array) -> Array:
        result = steps.run(self, program.steps, x, operands)
        summed = tuple(self.names[it] for it in program.summed)
        return jax.lax.psum(result, summed) if summed else result


def _divides(mesh: Mesh, length: int, mesh_axes: Shape) -> bool:
    return length % mesh.parts(mesh_axes) == 0


def _is_padded_alike(mesh: Mesh, length: int, mesh_axes: Shape) -> bool:
    """Within a program XLA pads too, but not once for each mesh axis."""
    return len(mesh_axes) < 2 or _divides(mesh, length, mesh_axes)


def _are_spread(array: Array) -> bool:
    return isinstance(array.sharding, NamedSharding) and array.sharding.num_devices > 1


def concrete_shardings(arrays: Sequence[Any]) -> Known | None:
    """Those of an eager call, where even automatic axes have been decided."""
    if any(isinstance(it, jax.core.Tracer) for it in arrays):
        return None
    spread = [isinstance(it, jax.Array) and _are_spread(it) for it in arrays]
    meshes = {it.sharding.mesh for it, is_spread in zip(arrays, spread, strict=True) if is_spread}
    if len(meshes) != 1 or jax.sharding.get_abstract_mesh().manual_axes:
        return None
    each = zip(arrays, spread, strict=True)
    specs = tuple(it.sharding.spec if is_spread else PartitionSpec() for it, is_spread in each)
    (mesh,) = meshes
    return None if mesh.explicit_axes else Known(mesh, mesh.axis_names, specs)


def explicit_shardings(arrays: Sequence[Array]) -> Known | None:
    """Along the axes that split any of them. `vmap` may have taken others for itself."""
    types = (it if isinstance(it, jax.core.ShapedArray) else jax.typeof(it) for it in arrays)
    shardings = [it.sharding for it in types]
    used = {name for it in shardings for entry in it.spec for name in names_in(entry)}
    if not used:
        return None
    mesh = next(it.mesh for it in shardings if any(it.spec))
    names = tuple(name for name in mesh.axis_names if name in used)
    return Known(mesh, names, tuple(it.spec for it in shardings))


def settled(
    find: Callable[[Sequence[Array]], Known | None], operation: Operation, arrays: Sequence[Array]
) -> tuple[Operation, Sequence[Array], Known | None]:
    """The call as `mapped` takes it, if one of the two functions above finds its shardings."""
    known = find(arrays)
    if known is None or not operation.has_filters():
        return operation, arrays, known
    operation, operands = parts.without_filters(LIBRARY, operation, arrays[0], arrays[1:])
    return settled(find, operation, (arrays[0], *operands))


def _program(
    known: Known, operation: Operation, turn: int, arrays: Sequence[Array]
) -> steps.Program:
    described = (_described(*each, known.names) for each in zip(arrays, known.specs, strict=True))
    return steps.program(operation, Mesh(known.sizes(), _divides, False), tuple(described), turn)


def explicit_result(operation: Operation, turn: int, types: Sequence[Any]) -> NamedSharding:
    known = explicit_shardings(types)
    if known is None:
        return types[0].sharding.update(spec=PartitionSpec())
    result = _program(known, operation, turn, types).result
    return NamedSharding(known.mesh, _spec(result, known.names))


def mapped(
    apply: Apply, known: Known, operation: Operation, turn: int, arrays: Sequence[Array]
) -> Array:
    (mesh, names, specs), program = known, _program(known, operation, turn, arrays)
    return jax.shard_map(
        functools.partial(_Devices(names, known.sizes(), apply).run, program),
        mesh=mesh,
        in_specs=specs,
        out_specs=_spec(program.result, names),
        axis_names=set(names),
    )(*arrays)


def _rule(operation: Operation, turn: int, shapes: Sequence[Shape]) -> str:
    """Tells XLA which dimensions to shard alike, by giving them one name."""
    (of_input, *of_operands), of_result = steps.places(operation, shapes)
    origins = steps.origins(operation, len(operation.points(shapes[0])), turn, False)
    loops = [tuple(None if at in operation.axes else at for at in it) for it in of_operands]
    taken = tuple(at if at is None else origins[at] for at in of_result)
    result = operation.output_shape(shapes[0], shapes[1:])
    *given, gotten = (
        " ".join(
            f"own{array}_{dimension}" if at is None or n == 1 else f"shared{at}"
            for dimension, (at, n) in enumerate(zip(its_places, shape, strict=True))
        )
        for array, (its_places, shape) in enumerate(
            zip((of_input, *loops, taken), (*shapes, result), strict=True)
        )
    )
    return f"{', '.join(given)} -> {gotten}"


def _asked_of(operation: Operation, mesh: Mesh, arrays: Sequence[Sharded]) -> tuple[Sharded, ...]:
    """The shardings that XLA must give the arrays. No caller chose those of the operands."""
    start, asked = steps.starting(operation, arrays), []
    of_arrays, _ = steps.places(operation, [it.shape for it in arrays])
    shard = math.prod(arrays[0].shape) // mesh.parts(sum(arrays[0].sharding, ()))
    for number, ((shape, given), its_places) in enumerate(zip(arrays, of_arrays, strict=True)):
        skipped = operation.axes if number and math.prod(shape) <= shard else ()
        alike = tuple(
            () if at is None or at in skipped or n == 1 else start[at]
            for at, n in zip(its_places, shape, strict=True)
        )
        is_as_good = sorted(sum(given, ())) == sorted(sum(alike, ())) and all(
            at in operation.axes or has == wanted
            for at, has, wanted in zip(its_places, given, alike, strict=True)
        )
        asked.append(Sharded(shape, given if is_as_good else alike))
    return tuple(asked)


def partitioned(local: Apply, operation: Operation, turn: int, arrays: Sequence[Array]) -> Array:
    """Leaves the choice of steps until XLA has chosen the shardings."""
    operation, operands = parts.without_filters(LIBRARY, operation, arrays[0], arrays[1:])
    arrays = (arrays[0], *operands)

    def unsplit(x: Array, *operands: Array) -> Array:
        return local(operation, x, operands)

    def partition(
        mesh: Any, given: Sequence[Any], result: Any
    ) -> tuple[Any, Callable[..., Array], Any, Any]:
        if mesh.empty:
            if not all(it.sharding.is_fully_replicated for it in (result, *given)):
                raise NotImplementedError("fftune needs a sharded array to have a NamedSharding")
            return mesh, unsplit, result.sharding, tuple(it.sharding for it in given)
        names, its_mesh = mesh.axis_names, Mesh(mesh.axis_sizes, _is_padded_alike, False)
        chosen = [_described(it, it.sharding.spec, names) for it in given]
        asked = _asked_of(operation, its_mesh, chosen)
        program = steps.program(operation, its_mesh, asked, turn)
        if any(not _divides(its_mesh, *it) for it in _summed(operation, asked)):
            raise NotImplementedError("a summed axis must divide evenly over its devices")
        sharding, *shardings = (
            NamedSharding(mesh, _spec(it, names))
            for it in (program.result, *(array.sharding for array in asked))
        )
        run = functools.partial(_Devices(names, mesh.axis_sizes, local).run, program)
        return mesh, run, sharding, tuple(shardings)

    whole = custom_partitioning(unsplit)
    whole.def_partition(
        partition, sharding_rule=_rule(operation, turn, [it.shape for it in arrays])
    )
    # The program would otherwise name only an address, and operations could share a cache's key.
    with set_xla_metadata(fftune=repr((operation, turn))):
        return whole(*arrays)


def _summed(operation: Operation, arrays: Sequence[Sharded]) -> list[tuple[int, Shape]]:
    """The length and the mesh axes of each summed axis, whose padding would be added too."""
    points = operation.broadcast_points(arrays[0].shape, [it.shape for it in arrays[1:]])
    start = steps.starting(operation, arrays)
    return [(points[axis], start[axis]) for axis in operation.sum]
