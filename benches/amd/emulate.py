"""Runs what `tune compile` wrote for an AMD GPU in tinygrad's emulator, and compares with NumPy.

usage: emulate.py TINYGRAD PLAN.json...

TINYGRAD is a checkout of tinygrad: the emulator is among its tests, and not in its package. It
needs NumPy and clang. It executes the machine code one wavefront at a time, so keep the problems
small. It shows what the instructions compute, but neither their speed nor the effects of caches.
"""

import importlib
import json
import math
import re
import struct
import sys
from collections.abc import Iterator
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import references
from emulator_mends import load_emulator
from numpy.typing import NDArray

Json = dict[str, Any]
Memory: TypeAlias = NDArray[np.uint8]

# The emulator's names for instruction sets, by the start of an architecture's name.
INSTRUCTION_SETS = {"gfx9": "cdna", "gfx11": "rdna3", "gfx12": "rdna4"}
# By precision or storage. NumPy lacks bf16, which is the upper half of an f32.
NUMBERS = {"f16": "float16", "bf16": "uint16", "f32": "float32", "f64": "float64"}
NUMBERS |= {"i8": "int8", "u8": "uint8", "i16": "int16", "u16": "uint16"}
# Expressions add their own rounding to the transform's, and may magnify that.
BOUNDS_FOR_EXPRESSIONS = 2
COMPLEX_RESULTS = ("c2c", "r2c", "conv")
# Floats made of this byte are NaNs, so reading what was never written spoils the result.
UNWRITTEN = 0xFF
# Around each buffer, to catch stores beyond its ends.
MARGIN_BYTES = 4096
# The fields that are used of an AMDHSA kernel descriptor: scratch bytes, the size of the arguments,
# the distance to the first instruction, COMPUTE_PGM_RSRC2, and which registers are preloaded.
DESCRIPTOR = struct.Struct("<4xII4xq28xIH")
# How many scalar registers each of the preloaded values takes, and which points to the arguments.
PRELOADED_REGISTERS, ARGUMENTS = (4, 2, 2, 2, 2, 2, 1), 3
# COMPUTE_PGM_RSRC2 has the block's shared memory from this bit on, in these units.
SHARED_SHIFT, SHARED_UNIT_BYTES = 15, 512
# CDNA's buffer_wbinvl1_vol, buffer_wbl2 and buffer_inv, by the opcode in their first word.
CACHE_INSTRUCTIONS, OPCODE_BITS = (0xE0FC0000, 0xE0A00000, 0xE0A40000), 0xFFFC0000
NO_OPERATION = 0xBF800000


def allocate(size: int) -> Memory:
    return np.full(size + 2 * MARGIN_BYTES, UNWRITTEN, np.uint8)


def address(memory: Memory) -> int:
    return int(memory.ctypes.data) + MARGIN_BYTES


def holding(data: bytes) -> Memory:
    memory = allocate(len(data))
    memory[MARGIN_BYTES:-MARGIN_BYTES] = np.frombuffer(data, np.uint8)
    return memory


