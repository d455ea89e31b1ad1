"""The fewest all-to-alls that make each transformed axis whole at some time, and end as wanted."""

import collections
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

from fftune._operation import Shape

# For each dimension, the axes of the mesh that split it. Each splits the parts of those before it.
Sharding = tuple[Shape, ...]


class Mesh(NamedTuple):
    sizes: Shape
    # Whether the framework has arrays with a dimension of this length, split by these axes.
    can_split: Callable[["Mesh", int, Shape], bool]
    has_uneven_shards: bool

    def parts(self, mesh_axes: Shape) -> int:
        return math.prod(self.sizes[it] for it in mesh_axes)


class Move(NamedTuple):
    """One all-to-all, in which the last mesh axis of one dimension becomes the last of another."""

    source: int
    target: int

    def after(self, sharding: Sharding) -> Sharding:
        moved = list(sharding)
        moved[self.source] = sharding[self.source][:-1]
        moved[self.target] += sharding[self.source][-1:]
        return tuple(moved)


# Moves, and between them the sets of axes that are transformed.
Route = tuple[Move | frozenset[int], ...]


class Journey(NamedTuple):
    mesh: Mesh
    start: Sharding
    # The length of each dimension while it is among the axes that are left, and otherwise.
    before: Shape
    after: Shape
    axes: frozenset[int] = frozenset()
    # Axes that must be whole for any other to be transformed, and those that wait for all others.
    first: frozenset[int] = frozenset()
    last: frozenset[int] = frozenset()
    # Dimensions whose sharding stays as it is.
    fixed: frozenset[int] = frozenset()

    def route(self, is_goal: Callable[[Sharding], bool]) -> tuple[Route, Sharding] | None:
        """A search by breadth. Each axis is transformed as soon as it can be."""
        waiting: collections.deque[tuple[Route, Sharding, frozenset[int]]]
        waiting, seen = collections.deque([((), self.start, self.axes)]), set()
        while waiting:
            route, sharding, left = waiting.popleft()
            if ready := self._ready(sharding, left):
                route, left = (*route, ready), left - ready
            if not left and is_goal(sharding):
                return route, sharding
            if (sharding, left) not in seen:
                seen.add((sharding, left))
                moves = sorted(self._moves(sharding, left))
                waiting.extend(((*route, it), it.after(sharding), left) for _, it in moves)
        return None

    def _ready(self, sharding: Sharding, left: frozenset[int]) -> frozenset[int]:
        whole = frozenset(axis for axis in left if self.mesh.parts(sharding[axis]) == 1)
        if not self.first & left <= whole:
            return frozenset()
        return whole if whole == left else whole - self.last

    def _moves(self, sharding: Sharding, left: frozenset[int]) -> Iterator[tuple[Shape, Move]]:
        """Each comes after what ranks it among routes of one length: even shards are best."""
        free = [at for at in range(len(sharding)) if at not in self.fixed]
        for move in (Move(a, b) for a in free for b in free if a != b and sharding[a]):
            source, target = move
            splits = move.after(sharding)[target]
            length = (self.before if target in left else self.after)[target]
            parts = self.mesh.parts(splits)
            # A shorter dimension would gather the data on a few of the devices.
            is_long_enough = length > 1 and 2 * length >= parts
            if is_long_enough or splits == self.start[target][: len(splits)]:
                is_uneven, is_loop = length % parts > 0, target not in self.axes
                yield (is_uneven, len(splits), is_loop, abs(target - source)), move
