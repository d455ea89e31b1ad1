"""The pass over a graph of ATen operators: the forward one, or both directions joined."""

import contextlib
import warnings
from collections import Counter
from typing import Any

import torch
from torch._inductor.decomposition import select_decomp_table
from torch.fx import Graph

from fftune.torch._compile import search
from fftune.torch._compile.crops import show_crops
from fftune.torch._compile.emit import emit
from fftune.torch._compile.kernel import Kernel
from fftune.torch._compile.nodes import Node, has_hints, hint, lie_alike, tensor_of
from fftune.torch._compile.prepare import prepare
from fftune.torch._compile.region import Members, Region
from fftune.torch._compile.rules import TRANSFORMS, UNDECOMPOSED
from fftune.torch._compile.terms import Unfit
from fftune.torch._compile.writer import Writer

aten = torch.ops.aten


def decompositions() -> dict[Any, Any]:
    """Inductor's, without those that would hide what a node does. Its `add` only takes complex
    numbers apart, for a kernel that is no faster than PyTorch's own."""
    withheld = (*UNDECOMPOSED, aten.add.Tensor)
    return {key: it for key, it in select_decomp_table().items() if key not in withheld}


def _described(root: Node, members: Members, kernel: Kernel) -> str:
    operation = kernel.operation
    lengths = "x".join(map(str, operation.lengths))
    nodes = Counter(node.target._opname for node in sorted((root, *members)))
    facts = {
        "load": operation.load,
        "spectrum": operation.spectrum,
        "store": operation.store,
        "sum": ", ".join(map(str, operation.sum)),
        "overlap-add": operation.output_hop and f"hop {operation.output_hop}",
        "replaces": ", ".join(name if n == 1 else f"{n} {name}" for name, n in nodes.items()),
    }
    lines = [f"{operation.kind} of {lengths}, giving {tuple(tensor_of(root).shape)}"]
    return "\n    ".join(lines + [f"{name}: {fact}" for name, fact in facts.items() if fact])


def _are_alike(first: Any, second: Any) -> bool:
    facts = [(it.shape, it.dtype, it.device) for it in (first, second)]
    return facts[0] == facts[1] and lie_alike(first, second)


def _replace(writer: Writer, may_fold: bool) -> list[str]:
    region = Region(writer.graph, writer.can_write)
    if may_fold and writer.is_static() and show_crops(writer, region):
        region = Region(writer.graph, writer.can_write)
    folded = search.folded_nodes(region) if may_fold else set()
    members = {root: region.members(root, folded) for root in region.nodes if root not in folded}
    kernels: dict[Node, Kernel] = {}
    for root in members:
        if region.choice(root, folded).is_ours and (may_fold or root.target in TRANSFORMS):
            with contextlib.suppress(Unfit):
                kernels[root] = region.kernel(root, members[root])
    # PyTorch's own operators were traced with these tensors' strides, and ours take any.
    theirs = {node for node in writer.graph.nodes if node not in folded and node not in kernels}
    theirs |= {node for root in members if root not in kernels for node in members[root]}
    keeps_strides = {root: not theirs.isdisjoint(root.users) for root in kernels}
    report: list[str] = []
    new: dict[Node, Node] = {}
    reusable: list[Node] = []
    for root, kernel in kernels.items():
        may_share = writer.is_static() and region.promises.is_private(root)
        for earlier in reusable if may_share else ():
            if kernels[earlier] == kernel and _are_alike(tensor_of(new[earlier]), tensor_of(root)):
                new[root] = new[earlier]
                root.replace_all_uses_with(new[root])
                break
        else:
            report.append(_described(root, members[root], kernel))
            emit(writer, root, kernel, keeps_strides[root], new)
            reusable += [root] * may_share
    writer.graph.eliminate_dead_code()
    return report


def _transforms(graph: Graph) -> list[Node]:
    """Those that have work to do."""
    found = [(node, tensor_of(node)) for node in graph.nodes if node.target in TRANSFORMS]
    return [node for node, it in found if not has_hints(it) or all(map(hint, it.shape))]


def fuse(graph: Graph) -> list[str]:
    """Puts fftune's operator in place of each transform and its neighbours, and describes each."""
    writer, report = Writer(graph), []
    if _transforms(graph):
        prepare(writer)
        report += _replace(writer, may_fold=True)
    # A kernel can be past a limit once its sizes are symbols.
    if _transforms(graph):
        report += _replace(writer, may_fold=False)
    for node in _transforms(graph):
        tensor = tensor_of(node)
        warnings.warn(
            f"fftune left a transform of shape {tuple(tensor.shape)} on {tensor.device} to "
            "PyTorch: it has over 8 dimensions, sizes that depend on data, or another device",
            RuntimeWarning,
            stacklevel=2,
        )
    table = select_decomp_table()
    for node in list(graph.nodes):
        if node.target in UNDECOMPOSED and node.target in table:
            writer.decompose(node, table)
    return report
