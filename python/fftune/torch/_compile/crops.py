"""Shows the search that only the start of a transform's result is used, where no one node says so.

A neural operator takes two corners of a spectrum. With a crop and a pad put before them, the crop
can be stored, and the pad vanishes into what they read.
"""

import torch

from fftune.torch._compile import search, terms
from fftune.torch._compile.nodes import Node, tensor_of
from fftune.torch._compile.region import Region
from fftune.torch._compile.rules import TRANSFORMS
from fftune.torch._compile.terms import Derived, Read, Stored
from fftune.torch._compile.writer import Writer

aten = torch.ops.aten


def _of_node(read: Read, node: Node) -> list[Read]:
    if isinstance(read.source, Derived):
        return _of_node(read.source.read, node)
    return [read] if isinstance(read.source, Stored) and read.source.node is node else []


def _reads_of(transform: Node, region: Region, bold: search.Search) -> list[Read]:
    """All that there are, or none if the result is also used in another way."""
    roots = [node for node in bold.reached(transform)[1:] if node not in bold.folded]
    if not region.promises.is_private(transform) or any(it.target in TRANSFORMS for it in roots):
        return []
    reads = terms.reads(*(region.term(root, bold.folded) for root in roots))
    return [found for read in reads for found in _of_node(read, transform)]


def show_crops(writer: Writer, region: Region) -> bool:
    """Gives whether the graph has changed."""
    bold, crops = search.boldest(region), []
    for node in region.nodes:
        if node.target in TRANSFORMS and node in region.foldable:
            reads = _reads_of(node, region, bold)
            for axis in node.args[1] if len(reads) > 1 else ():
                end = max(read.spans[axis].start + read.spans[axis].extent for read in reads)
                if 2 * end <= tensor_of(node).shape[axis]:
                    crops.append((node, axis, end))
    for node, axis, end in crops:
        whole, users = tensor_of(node), list(node.users)
        pads = [0, 0] * ((-1 - axis) % whole.ndim) + [0, whole.shape[axis] - end]
        with writer.graph.inserting_before(node.next):
            cropped = writer.call(aten.slice.Tensor, node, axis, 0, end)
            padded = writer.laid_out(
                writer.call(aten.constant_pad_nd.default, cropped, pads), whole
            )
        for user in users:
            user.replace_input_with(node, padded)
    return bool(crops)
