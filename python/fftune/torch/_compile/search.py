"""Decides which nodes are folded, one at a time, by what their kernels then cost.

It starts with every node stored. A node with several users is folded into all of them or none, so
a value, or even a transform, is computed again wherever that moves fewer bytes.
"""

import itertools
import math
from collections.abc import Iterable

from fftune.torch._compile.nodes import Node
from fftune.torch._compile.region import Region
from fftune.torch._compile.rules import MOVES, TRANSFORMS

# Sums of the same costs in another order differ by less.
_ROUNDING = 1e-3


class Search:
    def __init__(self, region: Region, folded: set[Node]) -> None:
        self.region, self.folded = region, folded

    def cost(self, nodes: Iterable[Node], folded: set[Node]) -> float:
        return sum(self.region.choice(node, folded).cost for node in nodes if node not in folded)

    def reached(self, start: Node) -> list[Node]:
        """The node, and all that it is folded into or would be."""
        found = [start]
        for node in found:
            if node is start or node in self.folded:
                found += [user for user in node.users if user not in found]
        return found

    def gain(self, flipped: set[Node], around: list[Node]) -> float:
        return self.cost(around, self.folded) - self.cost(around, self.folded ^ flipped)

    def fold_wherever_possible(self, nodes: list[Node]) -> None:
        for node in reversed(nodes):
            if self.gain({node}, self.reached(node)) > -math.inf:
                self.folded.add(node)

    def settle(self, nodes: list[Node]) -> None:
        """Flips single nodes while that gains. Folding also wins a tie, since it may lead on."""
        is_changed = True
        while is_changed:
            is_changed = False
            for node in reversed(nodes):
                needed = (
                    2 * _ROUNDING * len(self.region.nodes) if node in self.folded else -_ROUNDING
                )
                if self.gain({node}, self.reached(node)) >= needed:
                    self.folded ^= {node}
                    is_changed = True

    def fold_transform(self, transform: Node) -> None:
        """Into its users, or into one of the values that come of it, which is stored instead."""
        around = self.reached(transform)
        moves = [{transform}, *({transform, node} for node in around if node in self.folded)]
        gains = [self.gain(move, around) for move in moves]
        best = max(
            (at for at, gain in enumerate(gains) if gain > 0), key=gains.__getitem__, default=None
        )
        if best is not None:
            self.folded ^= moves[best]


def boldest(region: Region) -> Search:
    """With all folded that can be, but for the transforms."""
    search = Search(region, set())
    search.fold_wherever_possible(
        [node for node in region.nodes if node in region.foldable and node.target not in TRANSFORMS]
    )
    return search


def folded_nodes(region: Region) -> set[Node]:
    foldable = [node for node in region.nodes if node in region.foldable]
    transforms = [node for node in foldable if node.target in TRANSFORMS]
    others = [node for node in foldable if node.target not in TRANSFORMS]
    # Nodes often gain only together: where one move undoes another, or once a transform is folded.
    careful, bold = Search(region, set()), boldest(region)
    careful.fold_wherever_possible([node for node in others if node.target in MOVES])
    careful.settle(others)
    searches = []
    # Where two transforms meet, the first to come takes the kernel. So both get to be first.
    for start, order in itertools.product((careful, bold), (transforms[::-1], transforms)):
        searches.append(search := Search(region, set(start.folded)))
        for transform in order:
            search.fold_transform(transform)
        search.settle(foldable)
    return min(searches, key=lambda it: it.cost(region.nodes, it.folded)).folded