def without_cache_instructions(image: bytes) -> bytes:
    """The emulator has no caches, and would execute these as loads. Only pipelines have them."""
    words = np.frombuffer(image, np.uint32, len(image) // 4).copy()
    starts = np.isin(words[:-1] & OPCODE_BITS, CACHE_INSTRUCTIONS) & (words[1:] == 0)
    words[:-1][starts] = words[1:][starts] = NO_OPERATION
    return bytes(words.tobytes())


def noise(shape: tuple[int, ...], storage: str, number: np.dtype[Any], seed: int) -> NDArray[Any]:
    """As an array of this storage holds it. Integers take their whole range."""
    random = np.random.default_rng(seed)
    if storage[0] in "iu":
        return random.integers(np.iinfo(number).min, np.iinfo(number).max, shape).astype(number)
    reals = random.standard_normal(shape, np.float32)
    return (reals.view(np.uint32) >> 16 if storage == "bf16" else reals).astype(number)


def widened(stored: NDArray[Any], storage: str) -> NDArray[np.float64]:
    if storage == "bf16":
        stored = (stored.astype(np.uint32) << 16).view(np.float32)
    return stored.astype(np.float64)


class Operand:
    """Noise for an array or a number that the expressions name."""

    def __init__(self, described: Json, precision: str, seed: int) -> None:
        storage, parts = described["storage"], 1 if described["is_real"] else 2
        number = np.dtype(NUMBERS.get(storage) or NUMBERS[precision])
        elements = max(1, described["bytes"] // (parts * number.itemsize))
        self.stored = noise((elements, parts), storage, number, seed)
        self.memory, self.steps = holding(self.stored.tobytes()), described["steps"][::-1]
        self.values = widened(self.stored, storage) @ np.array((1, 1j)[:parts])

    def over(self, shape: tuple[int, ...]) -> NDArray[Any]:
        """Where the shape is not that of the operand's expression, the values mean nothing."""
        return np.take(self.values, np.tensordot(self.steps, np.indices(shape), 1), mode="clip")


class Side:
    """The input or the output. Its arrays have the loops first, and the fastest axis last."""

    def __init__(
        self, layout: Json, transform: Json, is_halved: bool, planes: list[Memory] | None
    ) -> None:
        self.planes = planes or [allocate(size) for size in layout["bytes"]]
        self.storage = layout["storage"]
        self.number = np.dtype(NUMBERS.get(self.storage) or NUMBERS[transform["precision"]])
        size = layout["element_bytes"]
        self.starts = [offset * size for offset in layout["offsets"]]
        self.shape = (*layout["lengths"], *transform["loops"])[::-1]
        self.strides = [step * size for step in (*layout["strides"], *layout["distances"])][::-1]
        self.is_interleaved = size > self.number.itemsize

        # A side may hold only a part of the transform's points, and may start in their middle.
        lengths = list(transform["lengths"])
        if is_halved:
            lengths[0] = lengths[0] // 2 + 1
        self.whole_shape = (*lengths, *transform["loops"])[::-1]
        axes = zip(layout["lengths"], layout["origins"], lengths, strict=True)
        indices = [(np.arange(stored) - origin) % length for stored, origin, length in axes]
        self.window = (..., *np.ix_(*reversed(indices)))

    def parts(self) -> list[NDArray[Any]]:
        """Views of the real parts, and of the imaginary ones if there are any."""
        places = list(zip(self.planes, self.starts, strict=False))
        if self.is_interleaved:
            places.append((self.planes[0], self.starts[0] + self.number.itemsize))
        return [
            np.ndarray(self.shape, self.number, plane.data, MARGIN_BYTES + start, self.strides)
            for plane, start in places
        ]

    def read(self) -> NDArray[Any]:
        real, *imaginary = (widened(part, self.storage) for part in self.parts())
        return real + 1j * imaginary[0] if imaginary else real

    def fill_with_noise(self) -> None:
        for seed, part in enumerate(self.parts()):
            part[...] = noise(self.shape, self.storage, self.number, seed)

    def added_up(self, terms: NDArray[Any]) -> NDArray[Any]:
        """For each element, the sum of the terms at its address: a sum, or rows that overlap."""
        addresses = np.tensordot(self.strides, np.indices(self.shape), 1)
        totals = np.zeros(addresses.max() + 1, terms.dtype)
        np.add.at(totals, addresses, terms)
        return np.take(totals, addresses)


class Run:
    """The memory of one execution of a plan."""

    def __init__(self, path: Path, emulator: Any) -> None:
        self.emulator = emulator
        self.folder, self.plan = path.parent, json.loads(path.read_text())
        self.transform, layouts = self.plan["transform"], self.plan["buffers"]
        self.kind, self.shape = self.plan["problem"].split(":")[0], self.transform["lengths"][::-1]
        self.input = Side(layouts["input"], self.transform, self.kind == "c2r", None)
        shared = self.input.planes if self.transform["placement"] == "in" else None
        self.output = Side(layouts["output"], self.transform, self.kind == "r2c", shared)
        self.operands = {
            described["name"]: Operand(described, self.transform["precision"], seed)
            for seed, described in enumerate(layouts["operands"], 2)
        }
        number = np.result_type(NUMBERS[self.transform["precision"]], np.complex64)
        self.spectrum = references.any_filter(self.kind, self.shape).astype(number)
        self.filter = holding(self.spectrum.tobytes())
        self.work = allocate(self.plan["work_bytes"])
        files = [self.folder / table["file"] for table in self.plan["tables"]]
        self.tables = [holding(file.read_bytes()) for file in files]

    def operand(self, argument: Json) -> Operand:
        return list(self.operands.values())[int(argument["operand"])]

    def pointer(self, argument: Json) -> int:
        if argument["is"] == "table":
            return address(self.tables[argument["table"]])
        if argument["is"] == "filters":
            return address(self.filter) + int(argument["byte_offset"])
        if argument["is"] == "operand":
            return address(self.operand(argument).memory) + int(argument["byte_offset"])
        if argument["is"] == "counters":
            start, end = (argument["zeroed_work_bytes"][key] for key in ("start", "end"))
            self.work[MARGIN_BYTES + start : MARGIN_BYTES + end] = 0
            return address(self.work) + int(start)
        if argument["buffer"] == "work":
            return address(self.work) + int(argument["byte_offset"])
        side = self.input if argument["buffer"] == "input" else self.output
        start = side.starts[argument["plane"]] + argument["byte_offset"]
        return address(side.planes[argument["plane"]]) + int(start)

    def pack(self, arguments: list[Json]) -> bytes:
        """Each argument is aligned to its own size."""
        packed = b""
        for argument in arguments:
            if argument["is"] in ("scale", "sign"):
                value = np.array(argument["value"], NUMBERS[self.transform["precision"]]).tobytes()
            elif argument["is"] == "number":
                value = self.operand(argument).stored[0, argument["part"]].tobytes()
            elif argument["is"] in ("outer_count", "first_block"):
                value = struct.pack("<Q", argument.get("value", 0))
            else:
                value = struct.pack("<Q", self.pointer(argument))
            packed += bytes(-len(packed) % len(value)) + value
        return packed

    def launch(self, launch: Json) -> None:
        loader = importlib.import_module("tinygrad.runtime.support.elf")
        image, sections, _ = loader.elf_loader((self.folder / launch["code"]).read_bytes())
        # With one kernel and no constants, this section is the kernel's descriptor.
        at = next(section.header.sh_addr for section in sections if section.name == ".rodata")
        scratch, argument_bytes, entry, resources, preloads = DESCRIPTOR.unpack_from(image, at)
        if scratch:
            raise RuntimeError("the emulator gives all wavefronts the same scratch memory")
        code = holding(without_cache_instructions(bytes(image)))
        arguments = holding(self.pack(launch["arguments"]).ljust(argument_bytes, b"\0"))
        registers: list[int] = []
        for bit, count in enumerate(PRELOADED_REGISTERS):
            if preloads >> bit & 1:
                high, low = divmod(address(arguments), 1 << 32)
                registers += [low, high] if bit == ARGUMENTS else [0] * count
        resources |= math.ceil(launch["shared_bytes"] / SHARED_UNIT_BYTES) << SHARED_SHIFT
        arch = self.plan["arch"]
        known = [name for start, name in INSTRUCTION_SETS.items() if arch.startswith(start)]
        if not known:
            raise RuntimeError(f"the emulator does not know {arch}")
        grid, block = (launch["blocks"], 1, 1), (launch["threads"], 1, 1)
        self.emulator.run_asm(
            *(address(code) + at + entry, len(image), *grid, *block, address(arguments)),
            rsrc2=resources,
            arch=known[0],
            user_data=registers,
        )

    def apply(self, place: str, values: NDArray[Any]) -> NDArray[Any]:
        operands = {name: operand.over(values.shape) for name, operand in self.operands.items()}
        return references.evaluate(self.transform[place], values, operands)

    def in_spectrum(self, spectra: NDArray[Any]) -> NDArray[Any]:
        if self.transform["spectrum"]:
            return self.apply("spectrum", spectra)
        return np.multiply(spectra, self.spectrum)

    def reference(self) -> tuple[NDArray[Any], float]:
        """What NumPy makes of the input, and the norm that errors are judged against."""
        values = np.zeros(self.input.whole_shape, np.complex128)
        values[self.input.window] = self.apply("load", self.input.read())
        inverse = self.transform["direction"] == "inverse"
        whole = references.transform(self.kind, values, self.shape, inverse, self.in_spectrum)
        whole = self.transform["scale"] * (whole if self.kind in COMPLEX_RESULTS else whole.real)
        kept = self.output.added_up(self.apply("store", whole[self.output.window]))
        if re.search(":(load=|spectrum=|store=|sum=|overlap-add)", self.plan["problem"]):
            return kept, BOUNDS_FOR_EXPRESSIONS * float(np.linalg.norm(kept))
        return kept, float(np.linalg.norm(whole))

    def error_over_bound(self) -> float:
        """Executes the plan. Above 1, the result breaks the library's promise."""
        if any(word in self.plan["problem"] for word in (":filter", ":correlate", ":orthogonal")):
            raise RuntimeError("this script has no reference for the problem's options")
        self.input.fill_with_noise()
        expected, norm = self.reference()
        for launch in self.plan["launches"]:
            self.launch(launch)
        for memory in (*self.input.planes, *self.output.planes, self.work):
            if np.any(np.r_[memory[:MARGIN_BYTES], memory[-MARGIN_BYTES:]] != UNWRITTEN):
                raise RuntimeError("a kernel wrote outside its buffer")
        error = np.linalg.norm(self.output.read() - expected)
        return float(error / norm / self.transform["error_bound"])


def judge(checkout: str, path: Path) -> tuple[bool, str]:
    share = Run(path, load_emulator(checkout)).error_over_bound()
    return share <= 1, f"error {share:.2f} of the bound"


def verdicts(checkout: str, paths: list[Path]) -> Iterator[tuple[bool, str]]:
    """A stray address ends the process that emulates, so that is a child. It serves many plans,
    since it translates each kind of instruction only once."""
    child = ProcessPoolExecutor(1)
    for path in paths:
        try:
            yield child.submit(judge, checkout, path).result()
        except BrokenProcessPool:
            child = ProcessPoolExecutor(1)
            yield False, "the emulator crashed"
        except Exception as error:
            yield False, f"{type(error).__name__}: {error}"


def main() -> int:
    if len(sys.argv) < 3 or not Path(sys.argv[1], "test/mockgpu/amd/emu.py").is_file():
        sys.exit(__doc__)
    paths, failures = [Path(name) for name in sys.argv[2:]], 0
    for path, (passed, remark) in zip(paths, verdicts(sys.argv[1], paths), strict=True):
        failures += not passed
        plan = json.loads(path.read_text())
        kernels = ", ".join("+".join(launch["passes"]) for launch in plan["launches"])
        subject = f"{plan['arch']} {plan['problem']} ({kernels})"
        verdict = f"ok     {subject}" if passed else f"FAILED {subject} with {plan['recipe']}"
        print(f"{verdict}: {remark}", flush=True)
    print(f"{len(paths) - failures} of {len(paths)} plans match NumPy")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
