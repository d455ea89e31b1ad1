"""Random programs around a transform, and a way to run them fused without Inductor's compiler."""

import random

import torch
import torch.nn.functional as F
from fftune.torch._compile.rewrite import decompositions, fuse
from torch import fft
from torch._dispatch.python import enable_python_dispatcher
from torch._dynamo.backends.common import aot_autograd
from torch._functorch.aot_autograd import aot_function, make_boxed_func
from torch._functorch.partitioners import min_cut_rematerialization_partition
from torch._subclasses import FakeTensorMode


class WithoutInductor:
    """The back end's pass, with PyTorch's own operators running what it leaves."""

    def __init__(self):
        self.report, self.graphs = [], []
        self.parts = {
            "fw_compiler": self._run,
            "inference_compiler": lambda graph, inputs: self._run(self._fused(graph), inputs),
            "partition_fn": lambda graph, *rest, **options: min_cut_rematerialization_partition(
                self._fused(graph), *rest, **options
            ),
            "decompositions": decompositions(),
            "keep_inference_input_mutations": True,
        }

    def _fused(self, module):
        self.report += fuse(module.graph)
        module.graph.lint()
        module.recompile()
        return module

    def _run(self, module, _inputs):
        self.graphs.append(module.graph)
        return make_boxed_func(module)

    def traced(self, function):
        return aot_function(function, **self.parts)

    def compiled(self, function, **options):
        return torch.compile(function, backend=aot_autograd(**self.parts), **options)

    def operators(self):
        """The names of those that are left, in order."""
        nodes = [node for graph in self.graphs for node in graph.nodes]
        return [node.target._opname for node in nodes if hasattr(node.target, "_opname")]


def _size(x):
    return x.real.square() + x.imag.square() if x.is_complex() else x * x


# None has a kink near its data, or makes large numbers, so that results can be compared closely.
ON_ANY = [
    lambda x: x * 0.75,
    lambda x: 2 - x,
    lambda x: -x,
    lambda x: x.conj(),
    lambda x: x / (_size(x) + 1).sqrt(),
    lambda x: x * x / (1 + _size(x)),
    lambda x: (_size(x) + 0.5).log(),
    lambda x: _size(x).log1p(),
    lambda x: (x + 0.123).abs(),
    lambda x: (x + 0.123).abs() ** 2 / 4,
    lambda x: x * (0.5 + 1j),
    lambda x: x * torch.exp(0.1j * x.real),
    lambda x: x.real,
    lambda x: x.real.sin() + x.real.sigmoid(),
    lambda x: x.real.clamp(-0.321, 0.765),
    lambda x: torch.where(x.real > 0.123, x, 0.5 * x),
    lambda x: x.real.tanh() * x,
    lambda x: x.contiguous(),
]
ON_COMPLEX = [
    lambda x: x.imag,
    lambda x: torch.view_as_real(x.resolve_conj()).square().sum(-1),
    lambda x: torch.complex(x.imag, x.real),
    lambda x: torch.view_as_complex(torch.stack([x.imag, 2 * x.real], -1)),
]


