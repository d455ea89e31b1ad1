"""What each device does to transform a sharded array.

Dimensions are numbered as an operation's points are, except in the steps, which see real arrays.
"""

import functools
from collections.abc import Sequence
from typing import NamedTuple, Protocol

from fftune._libraries import Array
from fftune._operation import CONVOLUTIONS, Operation, Shape, replaced, spectrum_extents
from fftune._planners import MOST_PLANS
from fftune._sharding import keeps_transposed, only_gathering, parts
from fftune._sharding.routes import Journey, Mesh, Move, Route, Sharding

# For each dimension of an array, that of the points. None is for a pair.
Places = tuple[int | None, ...]


class Sharded(NamedTuple):
    shape: Shape
    sharding: Sharding


class Exchange(NamedTuple):
    """An all-to-all along a mesh axis, which then splits `target` instead of `source`."""

    mesh_axis: int
    source: int
    target: int
    # The whole length of `source`, and the mesh axes that still split it afterwards.
    length: int
    still_split: Shape


class Keep(NamedTuple):
    """Each device along a mesh axis keeps its own part of what all of them hold."""

    mesh_axis: int
    dimension: int


class Transform(NamedTuple):
    operation: Operation
    # Each operand's place in the call, and how it comes to face the shard.
    operands: tuple[tuple[int, tuple["Step", ...]], ...]


Step = Exchange | Keep | Transform


class Program(NamedTuple):
    steps: tuple[Step, ...]
    result: Sharding
    # The mesh axes that split the work, and those along which results are still to be added.
    busy: frozenset[int]
    summed: Shape


class Devices(Protocol):
    """A framework's way to take each step on one device's shard."""

    def exchanged(self, x: Array, step: Exchange) -> Array: ...

    def kept(self, x: Array, step: Keep) -> Array: ...

    def transformed(self, operation: Operation, x: Array, operands: Sequence[Array]) -> Array: ...


def run(devices: Devices, steps: Sequence[Step], x: Array, operands: Sequence[Array]) -> Array:
    for step in steps:
        if isinstance(step, Exchange):
            x = devices.exchanged(x, step)
        elif isinstance(step, Keep):
            x = devices.kept(x, step)
        else:
            facing = [run(devices, its, operands[at], ()) for at, its in step.operands]
            x = devices.transformed(step.operation, x, facing)
    return x


def wanted_turn(operation: Operation) -> int:
    """By how many transformed axes the caller wants the sharding to move on."""
    if not keeps_transposed.get() or operation.kind in CONVOLUTIONS:
        return 0
    goes_back = operation.inverse if operation.kind == "c2c" else operation.kind[-1] in "r3"
    return -1 if goes_back else 1


def origins(operation: Operation, rank: int, turn: int, has_uneven_shards: bool) -> Shape:
    """For each dimension of the results, the one whose sharding it takes."""
    # Half of a spectrum seldom divides evenly.
    skipped = frozenset() if has_uneven_shards else parts.halved_axis(operation)
    ring = tuple(sorted(set(operation.axes) - skipped))
    earlier = tuple(ring[(at - turn) % len(ring)] for at in range(len(ring)))
    return replaced(range(rank), ring, earlier)


def places(operation: Operation, shapes: Sequence[Shape]) -> tuple[list[Places], Places]:
    """Those of the input and each operand, and of the result. A signal stands for its frames."""
    rank = len(operation.points(shapes[0]))

    def of_side(missing: Shape, hop: int, has_pairs: bool) -> Places:
        missing = (*missing, *operation.axes) if hop else missing
        return (*(at for at in range(rank) if at not in missing), *(None,) * has_pairs)

    added = tuple(range(operation.added_loops))
    of_input = of_side(added, operation.input_hop, operation.takes_pairs)
    of_operands: list[Places] = [tuple(range(rank - len(it), rank)) for it in shapes[1:]]
    of_result = of_side(operation.sum, operation.output_hop, operation.gives_pairs)
    return [of_input, *of_operands], of_result


def _among_points(array: Sharded, its_places: Places, rank: int) -> Sharded:
    shape: list[int] = [1] * rank
    sharding: list[Shape] = [()] * rank
    for place, length, splits in zip(its_places, *array, strict=True):
        if place is not None:
            shape[place], sharding[place] = length, splits
        elif splits:
            raise only_gathering("the real and the imaginary parts are on different devices")
    return Sharded(tuple(shape), tuple(sharding))


def _exchange(move: Move, array: Sharded, its_places: Places) -> Exchange:
    *still_split, mesh_axis = array.sharding[move.source]
    source, target = map(its_places.index, move)
    return Exchange(mesh_axis, source, target, array.shape[move.source], tuple(still_split))


def _bring(
    mesh: Mesh, array: Sharded, its_places: Places, data: Sharding, name: str
) -> tuple[Step, ...]:
    """The steps after which an array faces data that is sharded so."""
    shape, sharding = array
    own = {mesh_axis for splits in sharding for mesh_axis in splits}
    pairs = zip(shape, data, sharding, strict=True)
    wanted = [splits if n > 1 or has == splits else () for n, splits, has in pairs]
    goal = tuple(splits[: len(own.intersection(splits))] for splits in wanted)
    found = Journey(mesh, sharding, shape, shape).route(goal.__eq__)
    if found is None:
        raise only_gathering(f"{name} is sharded in a way that does not lead to the data's")
    steps: list[Step] = []
    for move in found[0]:
        assert isinstance(move, Move)
        steps.append(_exchange(move, Sharded(shape, sharding), its_places))
        sharding = move.after(sharding)
    for at, splits in enumerate(wanted):
        steps += [Keep(mesh_axis, its_places.index(at)) for mesh_axis in splits[len(goal[at]) :]]
    return tuple(steps)


