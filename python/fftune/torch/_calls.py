"""Plans for the calls of PyTorch's operators, and for those that fftune cannot serve, why not."""

from collections.abc import Callable, Hashable
from typing import Any

from fftune import _call, _planners
from fftune._call import Call, Operands
from fftune._layout import Layout
from fftune._libraries.base import Array
from fftune._libraries.torch import LIBRARY
from fftune._operation import Operation, Shape

# Gives an operation and the strides of its result.
Describe = Callable[..., tuple[Operation, Shape]]

# What bad arguments and the planner raise.
REFUSALS = (ValueError, TypeError, IndexError, RuntimeError)

_kept: _planners.Cache[_planners.Kept[Call | str]] = _planners.Cache()


def _planned(
    describe: Describe, arguments: tuple[Hashable, ...], x: Array, signature: Any, named: Operands
) -> _planners.Kept[Call | str]:
    try:
        operation, strides = describe(x, *named, *arguments)
        source = LIBRARY.layout(signature)
        shape = operation.output_shape(source.shape)
        result = Layout(shape, strides, operation.output_type, source.device)
        operands = [LIBRARY.layout(it) for it in _call.signatures(LIBRARY, named)]
        call = Call(LIBRARY, operation, source, operands, result)
    except REFUSALS as refusal:
        return _planners.Kept(str(refusal))
    return _planners.Kept(call, call.points)


def find(
    describe: Describe, arguments: tuple[Hashable, ...], x: Array, named: Operands = ()
) -> tuple[Call | str, int]:
    """The call for `describe(x, *named, *arguments)` or the reason against it, and x's address."""
    signature, address = LIBRARY.inspect(x)
    key = (describe, arguments, signature, named and _call.signatures(LIBRARY, named))
    kept = _kept.get(key) or _kept.add(key, _planned(describe, arguments, x, signature, named))
    return kept.value, address
