"""Adds nodes to a graph, each with the fake value that the compiler expects of it."""

from collections.abc import Sequence
from typing import Any

import torch
from torch._dispatch.python import enable_python_dispatcher
from torch._guards import detect_fake_mode
from torch.fx import Graph, Proxy
from torch.fx.experimental.proxy_tensor import make_fx
from torch.fx.node import map_aggregate, map_arg
from torch.fx.proxy import GraphAppendingTracer
from torch.utils._sympy.interp import sympy_interp
from torch.utils._sympy.reference import PythonReferenceAnalysis

from fftune.torch._compile.nodes import Node, hint, is_dense, lie_alike, slowest_first, tensor_of

aten = torch.ops.aten

# What a node's `meta` says of its own value. The rest says where in the program it came from.
_OF_THE_VALUE = ("val", "tensor_meta", "eager_input_vals", "unbacked_bindings", "original_aten")
_SIZE_QUERIES = (aten.sym_size.int, aten.sym_numel.default)


class Writer:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._fake_mode = detect_fake_mode([node.meta.get("val") for node in graph.nodes])
        # For each symbol, the input that it is, or the input and the dimension.
        self._symbols: dict[Any, tuple[Node, int | None]] = {}
        for node in graph.find_nodes(op="placeholder"):
            tensor = tensor_of(node)
            sizes = [(None, node.meta.get("val"))] if tensor is None else enumerate(tensor.shape)
            for dim, size in sizes:
                if isinstance(size, torch.SymInt) and size.node.hint is not None:
                    self._symbols.setdefault(size.node.expr, (node, dim))

    def is_static(self) -> bool:
        return not self._symbols

    def can_write(self, size: Any) -> bool:
        return isinstance(size, int) or self._symbols.keys() >= size.node.expr.free_symbols

    def _evaluate(self, node: Node) -> Node:
        for taken in node.all_input_nodes:
            if "val" not in taken.meta:
                self._evaluate(taken)
        arguments, keywords = map_arg((node.args, node.kwargs), lambda it: it.meta["val"])
        with self._fake_mode, enable_python_dispatcher(), torch.no_grad():
            node.meta["val"] = node.target(*arguments, **keywords)
        return node

    def _size(self, size: Any) -> Any:
        if not isinstance(size, torch.SymInt):
            return size
        expression, symbols = size.node.expr, {}
        if expression.is_number:
            return int(expression)
        for symbol in expression.free_symbols:
            node, dim = self._symbols[symbol]
            node = node if dim is None else self.call(aten.sym_size.int, node, dim)
            symbols[symbol] = Proxy(node, GraphAppendingTracer(self.graph))
        node = sympy_interp(PythonReferenceAnalysis, symbols, expression).node
        return node if "val" in node.meta else self._evaluate(node)

    def call(self, operator: Any, *arguments: Any, **keywords: Any) -> Node:
        arguments = map_aggregate(arguments, self._size)
        return self._evaluate(self.graph.call_function(operator, arguments, keywords))

    def reshaped(self, node: Node, shape: Sequence[int]) -> Node:
        tensor = tensor_of(node)
        if list(map(hint, tensor.shape)) == list(map(hint, shape)):
            return node
        # Not `reshape`, which PyTorch would save for the gradient beside the tensor that it views.
        # Inductor can then overwrite the one while the other is still needed.
        with self._fake_mode, enable_python_dispatcher(), torch.no_grad():
            storages = [it.untyped_storage()._cdata for it in (tensor, tensor.reshape(shape))]
        if storages[0] != storages[1]:
            node = self._packed(node)
        return self.call(aten.view.default, node, list(shape))

    def _packed(self, node: Node) -> Node:
        return self.call(aten.clone.default, node, memory_format=torch.contiguous_format)

    def permuted(self, node: Node, order: Sequence[int]) -> Node:
        if list(order) == sorted(order):
            return node
        return self.call(aten.permute.default, node, list(order))

    def unpermuted(self, node: Node, order: Sequence[int]) -> Node:
        return self.permuted(node, [order.index(dim) for dim in range(len(order))])

    def laid_out(self, node: Node, like: Any) -> Node:
        """Dense, with its dimensions in the same order as another tensor's."""
        order = slowest_first(like.stride())
        in_order = self.permuted(node, order)
        if lie_alike(tensor_of(node), like) or _is_packed(tensor_of(in_order)):
            return node
        return self.unpermuted(self._packed(in_order), order)

    def replace(self, old: Node, new: Node, before: Node) -> None:
        """All nodes since `before` were written for the old one. They take over its stack trace,
        and any word that it is to be recomputed."""
        node = before.next
        while node is not old:
            kept = {key: it for key, it in old.meta.items() if key not in _OF_THE_VALUE}
            node.meta, node = kept | node.meta, node.next
        old.replace_all_uses_with(new)

    def free_from_size_queries(self) -> None:
        """Asking for a tensor's size would keep the tensor."""
        for node in list(self.graph.nodes):
            is_query = node.target in _SIZE_QUERIES and node.args[0].op != "placeholder"
            if is_query and self.can_write(node.meta["val"]):
                with self.graph.inserting_before(node):
                    size = self._size(node.meta["val"])
                if not isinstance(size, int):
                    node.replace_all_uses_with(size)
                    self.graph.erase_node(node)

    def free_from_allocations(self) -> None:
        """So would making another like it, as the gradient of an assignment to a slice does."""
        for node in self.graph.find_nodes(
            op="call_function", target=aten.new_empty_strided.default
        ):
            tensor, before = tensor_of(node), node.prev
            with self.graph.inserting_before(node):
                where = {"dtype": tensor.dtype, "device": tensor.device}
                empty = self.call(aten.empty_strided.default, *node.args[1:], **where)
            self.replace(node, empty, before)
            self.graph.erase_node(node)

    def decompose(self, node: Node, decompositions: dict[Any, Any]) -> None:
        inputs, before = node.all_input_nodes, node.prev

        def run(*values: Any) -> Any:
            given = dict(zip(inputs, values, strict=True))
            arguments, keywords = map_arg((node.args, node.kwargs), given.__getitem__)
            return node.target(*arguments, **keywords)

        with self._fake_mode, enable_python_dispatcher(), torch.no_grad():
            traced = make_fx(run, decompositions)(*(it.meta["val"] for it in inputs)).graph
        with self.graph.inserting_before(node):
            places = dict(zip(traced.find_nodes(op="placeholder"), inputs, strict=True))
            self.replace(node, self.graph.graph_copy(traced, places), before)
        self.graph.erase_node(node)


def _is_packed(tensor: Any) -> bool:
    both = zip(tensor.stride(), tensor.shape, strict=True)
    strides = [hint(stride) for stride, size in both if hint(size) != 1]
    return is_dense(tensor) and strides == sorted(strides, reverse=True)
