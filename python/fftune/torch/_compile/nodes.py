"""What a graph's nodes say of their tensors, and what must stay true of them."""

from collections import Counter
from typing import Any

import torch
from torch.fx import Graph

from fftune._operation import Shape

Node = Any

# These see where a tensor's elements lie in its storage.
_SEE_STORAGE = ("as_strided", "resize", "set_")


def tensor_of(node: Node) -> Any:
    """The fake tensor, if the node gives a tensor."""
    value = node.meta.get("val")
    return value if isinstance(value, torch.Tensor) else None


def hint(size: Any) -> int:
    """A size in the call that is being compiled. Unlike a comparison, this adds no guard."""
    return size if isinstance(size, int) else int(size.node.hint)


def has_hints(tensor: Any) -> bool:
    sizes = (*tensor.shape, *tensor.stride())
    return all(isinstance(size, int) or size.node.hint is not None for size in sizes)


def _steps(tensor: Any) -> list[tuple[int, int]]:
    both = zip(map(hint, tensor.stride()), map(hint, tensor.shape), strict=True)
    return [(stride, size) for stride, size in both if size != 1]


def lie_alike(first: Any, second: Any) -> bool:
    return _steps(first) == _steps(second)


def repeats_elements(tensor: Any) -> bool:
    return any(stride == 0 for stride, _ in _steps(tensor))


def is_dense(tensor: Any) -> bool:
    reach = 1
    for stride, size in sorted(_steps(tensor)):
        if stride != reach:
            return False
        reach *= size
    return True


def slowest_first(strides: Any) -> Shape:
    """The dimensions in the order of their strides."""
    return tuple(sorted(range(len(strides)), key=lambda dim: -hint(strides[dim])))


def _storage(node: Node) -> int | None:
    tensor = tensor_of(node)
    is_strided = tensor is not None and tensor.layout == torch.strided
    return int(tensor.untyped_storage()._cdata) if is_strided else None


def writes(node: Node) -> bool:
    return isinstance(node.target, torch._ops.OpOverload) and node.target._schema.is_mutable


class Promises:
    """The aliases, strides and mutations that a graph's caller can see."""

    def __init__(self, graph: Graph) -> None:
        owners: dict[int | None, Node] = {}
        gradients: set[Node] = set()
        for node in graph.nodes:
            owners.setdefault(_storage(node), node)
            is_tangent = node.op == "placeholder" and "tangents" in node.target
            if is_tangent or not gradients.isdisjoint(node.all_input_nodes):
                gradients.add(node)
        self._owners = set(owners.values())
        outputs = graph.output_node().all_input_nodes
        seen = {
            _storage(taken)
            for node in graph.nodes
            if any(name in getattr(node.target, "__name__", "") for name in _SEE_STORAGE)
            for taken in node.all_input_nodes
        }
        self._shared = seen | {it for it, n in Counter(map(_storage, outputs)).items() if n > 1}
        self._visible = seen | set(map(_storage, outputs))
        self._exact = seen | {_storage(node) for node in outputs if node not in gradients}

        calls = [node for node in graph.nodes if node.op == "call_function"]
        writing = [node for node in calls if writes(node)]
        # Writes that come last of all harm no read.
        if not gradients and calls[len(calls) - len(writing) :] == writing:
            writing = []
        self._written = {_storage(node.args[0]) for node in writing if node.args}
        if gradients:
            self._written |= {_storage(node) for node in _written_by_the_caller(graph)}
        self._written.discard(None)

    def is_view(self, node: Node) -> bool:
        return node not in self._owners

    def is_private(self, node: Node) -> bool:
        """Whether nothing could tell if it shared its memory with an equal tensor."""
        return _storage(node) not in self._visible

    def must_stay_in_its_place(self, node: Node) -> bool:
        """Whether it reads an input that can have changed by the time of a later node."""
        return any(_storage(taken) in self._written for taken in node.all_input_nodes)

    def can_be_fresh(self, node: Node) -> bool:
        """Whether a new dense tensor, with its dimensions in the same order, can stand for it."""
        tensor, storage = tensor_of(node), _storage(node)
        if tensor.is_conj() or tensor.is_neg() or repeats_elements(tensor):
            return False
        if self.is_view(node) and storage in self._shared:
            return False
        return storage not in self._exact or is_dense(tensor)


def _written_by_the_caller(graph: Graph) -> list[Node]:
    """The inputs whose new values are outputs, which autograd's wrapper copies back."""
    described = graph.output_node().meta.get("desc") or ()
    inputs = [getattr(output, "mutated_input", None) for output in described]
    return [
        node
        for node in graph.find_nodes(op="placeholder")
        if node.meta.get("desc") is not None and node.meta["desc"] in inputs
    ]