def starting(operation: Operation, arrays: Sequence[Sharded]) -> Sharding:
    """The input's sharding, and along its other loops that of any operand."""
    shapes = [it.shape for it in arrays]
    rank, (of_arrays, _) = len(operation.points(shapes[0])), places(operation, shapes)
    x, *operands = (_among_points(*each, rank) for each in zip(arrays, of_arrays, strict=True))
    start = list(x.sharding)
    for operand in operands:
        for at, splits in enumerate(operand.sharding):
            is_free = not any(set(splits) & set(it) for it in start)
            if at not in operation.axes and not start[at] and is_free:
                start[at] = splits
    return tuple(start)


def _journey(
    operation: Operation, mesh: Mesh, start: Sharding, before: Shape, after: Shape
) -> Journey:
    axes, halved = frozenset(operation.axes), parts.halved_axis(operation)
    first, last = (frozenset[int](), halved) if operation.kind == "c2r" else (halved, frozenset())
    if operation.input_hop or operation.output_hop:
        first = axes = axes | {operation.axes[0] - 1}
    fixed = set(operation.sum)
    for at, splits in enumerate(start):
        is_broadcast = at not in axes and before[at] != after[at]
        if is_broadcast or not mesh.can_split(mesh, before[at], splits):
            fixed.add(at)
    return Journey(mesh, start, before, after, axes, first, last, frozenset(fixed))


def _route(operation: Operation, journey: Journey, turn: int) -> Route:
    mesh, start = journey.mesh, journey.start

    def can_end(sharding: Sharding) -> bool:
        each = enumerate(zip(journey.after, sharding, strict=True))
        return all(at in journey.fixed or mesh.can_split(mesh, *it) for at, it in each)

    there_and_back: Route = ()
    rest = journey
    if operation.kind in CONVOLUTIONS and len(operation.axes) > 1:
        extents = spectrum_extents(operation.kind, operation.lengths)
        spectrum = replaced(journey.after, operation.axes, extents)
        if found := journey._replace(after=spectrum).route(lambda _: True):
            back = [Move(*it[::-1]) if isinstance(it, Move) else it for it in found[0][-2::-1]]
            there_and_back, rest = (*found[0], *back), journey._replace(axes=frozenset())
    goal = tuple(start[at] for at in origins(operation, len(start), turn, mesh.has_uneven_shards))
    found = (can_end(goal) and rest.route(goal.__eq__)) or rest.route(can_end)
    if found is None:
        raise only_gathering(
            f"no moves of the shards of shape {journey.before} make the axes {operation.axes} "
            f"whole in turn, and end in a sharding that shape {journey.after} can have"
        )
    return (*there_and_back, *found[0])


def _check_load(operation: Operation, first: Operation, x: Shape, operands: list[Sharded]) -> None:
    for axis, extent in zip(operation.axes, operation.input_extents, strict=True):
        varies = any(operands[operation.names.index(it)].shape[axis] > 1 for it in first.names)
        if axis not in first.axes and x[axis] > extent and varies:
            raise NotImplementedError(
                f"axis {axis} is cut only after its shards have moved, and an operand of the load "
                "varies along it: cut the array first"
            )


@functools.lru_cache(maxsize=MOST_PLANS)
def program(operation: Operation, mesh: Mesh, arrays: tuple[Sharded, ...], turn: int) -> Program:
    """For an input and named operands. The operation has no added loops."""
    shapes = [it.shape for it in arrays]
    rank, (of_arrays, of_result) = len(operation.points(shapes[0])), places(operation, shapes)
    x, *operands = (_among_points(*each, rank) for each in zip(arrays, of_arrays, strict=True))
    result = operation.output_shape(shapes[0], shapes[1:])
    after = _among_points(Sharded(result, ((),) * len(result)), of_result, rank).shape
    sharding = starting(operation, arrays)
    route = _route(operation, _journey(operation, mesh, sharding, x.shape, after), turn)
    left = parts.split(operation, [it for it in route if not isinstance(it, Move)])
    _check_load(operation, left[0], x.shape, operands)

    steps = list(_bring(mesh, x, of_arrays[0], sharding, "the input"))
    shape, its_places = x.shape, of_arrays[0]
    for leg in route:
        if isinstance(leg, Move):
            steps.append(_exchange(leg, Sharded(shape, sharding), its_places))
            sharding = leg.after(sharding)
            continue
        part, facing = left.pop(0), []
        for name in part.names:
            at = operation.names.index(name)
            facing.append((at, _bring(mesh, operands[at], of_arrays[1 + at], sharding, name)))
        steps.append(Transform(part, tuple(facing)))
        shape = replaced(shape, part.axes, part.output_extents) if left else after
        its_places = tuple(range(rank)) if left else of_result
    return Program(
        tuple(steps),
        tuple(() if at is None else sharding[at] for at in of_result),
        frozenset(mesh_axis for splits in sharding for mesh_axis in splits),
        tuple(mesh_axis for at in operation.sum for mesh_axis in sharding[at]),
    )
