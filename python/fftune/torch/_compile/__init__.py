"""`torch.compile(backend="fftune")`: Inductor, after a pass that fuses the work around transforms.

    rules     an operator as a lazy tensor (`lazy`), whose points are a term (`terms`)
    kernel    a lazy tensor that reads a transform, as one problem
    region    the kernels that a graph's nodes can make, and their costs (`costs`)
    search    which of them are made (`crops`)
    emit      a kernel as nodes of the graph (`writer`, `tables`)
    rewrite   all of that, in order, on a graph that `prepare` has tidied
    host_time a last pass over each direction, which makes its calls cheap

The pass sees the forward and the backward graph as one, before PyTorch decides what to save.
"""

import functools
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch._inductor import config
from torch._inductor.compile_fx import compile_fx
from torch._inductor.custom_graph_pass import CustomGraphPass, get_hash_for_files

import fftune
from fftune.torch._compile.host_time import shorten
from fftune.torch._compile.rewrite import decompositions, fuse


@functools.cache
def _fingerprint() -> bytes:
    """Of all that decides what the pass writes."""
    files = sorted(Path(fftune.__file__).parent.rglob("*.py"))
    return bytes(get_hash_for_files(tuple(map(str, files)), fftune.__version__))


Step = Callable[[Any], Any]


class _Pass(CustomGraphPass):  # type: ignore[misc]
    def __init__(self, steps: list[Step]) -> None:
        self.steps = steps

    def __call__(self, graph: Any) -> None:
        for step in self.steps:
            step(graph)

    def uuid(self) -> bytes | None:
        """The key in Inductor's caches. Without one the pass always runs."""
        return _fingerprint() if self.steps in ([fuse], [shorten]) else None


def _fuse_and_explain(graph: Any) -> None:
    for line in fuse(graph):
        print(f"fftune: {line}", file=sys.stderr)


def _callers(patches: dict[str, Any], place: str) -> list[Step]:
    """The passes that had this place in Inductor."""
    given = patches.get(place, getattr(config, place))
    return list(given) if isinstance(given, list | tuple) else [given] * bool(given)


def backend(
    graph: Any, inputs: list[Any], mode: str | None = None, options: dict[str, Any] | None = None
) -> Any:
    """`mode` and `options` are Inductor's, but for the option `explain`."""
    options = dict(options or {})
    fusing = _fuse_and_explain if options.pop("explain", False) else fuse
    patches = torch._TorchCompileInductorWrapper(mode, options, None).config
    first, last = "joint_custom_pre_pass", "post_grad_custom_post_pass"
    patches[first] = _Pass([fusing, *_callers(patches, first)])
    patches[last] = _Pass([*_callers(patches, last), shorten])
    return compile_fx(graph, inputs, config_patches=patches, decompositions=decompositions())
