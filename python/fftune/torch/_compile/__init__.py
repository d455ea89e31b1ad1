"""`torch.compile(backend="fftune")`: Inductor, after a pass that fuses the work around transforms.

    rules     an operator as a lazy tensor (`lazy`), whose points are a term (`terms`)
    kernel    a lazy tensor that reads a transform, as one problem
    region    the kernels that a graph's nodes can make, and their costs (`costs`)
    search    which of them are made (`crops`)
    emit      a kernel as nodes of the graph (`writer`, `tables`)
    rewrite   all of that, in order, on a graph that `prepare` has tidied

The pass sees the forward and the backward graph as one, before PyTorch decides what to save.
"""

import functools
import sys
from pathlib import Path
from typing import Any

import torch
from torch._inductor import config
from torch._inductor.compile_fx import compile_fx
from torch._inductor.custom_graph_pass import CustomGraphPass, get_hash_for_files

import fftune
from fftune.torch._compile.rewrite import decompositions, fuse


@functools.cache
def _fingerprint() -> bytes:
    """Of all that decides what the pass writes."""
    files = sorted(Path(fftune.__file__).parent.rglob("*.py"))
    return bytes(get_hash_for_files(tuple(map(str, files)), fftune.__version__))


class _Pass(CustomGraphPass):  # type: ignore[misc]
    def __init__(self, explains: bool, callers: Any) -> None:
        """`callers` are the passes that had this place in Inductor."""
        self.explains = explains
        self.callers = (
            list(callers) if isinstance(callers, list | tuple) else [callers] * bool(callers)
        )

    def __call__(self, graph: Any) -> None:
        for line in fuse(graph):
            if self.explains:
                print(f"fftune: {line}", file=sys.stderr)
        for each in self.callers:
            each(graph)

    def uuid(self) -> bytes | None:
        """The key in Inductor's caches. Without one the pass always runs."""
        return None if self.explains or self.callers else _fingerprint()


def backend(
    graph: Any, inputs: list[Any], mode: str | None = None, options: dict[str, Any] | None = None
) -> Any:
    """`mode` and `options` are Inductor's, but for the option `explain`."""
    options = dict(options or {})
    explains = bool(options.pop("explain", False))
    patches = torch._TorchCompileInductorWrapper(mode, options, None).config
    callers = patches.get("joint_custom_pre_pass", config.joint_custom_pre_pass)
    patches["joint_custom_pre_pass"] = _Pass(explains, callers)
    return compile_fx(graph, inputs, config_patches=patches, decompositions=decompositions())
