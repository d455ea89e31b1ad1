"""The last pass over each graph. It spares the host the work that is the same in every call.

Inductor calls one of PyTorch's operators for each view of complex numbers, and ours with all its
fields. The host would take longer over those than a GPU takes over the transforms.
"""

import ast
import functools
import math
from collections.abc import Callable
from typing import Any

import torch
from torch._inductor import ir
from torch._inductor.lowering import fallback_handler
from torch._inductor.virtualized import V
from torch.fx import Graph
from torch.utils._python_dispatch import _disable_current_modes

from fftune import _call
from fftune._libraries import torch_operator
from fftune._libraries.base import Array
from fftune._libraries.torch import LIBRARY
from fftune._operation import Operation
from fftune.torch._compile import tables
from fftune.torch._compile.nodes import Node, tensor_of, writes

aten = torch.ops.aten

_VIEWS = (
    aten.alias.default,
    aten.permute.default,
    aten.reshape.default,
    aten.select.int,
    aten.slice.Tensor,
    aten.squeeze.default,
    aten.squeeze.dim,
    aten.squeeze.dims,
    aten.unsqueeze.default,
    aten.view.default,
)


@functools.cache
def _parsed(operation: str) -> Operation:
    return Operation._make(ast.literal_eval(operation))


def _run(operation: str, x: Array, operands: list[Array]) -> Array:
    return _call.compute(LIBRARY, _parsed(operation), x, operands)


def _allocate(operation: str, x: Array, _: list[Array]) -> Array:
    return torch_operator.allocate_result(x, *_parsed(operation))


# The operation is a text, and no number in a table, because other processes load cached graphs.
_registry = torch.library.Library("fftune", "FRAGMENT")
_registry.define(
    "_run(str operation, Tensor x, Tensor[] operands) -> Tensor", tags=[torch.Tag.flexible_layout]
)
_registry.impl("_run", torch_operator.hidden_from_dynamo(_run), "CompositeExplicitAutograd")
torch.library.register_fake("fftune::_run", _allocate, lib=_registry)


def _lowering(function: Callable[..., Any]) -> Callable[..., Any]:
    """Inductor calls such a target as it compiles, with its own values for the tensors."""
    function._inductor_lowering_function = True  # type: ignore[attr-defined]
    return function


@_lowering
def _constant_table(operator: Any, *arguments: Any) -> Any:
    with _disable_current_modes():
        table = V.graph.add_tensor_constant(operator(*arguments))
    # Given no view, Inductor would trace an operator with the real tensor among fake ones.
    storage, layout = ir.as_storage_and_layout(table)
    return ir.TensorBox(ir.ReinterpretView(data=storage, layout=layout))


@_lowering
def _view_by_strides(operator: Any, x: Any, *arguments: Any) -> Any:
    """From the strides that Inductor gave `x`, which need not be those that were traced."""
    if ir.is_storage_and_layout(x):
        storage, layout = ir.as_storage_and_layout(x)
        if all(ir._is_static(it) for it in (*layout.size, *layout.stride, layout.offset)):
            sizes, strides = (list(map(int, it)) for it in (layout.size, layout.stride))
            with _disable_current_modes():
                whole = torch.empty_strided(sizes, strides, device="meta")
                view = operator(whole, *arguments)
            if torch._C._is_alias_of(view, whole):
                places = map(ir.convert_shape_to_inductor, (view.shape, view.stride()))
                offset = layout.offset + view.storage_offset()
                layout = ir.FixedLayout(layout.device, layout.dtype, *places, offset)
                return ir.TensorBox(ir.ReinterpretView(data=storage, layout=layout))
    return fallback_handler(operator, add_to_fallback_set=False)(x, *arguments)


def _holds_its_values(node: Node) -> bool:
    """Whether it is sure to be no conjugated or negated view, which strides cannot express.
    A gradient can arrive as one, whatever was traced."""
    tensor = tensor_of(node)
    if tensor is None or tensor.is_conj() or tensor.is_neg():
        return False
    if node.op == "placeholder":
        return "tangents" not in node.target
    if node.target in (_view_by_strides, _constant_table):
        return True
    schema = getattr(node.target, "_schema", None)
    return schema is not None and not any(it.alias_info for it in schema.returns)


def _is_plain_view(node: Node) -> bool:
    return (
        node.target in _VIEWS
        and tensor_of(node).is_complex()
        and tensor_of(node).numel() > 0
        and _holds_its_values(node.args[0])
        # Inductor may want to copy for these, and has no kernel that could.
        and not any(user.op == "output" or writes(user) for user in node.users)
    )


def _is_static(node: Node) -> bool:
    """Whether no symbol is among its arguments or its sizes."""
    tensors = list(map(tensor_of, (node, *node.all_input_nodes)))
    return all(it is not None and all(type(n) is int for n in it.shape) for it in tensors)


def shorten(graph: Graph) -> None:
    for node in graph.nodes:
        if node.op != "call_function" or node.kwargs or not _is_static(node):
            continue
        if node.target is torch.ops.fftune.transform.default:
            operation, operands = torch_operator.unpacked(node.args[1:])
            if math.isfinite(operation.scale):
                node.args = (repr(tuple(operation)), node.args[0], operands)
                node.target = torch.ops.fftune._run.default
                node.meta.pop("eager_input_vals", None)
        elif node.target in tables.OPERATORS:
            node.target, node.args = _constant_table, (node.target, *node.args)
        elif _is_plain_view(node):
            node.target, node.args = _view_by_strides, (node.target, *node.args)
