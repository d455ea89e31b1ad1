"""One step of a pseudo-spectral solver for incompressible flow, in slabs on several processes.

    torchrun --nproc-per-node 4 examples/navier_stokes.py

The flow is an Arnold-Beltrami-Childress one, which only decays, carried along by a uniform wind.
So the exact solution is known, and the nonlinear term is needed to reach it.
"""

import math
import os

import fftune
import torch
import torch.distributed as distributed
from torch.distributed.tensor import DTensor, Shard, init_device_mesh

SIZE, VISCOSITY, STEP, WIND = 32, 0.1, 0.01, (1.0, -0.5, 0.25)
SPACE = (1, 2, 3)

# Each process needs a GPU of its own.
has_gpus = torch.cuda.device_count() >= int(os.environ.get("LOCAL_WORLD_SIZE", 1))
device = "cuda" if has_gpus else "cpu"
if not distributed.is_initialized():
    distributed.init_process_group("nccl" if has_gpus else "gloo")
processes, rank = distributed.get_world_size(), distributed.get_rank()
mesh = init_device_mesh(device, (processes,))
if SIZE % processes:
    raise SystemExit(f"the number of processes must divide {SIZE}")


def grid(*sides: torch.Tensor, split: int) -> torch.Tensor:
    """This process's part of it."""
    own = [it.chunk(processes)[rank] if at == split else it for at, it in enumerate(sides)]
    return torch.stack(torch.meshgrid(*own, indexing="ij")).to(device, torch.float64)


def exact_flow(time: float) -> torch.Tensor:
    side = torch.arange(SIZE, dtype=torch.float64) * 2 * math.pi / SIZE
    places = grid(side, side, side, split=0)
    wind = places.new_tensor(WIND).view(3, 1, 1, 1)
    moved = places - wind * time
    return wind + math.exp(-VISCOSITY * time) * (moved.roll(1, 0).sin() + moved.roll(2, 0).cos())


# Fields are sharded along x, and spectra stay sharded along y: one all-to-all for each transform.
@fftune.keep_transposed()
def to_spectrum(field: torch.Tensor) -> torch.Tensor:
    return fftune.rfftn(DTensor.from_local(field, mesh, [Shard(1)]), axes=SPACE).to_local()


@fftune.keep_transposed()
def to_field(spectrum: torch.Tensor) -> torch.Tensor:
    return fftune.irfftn(DTensor.from_local(spectrum, mesh, [Shard(2)]), axes=SPACE).to_local()


whole, half = torch.arange(SIZE).roll(SIZE // 2) - SIZE // 2, torch.arange(SIZE // 2 + 1)
waves = grid(whole, whole, half, split=1)
squares, is_resolved = waves.square().sum(0), (waves.abs() < SIZE / 3).all(0)


def change(spectrum: torch.Tensor) -> torch.Tensor:
    vorticity = to_field(torch.cross(1j * waves, spectrum, dim=0))
    force = to_spectrum(torch.cross(to_field(spectrum), vorticity, dim=0)) * is_resolved
    pressure = (waves * force).sum(0) / squares.clamp(min=1)
    return force - waves * pressure - VISCOSITY * squares * spectrum


# The classical Runge-Kutta step.
start = to_spectrum(exact_flow(0))
first = change(start)
second = change(start + STEP / 2 * first)
third = change(start + STEP / 2 * second)
fourth = change(start + STEP * third)
flow = to_field(start + STEP / 6 * (first + 2 * second + 2 * third + fourth))

error = (flow - exact_flow(STEP)).abs().max()
distributed.all_reduce(error, distributed.ReduceOp.MAX)
distributed.destroy_process_group()
if rank == 0:
    print(f"the step is off by {error:.1e} on {processes} processes")
assert error < 1e-10