class Program:
    """It is drawn by running it. Each step takes the list of all values so far, and adds one."""

    def __init__(self, seed, device="cpu"):
        self.random, self.device = random.Random(seed), device
        torch.manual_seed(seed)
        draw = self.random
        self.real = draw.choice([torch.float64, torch.float64, torch.float32])
        self.trains = draw.random() < 0.5
        self.inputs, self.steps, self.has_frames = [], [], False
        shape = [draw.choice([1, 2, 3, 4, 5, 6, 8, 9, 12]) for _ in range(draw.randint(1, 4))]
        self.values = [self.inputs[self._input(shape)]]
        around = [self._pointwise, self._binary, self._binary, self._crop, self._pad, self._roll]
        around += [self._reshape, self._permute, self._scatter, self._frames, self._earlier]
        for _ in range(draw.choice([1, 1, 2])):
            self._some(around, 3)
            self._transform()
            self._some(around, 3)
        if draw.random() < 0.4:
            draw.choice([self._sum, self._overlap_add])()
        self.outputs = [-1] + [draw.randrange(len(self.values))] * (draw.random() < 0.25)

    def __call__(self, *inputs):
        values = [inputs[0]]
        for step in self.steps:
            values.append(step(values[-1], values, inputs))
        # PyTorch's tracer by itself gets the gradients of an output wrong if its elements overlap.
        return [values[at] * 1.5 if self.has_frames else values[at] for at in self.outputs]

    @property
    def x(self):
        return self.values[-1]

    def _some(self, kinds, most):
        for _ in range(self.random.randint(0, most)):
            self.random.choice(kinds)()

    def _add(self, step):
        self.steps.append(step)
        self.values.append(step(self.x, self.values, self.inputs))

    def _then(self, function):
        self._add(lambda x, *_: function(x))

    def _dim(self):
        dim = self.random.choice([-1, self.random.randrange(self.x.ndim)]) % self.x.ndim
        return dim, self.x.shape[dim]

    def _input(self, shape):
        draw = self.random
        dtype = draw.choice([self.real, self.real.to_complex()])
        order = (
            draw.sample(range(len(shape)), len(shape)) if draw.random() < 0.2 else range(len(shape))
        )
        tensor = torch.empty_permuted(shape, list(order), dtype=dtype, device=self.device)
        tensor.copy_(torch.randn(shape, dtype=dtype))
        self.inputs.append(
            tensor.requires_grad_(self.trains and (not self.inputs or draw.random() < 0.5))
        )
        return len(self.inputs) - 1

    def _pointwise(self):
        self._then(self.random.choice(ON_ANY + ON_COMPLEX * self.x.is_complex()))

    def _binary(self):
        draw = self.random
        shape = [draw.choice([n, n, 1]) for n in self.x.shape][draw.randrange(self.x.ndim) :]
        at = self._input([2, *self.x.shape] if draw.random() < 0.1 and self.x.ndim < 5 else shape)
        function = draw.choice(
            [torch.mul, torch.mul, torch.add, torch.sub, lambda x, y: x / (_size(y) + 1)]
        )
        self._add(lambda x, _, inputs: function(x, inputs[at]))

    def _earlier(self):
        at = self.random.choice(
            [at for at, it in enumerate(self.values) if it.shape == self.x.shape]
        )
        self._add(lambda x, values, _: x + 0.5 * values[at])

    def _part(self):
        (dim, n), draw = self._dim(), self.random
        extent = draw.randint(1, n)
        return dim, draw.choice([0, n // 2 - extent // 2, draw.randint(0, n - extent)]), extent

    def _crop(self):
        (dim, start, extent), step = self._part(), self.random.choice([1, 1, 1, 1, 2])
        index = (*[slice(None)] * dim, slice(start, start + extent, step))
        self._then(lambda x: x[index])

    def _pad(self):
        (dim, _), draw = self._dim(), self.random
        after = draw.randint(0, 5)
        pads = [0, 0] * (self.x.ndim - 1 - dim) + [draw.choice([0, after, 2]), after]
        self._then(lambda x: F.pad(x, pads))

    def _roll(self):
        (dim, _), by = self._dim(), self.random.randint(-7, 7)
        rolls = [
            fft.fftshift,
            fft.ifftshift,
            lambda x: fft.fftshift(x, dim),
            lambda x: x.roll(by, dim),
        ]
        self._then(self.random.choice(rolls))

    def _reshape(self):
        (dim, n), shape = self._dim(), list(self.x.shape)
        if n % 2 == 0 and len(shape) < 5:
            shape[dim : dim + 1] = [2, n // 2]
        elif dim:
            shape[dim - 1 : dim + 1] = [shape[dim - 1] * n]
        self._then(lambda x: x.reshape(shape))

    def _permute(self):
        order = self.random.sample(range(self.x.ndim), self.x.ndim)
        self._then(lambda x: x.permute(order))

    def _scatter(self):
        part, way = self._part(), self.random.randrange(4)

        def scatter(x):
            if way == 3:
                return torch.cat([x.narrow(*part), torch.zeros_like(x), x], part[0])
            y = torch.zeros_like(x) if way == 0 else x.clone()
            y.narrow(*part).copy_(0 if way == 1 else 3 * x.narrow(*part))
            return y

        self._then(scatter)

    def _frames(self):
        dim, n = self._dim()
        extent, hop = self.random.randint(1, n), self.random.randint(1, 4)
        if self.x.ndim < 5:
            self.has_frames = True
            self._then(lambda x: x.unfold(dim, extent, hop))

    def _sum(self):
        draw = self.random
        dims = draw.sample(range(self.x.ndim), draw.randint(1, self.x.ndim))
        function, keeps = draw.choice([torch.sum, torch.mean]), draw.random() < 0.5
        self._then(lambda x: function(x, dims, keeps))

    def _overlap_add(self):
        if self.x.ndim > 1:
            *shape, extent = self.x.shape
            dim, hop = self.random.randrange(len(shape)), self.random.randint(1, 4)
            shape[dim] = (shape[dim] - 1) * hop + extent + self.random.randrange(hop)
            self._then(lambda x: torch.ops.aten.unfold_backward(x, shape, dim, extent, hop))

    def _transform(self):
        draw, rank = self.random, self.x.ndim
        dims = draw.choice([[-1], draw.sample(range(rank), draw.randint(1, min(rank, 3)))])
        # PyTorch 2.11 cannot trace them in any other order.
        dims.sort()
        lengths = [max(2, self.x.shape[dim] + draw.choice([0, 0, 0, 3, 6, -1])) for dim in dims]
        pairs = [(fft.fftn, fft.ifftn), (fft.ifftn, fft.fftn), (fft.irfftn, fft.rfftn)]
        pairs += [(fft.rfftn, fft.irfftn), (fft.ihfftn, fft.hfftn)] * 2 * (not self.x.is_complex())
        there, back = draw.choice(pairs)
        norm = draw.choice(["ortho", "ortho", None, "forward"])
        self._then(lambda x: there(x, lengths, dims, norm))
        if draw.random() < 0.5:
            shape = self.x.shape
            self._some([self._pointwise, self._binary, self._binary, self._roll], 2)
            if self.x.ndim == len(shape) and not (self.x.is_complex() and back is fft.rfftn):
                self._then(lambda x: back(x, lengths, dims, norm))


def assert_close(got, wanted):
    """Relative to the largest element, as a transform's errors are."""
    assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype)
    tolerance = 3000 * torch.finfo(wanted.dtype).eps if wanted.dtype.itemsize > 2 else 3e-2
    assert (got - wanted).abs().max() <= tolerance * max(1, wanted.abs().max())


def steps(tensor):
    return [stride for stride, n in zip(tensor.stride(), tensor.shape, strict=True) if n > 1]


def assert_same(function, compiled, inputs, strides=False):
    """The results and their gradients."""
    got, wanted = (it(*inputs) for it in (compiled, function))
    got, wanted = ([it] if isinstance(it, torch.Tensor) else list(it) for it in (got, wanted))
    if strides:
        # Those that PyTorch promises to compiled code are not always those of its kernels.
        with FakeTensorMode() as mode, enable_python_dispatcher():
            promised = function(*map(mode.from_tensor, inputs))
        assert list(map(steps, got)) in (list(map(steps, it)) for it in (promised, wanted))
    trained = [at for at, it in enumerate(wanted) if it.requires_grad]
    if trained:
        seeds = [torch.randn_like(wanted[at]) for at in trained]
        leaves = [it for it in inputs if it.requires_grad]
        for results in (got, wanted):
            ends = [results[at] for at in trained]
            results += torch.autograd.grad(ends, leaves, seeds, materialize_grads=True)
    for ours, theirs in zip(got, wanted, strict=True):
        assert_close(ours.detach(), theirs.detach())
