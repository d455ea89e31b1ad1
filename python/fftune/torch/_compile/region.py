"""The nodes around a graph's transforms that are understood, and the kernels that they can make.

A node is either *stored*, or *folded* into each of its users. A stored one is the root of a kernel,
whose members are the folded nodes that lead to it.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch._inductor import config
from torch.fx.node import map_arg

from fftune.torch._compile import costs, kernel, terms
from fftune.torch._compile.kernel import Kernel
from fftune.torch._compile.lazy import Lazy
from fftune.torch._compile.nodes import Node, Promises, has_hints, hint, tensor_of
from fftune.torch._compile.rules import ARITHMETIC, RULES, TRANSFORMS, TRUTHS, Result, Sum
from fftune.torch._compile.terms import Read, Stored, Unfit

_SINGLE = (torch.float32, torch.complex64)
_DOUBLE = (torch.float64, torch.complex128)
_HALF = (torch.float16, torch.bfloat16, torch.complex32)
_SMALL_INTEGERS = (torch.bool, torch.uint8, torch.int8, torch.int16)
_TYPES = (*_SINGLE, *_DOUBLE, *_HALF, *_SMALL_INTEGERS, torch.int32, torch.int64)

Members = frozenset[Node]


class Choice(NamedTuple):
    cost: float
    # Otherwise its nodes stay as they are, for Inductor.
    is_ours: bool = False


def _precisions(node: Node) -> set[bool]:
    """Whether it computes in double precision. A node of integers says nothing."""
    typed = node.all_input_nodes if node.target in TRUTHS else [node]
    types = [tensor.dtype for tensor in map(tensor_of, typed) if tensor is not None]
    return {it in _DOUBLE for it in types if it.is_floating_point or it.is_complex}


class Region:
    def __init__(self, graph: Any, can_write: Callable[[Any], bool]) -> None:
        """`can_write` says whether a size can be written in the graph."""
        self.promises, self._can_write = Promises(graph), can_write
        self._described: dict[tuple[Node, Members], Lazy | Sum] = {}
        self._choices: dict[tuple[Node, Members], Choice] = {}
        found: set[Node] = set()
        seen, waiting = set(), [node for node in graph.nodes if node.target in TRANSFORMS]
        while waiting:
            node = waiting.pop()
            if node not in seen and self._is_understood(node):
                found.add(node)
                waiting += [*node.users, *node.all_input_nodes]
            seen.add(node)
        self.nodes = [node for node in graph.nodes if node in found]
        self.foldable = {node for node in found if self._can_fold(node, found)}

    def _is_plain(self, node: Node, device: Any) -> bool:
        value = node.meta.get("val")
        if not isinstance(value, torch.Tensor):
            return isinstance(value, int | torch.SymInt) and self._can_write(value)
        return (
            (value.device, value.layout) == (device, torch.strided)
            and value.dtype in _TYPES
            and has_hints(value)
            and all(self._can_write(size) and hint(size) > 0 for size in value.shape)
        )

    def _is_understood(self, node: Node) -> bool:
        result = tensor_of(node)
        if node.target not in RULES or result is None or result.device.type not in ("cpu", "cuda"):
            return False
        if not all(self._is_plain(it, result.device) for it in (node, *node.all_input_nodes)):
            return False
        if node.target in ARITHMETIC and not _precisions(node):
            return False
        if node.target in TRUTHS:
            taken = [it.dtype for it in map(tensor_of, node.all_input_nodes) if it is not None]
            exact = (*_SINGLE, *_DOUBLE, *_SMALL_INTEGERS)
            if result.dtype != torch.bool or any(dtype not in exact for dtype in taken):
                return False
        try:
            self._describe(node, frozenset())
        except Unfit:
            return False
        return True

    def _can_fold(self, node: Node, understood: set[Node]) -> bool:
        must_round = config.emulate_precision_casts and tensor_of(node).dtype in _HALF
        return (
            understood.issuperset(node.users)
            and not isinstance(self._describe(node, frozenset()), Sum)
            and not self.promises.must_stay_in_its_place(node)
            and not must_round
        )

    @staticmethod
    def members(root: Node, folded: set[Node] | Members) -> Members:
        found, waiting = set(), [root]
        while waiting:
            for taken in waiting.pop().all_input_nodes:
                if taken in folded and taken not in found:
                    found.add(taken)
                    waiting.append(taken)
        return frozenset(found)

    @staticmethod
    def _apply_rule(node: Node, of_member: Callable[[Node], Any], size: Any) -> Lazy | Sum:
        def argument(taken: Node) -> Any:
            value = taken.meta["val"]
            if not isinstance(value, torch.Tensor):
                return size(value)
            shape = tuple(map(size, value.shape))
            return of_member(taken) or Lazy.of(Read.whole(Stored(taken, value.dtype), shape), shape)

        tensor = tensor_of(node)
        arguments, keywords = map_arg((node.args, node.kwargs), argument)
        result = Result(tuple(map(size, tensor.shape)), tensor.dtype)
        described: Lazy | Sum = RULES[node.target](result, *arguments, **keywords)
        return described

    def _describe(self, node: Node, members: Members) -> Lazy | Sum:
        """With the sizes of the call that is being compiled, so that searching adds no guards."""

        def of_member(taken: Node) -> Any:
            return taken in members and self._describe(taken, self.members(taken, members))

        if (node, members) not in self._described:
            self._described[node, members] = self._apply_rule(node, of_member, hint)
        return self._described[node, members]

    def _kernel(
        self, root: Node, members: Members, result: Lazy | Sum, has_symbols: bool
    ) -> Kernel:
        nodes, dtype = (root, *members), tensor_of(root).dtype
        is_mixed = set().union(*map(_precisions, nodes)) != {dtype in _DOUBLE}
        if is_mixed or dtype not in (*_SINGLE, *_DOUBLE, *_HALF):
            raise Unfit
        if not (root.target in TRANSFORMS or self.promises.can_be_fresh(root)):
            raise Unfit
        if not any(node.target in TRANSFORMS for node in nodes):
            result = kernel.as_a_transform(result)
        return kernel.of(result, dtype, has_symbols)

    def term(self, root: Node, folded: set[Node] | Members) -> terms.Term:
        result = self._describe(root, self.members(root, folded))
        return (result.terms if isinstance(result, Sum) else result).term

    def choice(self, root: Node, folded: set[Node]) -> Choice:
        members = self.members(root, folded)
        if (root, members) not in self._choices:
            self._choices[root, members] = self._choose(root, members)
        return self._choices[root, members]

    def _choose(self, root: Node, members: Members) -> Choice:
        best, nodes = Choice(math.inf), (root, *members)
        try:
            result = self._describe(root, members)
            if not any(node.target in TRANSFORMS for node in nodes):
                computing = [node for node in nodes if not self.promises.is_view(node)]
                reads = terms.reads(self.term(root, members))
                best = Choice(costs.under_inductor(root, computing, reads))
                if costs.suit_inductor(computing):
                    return best
            cost = costs.of_kernel(self._kernel(root, members, result, False))
        except Unfit:
            return best
        return min(best, Choice(cost, True))

    def kernel(self, root: Node, members: Members) -> Kernel:
        """With the graph's own sizes. Where those are symbols, it guards what it relies on."""
        described: dict[Node, Lazy | Sum] = {}
        for node in self.nodes:
            if node is root or node in members:
                described[node] = self._apply_rule(node, described.get, lambda size: size)
        return self._kernel(root, members, described[root], True)
