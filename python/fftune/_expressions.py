"""What Python must know of an expression. The library parses it, and computes it."""

import functools
import re
from typing import Any, NamedTuple

from fftune import _native
from fftune._planners import MOST_PLANS

VALUE = "x"
# Each operand's name, and whether it is real.
Declared = tuple[tuple[str, bool], ...]


class Step(NamedTuple):
    # "name", "number", or a function or an operator as it is written.
    function: str
    # The name, the number, or the places of the arguments among the steps.
    of: Any
    is_real: bool


@functools.lru_cache(maxsize=MOST_PLANS)
def steps(place: str, text: str, takes_real: bool, operands: Declared) -> tuple[Step, ...]:
    """Each comes after those that it takes, and the last is the result."""
    return tuple(map(Step._make, _native.steps(place, text, takes_real, operands)))


def gives_real(place: str, text: str | None, takes_real: bool, operands: Declared) -> bool:
    return takes_real if text is None else steps(place, text, takes_real, operands)[-1].is_real


# What `torch.compiler.assume_constant_result` sets: its tracer cannot follow the parser.
gives_real._dynamo_marked_constant = True  # type: ignore[attr-defined]


def substituted(text: str | None, name: str, value: str) -> str | None:
    """With another expression in the place of a name. None stands for `x` alone."""
    if value == name or (text is None and name != VALUE):
        return text
    # After a point, a letter is part of a number, as in `1.e-6`.
    whole_name = rf"(?<![\w.]){re.escape(name)}\b"
    return value if text is None else re.sub(whole_name, f"({value})", text)


def names(expression: tuple[Step, ...]) -> set[str]:
    return {step.of for step in expression if step.function == "name"}


def is_weighting(expression: tuple[Step, ...]) -> bool:
    """Whether it only multiplies `x` by real factors, and so is its own adjoint."""
    weightings, factors = set(), set()
    for at, (function, of, _) in enumerate(expression):
        if function in ("name", "number"):
            has_value, is_weighted = of == VALUE, of == VALUE
        else:
            has_value = any(argument not in factors for argument in of)
            orders = [of, of[::-1]] if function == "*" else [of] if function == "/" else []
            is_weighted = any(
                value in weightings and factor in factors and expression[factor].is_real
                for value, factor in orders
            )
        if is_weighted:
            weightings.add(at)
        if not has_value:
            factors.add(at)
    return len(expression) - 1 in weightings
