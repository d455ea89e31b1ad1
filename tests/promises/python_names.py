"""Prints what Python programs can rely on in the `fftune` on the path: its names, their parameters
with their places and defaults, and its operator in PyTorch. Each line is one fact, so a later
package keeps the promise if it prints at least the same lines. `.ci/python` compares them.
"""

import dataclasses
import inspect
from collections.abc import Callable, Iterator

import fftune
import torch


def parameters(name: str, function: Callable[..., object]) -> Iterator[str]:
    for place, parameter in enumerate(inspect.signature(function).parameters.values()):
        if parameter.kind in (parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD):
            yield f"{name}({parameter.name} at {place})"
        if parameter.kind in (parameter.KEYWORD_ONLY, parameter.POSITIONAL_OR_KEYWORD):
            yield f"{name}({parameter.name}=)"
        if parameter.default is not parameter.empty:
            yield f"{name}({parameter.name}={parameter.default!r})"


def facts(name: str, value: object) -> Iterator[str]:
    yield name
    if dataclasses.is_dataclass(value):
        yield from (f"{name}.{field.name}" for field in dataclasses.fields(value))
    elif inspect.isclass(value):
        for member, its_value in vars(value).items():
            if member == "__call__" or not member.startswith("_"):
                yield from facts(f"{name}.{member}", its_value)
    elif callable(value):
        yield from parameters(name, value)


def operators() -> Iterator[str]:
    fftune.fft(torch.ones(2, requires_grad=True))
    if hasattr(torch.ops.fftune, "transform"):
        yield "torch.ops.fftune.transform"


names = [*fftune.__all__, "__version__", "__ua_domain__", "__ua_function__"]
found = {fact for name in names for fact in facts(name, getattr(fftune, name))}
print("\n".join(sorted(found | set(operators()))))
