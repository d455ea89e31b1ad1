"""Rewrites the habits of PyTorch's tracer that would keep nodes from being folded."""

import torch
from torch.fx import Graph
from torch.utils._python_dispatch import _disable_current_modes

from fftune._operation import replaced
from fftune.torch._compile.nodes import has_hints, hint, tensor_of
from fftune.torch._compile.rules import OVERLAP_ADD
from fftune.torch._compile.writer import Writer

aten = torch.ops.aten


def _add_overlaps_once(writer: Writer) -> None:
    """`torch.istft` adds up the same windows for each of its signals."""
    for node in writer.graph.find_nodes(op="call_function", target=OVERLAP_ADD):
        frames, signals = tensor_of(node.args[0]), tensor_of(node)
        if has_hints(signals) and signals.ndim > 1 and all(map(writer.can_write, signals.shape)):
            dim, before = node.args[2] % signals.ndim, node.prev
            shape = replaced(frames.shape[:-1], (dim,), (signals.shape[dim],))
            if has_hints(frames) and list(map(hint, shape)) != list(map(hint, signals.shape)):
                with writer.graph.inserting_before(node):
                    once = writer.call(OVERLAP_ADD, node.args[0], list(shape), *node.args[2:])
                    each = writer.call(aten.expand.default, once, list(signals.shape))
                writer.replace(node, each, before)
                writer.graph.erase_node(node)


def _conjugate_numbers(graph: Graph) -> None:
    """The gradient of a product with a complex number has its conjugate as a tensor on the host."""
    for node in graph.find_nodes(op="call_function", target=aten._conj.default):
        if isinstance(node.args[0], complex):
            for copy in (node, *(it for it in node.users if it.target is aten.clone.default)):
                for user in list(copy.users):
                    is_product = user.target in (aten.mul.Tensor, aten.div.Tensor)
                    if is_product and user.args[1] is copy and tensor_of(user).ndim:
                        user.update_arg(1, node.args[0].conjugate())


def _assign_numbers(writer: Writer) -> None:
    """`x[0] = 0` copies from a tensor on the host, which no kernel on a GPU could read."""
    graph = writer.graph
    for node in graph.find_nodes(op="call_function", target=aten.lift_fresh_copy.default):
        constant = getattr(graph.owning_module, str(node.args[0].target), None)
        if node.args[0].op != "get_attr" or type(constant) is not torch.Tensor or constant.ndim:
            continue
        with _disable_current_modes():
            value = constant.item()
        for user in list(node.users):
            if user.target is aten.copy.default and user.args[1] is node:
                where = {"dtype": constant.dtype, "device": tensor_of(user).device}
                with graph.inserting_before(user):
                    user.update_arg(1, writer.call(aten.full.default, [], value, **where))


def prepare(writer: Writer) -> None:
    writer.free_from_size_queries()
    writer.free_from_allocations()
    _add_overlaps_once(writer)
    _conjugate_numbers(writer.graph)
    _assign_numbers(writer)
    writer.graph.eliminate_dead_code()
