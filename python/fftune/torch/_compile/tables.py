"""The small arrays that stand for masks, weights and rolls along one dimension."""

import math
from typing import Any

import torch

from fftune._libraries.base import Array
from fftune._libraries.torch_operator import hidden_from_dynamo
from fftune.torch._compile.terms import Span, Steps, Turns

_SPAN = "SymInt start, SymInt extent, SymInt size, ScalarType dtype, Device device"


def _steps(first: int, end: int, inside: float, outside: float, *where: Any) -> Array:
    start, extent, size, dtype, device = where
    table = torch.full((extent,), outside, dtype=dtype, device=device)
    # The span can go round once.
    for origin in (-start, size - start):
        if origin + end > 0 and origin + first < extent:
            table[max(0, origin + first) : origin + end].fill_(inside)
    return table


def _turns(amount: int, start: int, extent: int, size: int, dtype: Any, device: Any) -> Array:
    steps = torch.arange(start, start + extent, device=device).mul_(amount).remainder_(size)
    return steps.to(torch.complex128).mul_(2j * math.pi / size).exp_().to(dtype)


def _allocate(*arguments: Any) -> Array:
    extent, _, dtype, device = arguments[-4:]
    return torch.empty(extent, dtype=dtype, device=device)


# They are operators, and not constants, so that their sizes can be symbols.
_registry = torch.library.Library("fftune", "FRAGMENT")
_registry.define(
    f"_steps(SymInt first, SymInt end, float inside, float outside, {_SPAN}) -> Tensor"
)
_registry.define(f"_turns(SymInt amount, {_SPAN}) -> Tensor")
for _name, _kernel in (("_steps", _steps), ("_turns", _turns)):
    _registry.impl(_name, hidden_from_dynamo(_kernel), "CompositeExplicitAutograd")
    torch.library.register_fake(f"fftune::{_name}", _allocate, lib=_registry)
OPERATORS = (torch.ops.fftune._steps.default, torch.ops.fftune._turns.default)


def call_for(table: Steps | Turns, span: Span, dtype: Any, device: Any) -> tuple[Any, ...]:
    """The operator that makes this part of a table, and then its arguments."""
    if isinstance(table, Turns):
        return torch.ops.fftune._turns.default, table.amount, *span, dtype, device
    steps = (table.first, table.end, float(table.inside), float(table.outside))
    return torch.ops.fftune._steps.default, *steps, *span, dtype, device
