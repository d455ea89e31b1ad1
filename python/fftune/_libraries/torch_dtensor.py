"""PyTorch's `DTensor`s. Each process transforms its shard, and autograd follows every step."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.distributed
from torch.distributed.tensor import DTensor, Partial, Replicate, Shard

from fftune import _call
from fftune._layout import packed_strides
from fftune._libraries.base import Array
from fftune._libraries.torch import LIBRARY
from fftune._operation import Operation, Shape, replaced
from fftune._sharding import parts, steps
from fftune._sharding.routes import Mesh


def _chunks(length: int, count: int) -> list[int]:
    """As a `DTensor` splits a dimension. The last ones can be short or empty."""
    most = -(-length // count)
    return [max(0, min(most, length - at * most)) for at in range(count)]


class _AllToAll(torch.autograd.Function):  # type: ignore[misc]
    """Splits `target`, and joins parts of these lengths along `source`. `DTensor.redistribute`
    would gather on the host, and where the shards of two mesh axes are nested."""

    @staticmethod
    def forward(ctx: Any, x: Array, group: Any, source: int, target: int, lengths: Shape) -> Array:
        kept = _chunks(x.shape[target], len(lengths))
        ctx.way_back = group, target, source, kept
        pieces = x.split(kept, target)
        sizes, sent = [it.numel() for it in pieces], x.new_empty(x.numel())
        for piece, place in zip(pieces, sent.split(sizes), strict=True):
            place.view(piece.shape).copy_(piece)
        own = pieces[torch.distributed.get_rank(group)].shape
        shapes = [torch.Size(replaced(own, (source,), (length,))) for length in lengths]
        received_sizes = [shape.numel() for shape in shapes]
        received = x.new_empty(sum(received_sizes))
        # As bytes, since no back end sends every type.
        torch.distributed.all_to_all_single(
            received.view(torch.uint8),
            sent.view(torch.uint8),
            [size * x.itemsize for size in received_sizes],
            [size * x.itemsize for size in sizes],
            group,
        )
        # The back end's own thread would hold on to both buffers for a while.
        sent.untyped_storage().resize_(0)
        pieces = zip(received.split(received_sizes), shapes, strict=True)
        joined = torch.cat([it.view(shape) for it, shape in pieces], source)
        received.untyped_storage().resize_(0)
        return joined

    @staticmethod
    def backward(ctx: Any, gradient: Array) -> tuple[Array, ...]:
        return _AllToAll.apply(gradient, *ctx.way_back), None, None, None, None


class _Processes:
    def __init__(self, mesh: Any) -> None:
        self.mesh, self.coordinates = mesh, mesh.get_coordinate()

    def exchanged(self, x: Array, step: steps.Exchange) -> Array:
        mesh, length = self.mesh, step.length
        # A group numbers its processes by their ranks.
        if (mesh.mesh.diff(dim=step.mesh_axis) < 0).any():
            raise NotImplementedError("the ranks must rise along each dimension of the mesh")
        for mesh_axis in step.still_split:
            length = _chunks(length, mesh.size(mesh_axis))[self.coordinates[mesh_axis]]
        lengths = _chunks(length, mesh.size(step.mesh_axis))
        return _AllToAll.apply(x, mesh.get_group(step.mesh_axis), step.source, step.target, lengths)

    def kept(self, x: Array, step: steps.Keep) -> Array:
        lengths = _chunks(x.shape[step.dimension], self.mesh.size(step.mesh_axis))
        at = self.coordinates[step.mesh_axis]
        return x.narrow(step.dimension, sum(lengths[:at]), lengths[at])

    def transformed(self, operation: Operation, x: Array, operands: Sequence[Array]) -> Array:
        return _call.apply(LIBRARY, operation, x, operands)


def _is_in_order(_mesh: Mesh, _length: int, mesh_axes: Shape) -> bool:
    return list(mesh_axes) == sorted(mesh_axes)


def _added_up(array: Any) -> Any:
    if not isinstance(array, DTensor) or not any(it.is_partial() for it in array.placements):
        return array
    placements = [Replicate() if it.is_partial() else it for it in array.placements]
    return array.redistribute(placements=placements)


def _described(array: Any) -> steps.Sharded:
    """A plain tensor or a number counts as replicated."""
    (shape,), placements = _call.shapes([array]), getattr(array, "placements", ())
    for placement in placements:
        if not (type(placement) is Shard or placement.is_replicate()):
            raise NotImplementedError(f"fftune takes Shard, Replicate and Partial, not {placement}")
    each = [(it.dim % len(shape), at) for at, it in enumerate(placements) if it.is_shard()]
    sharding = tuple(tuple(at for dim, at in each if dim == axis) for axis in range(len(shape)))
    return steps.Sharded(shape, sharding)


def _local(array: Any, mesh: Any, busy: frozenset[int]) -> Any:
    """Where processes use one array for different work, its gradient is the sum of theirs."""
    if not isinstance(array, DTensor):
        if not getattr(array, "requires_grad", False):
            return array
        array = DTensor.from_local(array, mesh, [Replicate()] * mesh.ndim)
    placements = [
        Partial() if at in busy and it.is_replicate() else it
        for at, it in enumerate(array.placements)
    ]
    return array.to_local(grad_placements=placements)


@torch.compiler.disable  # type: ignore[misc]
def apply(operation: Operation, x: Array, operands: Sequence[Any]) -> Array:
    mesh, *others = (it.device_mesh for it in (x, *operands) if isinstance(it, DTensor))
    if any(it != mesh for it in others):
        raise ValueError("the DTensors of one call must have the same mesh")
    x, *operands = map(_added_up, (x, *operands))
    x, operation = x[(None,) * operation.added_loops], operation._replace(added_loops=0)
    operation, operands = parts.without_filters(LIBRARY, operation, x, operands)
    arrays = tuple(map(_described, (x, *operands)))
    its_mesh, turn = Mesh(tuple(mesh.shape), _is_in_order, True), steps.wanted_turn(operation)
    program = steps.program(operation, its_mesh, arrays, turn)
    shape = operation.output_shape(x.shape, _call.shapes(operands))
    x, *operands = (_local(it, mesh, program.busy) for it in (x, *operands))
    result = steps.run(_Processes(mesh), program.steps, x, operands)
    placements = [Partial() if at in program.summed else Replicate() for at in range(mesh.ndim)]
    for dimension, mesh_axes in enumerate(program.result):
        for mesh_axis in mesh_axes:
            placements[mesh_axis] = Shard(dimension)
    return DTensor.from_local(
        result, mesh, placements, shape=torch.Size(shape), stride=packed_strides(shape)
    )


def is_split(x: Array, axis: int) -> bool:
    return any(
        placement.is_shard(axis % x.ndim) and size > 1
        for placement, size in zip(x.placements, x.device_mesh.shape, strict=True)
    )
