"""Transforms of arrays that are sharded over a mesh of devices, whichever framework holds them.

`routes.py` finds the fewest all-to-alls that make each axis whole in turn. `steps.py` turns those
into what each device does. The frameworks move the data.
"""

import contextlib
import contextvars
from collections.abc import Iterable, Iterator

from fftune._libraries import Array, Library

keeps_transposed = contextvars.ContextVar("keeps_transposed", default=False)


@contextlib.contextmanager
def keep_transposed() -> Iterator[None]:
    """Within it, the result of a sharded array is not sent back to the input's sharding.

    What shards a transformed axis then shards the next one, or for an inverse the one before.
    Under `jax.jit` it counts when the function is traced, so use it inside.
    """
    token = keeps_transposed.set(True)
    try:
        yield
    finally:
        keeps_transposed.reset(token)


def only_gathering(reason: str) -> ValueError:
    return ValueError(
        f"{reason}. That would take gathering the array on each device, which fftune never does: "
        "shard it another way, or replicate it first"
    )


def check_whole(library: Library, x: Array, axes: Iterable[int], verb: str) -> None:
    """For what the array library does around a transform."""
    for axis in axes:
        if library.would_gather(x, axis):
            raise only_gathering(f"axis {axis} is sharded, and must be {verb}")
