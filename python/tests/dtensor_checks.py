"""Checks `DTensor`s in four processes, which meet through a file in the folder that is given."""

import contextlib
import itertools
import multiprocessing
import os
import runpy
import sys
from datetime import timedelta
from pathlib import Path

import fftune
import pytest
import torch
from random_expressions import RandomProblem
from sharded_cases import CASES, UNEVEN_CASES, words
from torch.distributed.tensor import Replicate, Shard, distribute_tensor, init_device_mesh

PROCESSES = 4


def placements(sizes, text):
    dimensions = {name: at for at, word in enumerate(words(text)) for name in word}
    return tuple(Shard(dimensions[it]) if it in dimensions else Replicate() for it in sizes)


def placed(meshes, sizes, x, text):
    return distribute_tensor(x, meshes[len(sizes)], placements(sizes, text), src_data_rank=None)


class Watch(torch.profiler.profile):
    def __init__(self):
        super().__init__(activities=[torch.profiler.ProfilerActivity.CPU], profile_memory=True)

    def count(self, collective):
        names = [it.name() for it in self.profiler.kineto_results.events()]
        return sum(name.startswith("c10d::") and collective in name for name in names)

    def most_bytes(self):
        changes = [it for it in self.profiler.kineto_results.events() if it.name() == "[memory]"]
        changes.sort(key=lambda it: it.start_ns())
        return max(itertools.accumulate(it.nbytes() for it in changes))


def check_case(meshes, case):
    sizes = case.mesh()
    wholes = [torch.from_numpy(it).requires_grad_() for it in case.values()]
    expected = case.function(*wholes)
    cotangent = torch.randn_like(expected)
    arrays = [
        placed(meshes, sizes, x.detach(), text).requires_grad_()
        for x, (*_, text) in zip(wholes, case.arrays, strict=True)
    ]
    with Watch() as there:
        result = case.function(*arrays)
    with Watch() as back:
        gradients = torch.autograd.grad(
            result, arrays, placed(meshes, sizes, cotangent, case.result)
        )
    assert (there.count("alltoall"), back.count("alltoall")) == (case.all_to_alls,) * 2
    assert there.count("gather") == back.count("gather") == 0
    settled = tuple(Replicate() if it.is_partial() else it for it in result.placements)
    assert settled == placements(sizes, case.result)
    torch.testing.assert_close(result.full_tensor(), expected)
    for got, wanted in zip(
        gradients, torch.autograd.grad(expected, wholes, cotangent), strict=True
    ):
        torch.testing.assert_close(got.full_tensor(), wanted)


def check_random_problem(meshes, seed):
    """Says whether its random sharding could be served."""
    problem, mesh = RandomProblem(seed, is_double=True), meshes[1 + seed % 2]
    x, options = problem.moved(torch.from_numpy)
    options.update(ishift=seed % 3 == 0, oshift=seed % 5 == 0)
    choices = [Replicate(), *map(Shard, range(x.ndim))]
    chosen = [choices[at] for at in problem.random.integers(len(choices), size=mesh.ndim)]
    operands = [it for it in options["operands"].values() if torch.is_tensor(it)]
    trained = [it.requires_grad_() for it in operands if it.dtype in (x.dtype, torch.double)]
    shards = distribute_tensor(x, mesh, chosen, src_data_rank=None).requires_grad_()
    expected = fftune.transform(x.requires_grad_(), **options)
    try:
        with fftune.keep_transposed() if seed % 4 < 2 else contextlib.nullcontext():
            got = fftune.transform(shards, **options).full_tensor()
    except ValueError as error:
        assert "gathering" in str(error)
        return False
    torch.testing.assert_close(got, expected)
    if expected.requires_grad:
        cotangent, unused = torch.randn_like(got), {"materialize_grads": True}
        first, *others = torch.autograd.grad(got, [shards, *trained], cotangent, **unused)
        wanted = torch.autograd.grad(expected, [x, *trained], cotangent, **unused)
        torch.testing.assert_close((first.full_tensor(), *others), wanted, equal_nan=True)
    return True


def check_memory(meshes):
    x = placed(meshes, "a", torch.randn(32, 32, 32, dtype=torch.complex64), "a . .")
    with Watch() as watch:
        fftune.fftn(x)
    assert 1 <= watch.most_bytes() / x.to_local().nbytes <= 3.1


def check_plain_operands(meshes):
    x, window = torch.randn(6, 20), torch.rand(8).add(1).requires_grad_()

    def restored(x):
        return fftune.istft(fftune.stft(x, 8, window=window).abs() + 0j, 8, window=window)

    got, expected = restored(placed(meshes, "a", x, "a .")).full_tensor(), restored(x)
    torch.testing.assert_close(got, expected)
    torch.testing.assert_close(*(torch.autograd.grad(it.sum(), window) for it in (got, expected)))


def check_refusals(meshes):
    row, plane = (placed(meshes, "a", torch.ones(shape), ". a") for shape in [(1, 16), (8, 16)])
    with Watch() as watch:
        for refused in [
            lambda: fftune.fft(row),
            lambda: fftune.fftshift(plane),
            lambda: fftune.stft(plane, 4),
            lambda: fftune.fftconvolve(plane, torch.ones(3, 3), "same"),
        ]:
            with pytest.raises(ValueError, match="gathering"):
                refused()
    assert watch.count("gather") == 0


def check_all(rank, folder):
    store, timeout = torch.distributed.FileStore(f"{folder}/store"), timedelta(seconds=60)
    torch.distributed.init_process_group("gloo", None, timeout, PROCESSES, rank, store)
    meshes = {len(shape): init_device_mesh("cpu", shape) for shape in [(4,), (2, 2)]}
    torch.manual_seed(0)
    for name, case in {**CASES, **UNEVEN_CASES}.items():
        print(rank, name, flush=True)
        check_case(meshes, case)
    assert sum(check_random_problem(meshes, seed) for seed in range(60)) >= 40
    check_memory(meshes)
    check_plain_operands(meshes)
    check_refusals(meshes)
    runpy.run_path(str(Path(__file__).parents[2] / "examples/navier_stokes.py"))


if __name__ == "__main__":
    os.environ.update(GLOO_SOCKET_IFNAME="lo", CUDA_VISIBLE_DEVICES="")
    # Forking spares each process the import of PyTorch.
    start = multiprocessing.get_context("fork").Process
    processes = [start(target=check_all, args=(rank, sys.argv[1])) for rank in range(PROCESSES)]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    sys.exit(any(process.exitcode for process in processes))
