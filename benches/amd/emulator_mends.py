"""Fills the gaps in tinygrad's emulator that our kernels meet, and its own never do."""

import functools
import importlib
import sys
from typing import Any
from unittest import mock


@functools.cache
def load_emulator(checkout: str) -> Any:
    sys.path.insert(0, checkout)
    emulator = importlib.import_module("test.mockgpu.amd.emu")
    mend_atomics()
    mend_unaligned_stores(emulator)
    mend_24_bit_operands()
    mend_inactive_lanes(emulator)
    mend_sub_word_carries(emulator)
    return emulator


def mend_atomics() -> None:
    """It asks for the bit that makes an atomic return its old value by RDNA's name alone."""
    cdna = importlib.import_module("tinygrad.runtime.autogen.amd.cdna.ins")
    cdna.GLOBAL.glc = property(lambda instruction: instruction.sc0)


def mend_unaligned_stores(emulator: Any) -> None:
    """It rounds the address of a word down. LLVM stores two halves as a word wherever they lie."""
    aligned_store = emulator._mem_store

    def store(memory: Any, at: Any, value: Any, active: Any, at_bits: int, bits: int) -> Any:
        if bits != 32:
            return aligned_store(memory, at, value, active, at_bits, bits)
        word, straddles = emulator._to_u32(value), active & (at & 2).ne(0)
        return [
            *aligned_store(memory, at, word, active & (at & 2).eq(0), at_bits, 32),
            *aligned_store(memory, at, word, straddles, at_bits, 16),
            *aligned_store(memory, at + 2, word >> 16, straddles, at_bits, 16),
        ]

    emulator._mem_store = store


def mend_24_bit_operands() -> None:
    """It multiplies whole words. LLVM leaves anything in the top byte of such an operand."""
    parser = importlib.import_module("test.mockgpu.amd.pcode").Parser
    view = parser._handle_dot

    def narrow_view(self: Any, register: Any, number_type: str) -> Any:
        if number_type not in ("i24", "u24"):
            return view(self, register, number_type)
        low = view(self, register, "u32") & 0xFFFFFF
        return low if number_type == "u24" else (view(self, low, "i32") ^ 0x800000) - 0x800000

    parser._handle_dot = narrow_view


def mend_inactive_lanes(emulator: Any) -> None:
    """It reads shared memory for them too, at whatever address their registers hold."""
    parse = emulator.parse_pcode

    def parse_with_mask(text: str, operands: dict[str, Any] | None = None) -> Any:
        if operands and "_lds" in operands:
            lane = operands["laneId"]
            mask = emulator._Ctx(inst_size=0, wave_size=lane.vmax + 1).rexec()
            operands = {**operands, "_active": emulator._lane_active(mask, lane)}
        return parse(text, operands)

    emulator.parse_pcode = parse_with_mask


def mend_sub_word_carries(emulator: Any) -> None:
    """Where an addition takes part of a word, it keeps the carries of only two lanes."""
    kind = emulator.irc.VOP2_SDWA
    translate = emulator._INST_HANDLERS[kind]

    def translate_with_carries(instruction: Any, context: Any) -> Any:
        carries: list[Any] = []

        def store_all_lanes(register: Any, lane: Any, carry: Any, active: Any) -> list[Any]:
            mask = context.unroll_lanes(lambda other: carry.substitute({lane: other}), active)
            carries.extend(context.wmask(register, mask))
            return []

        with mock.patch.object(type(context), "wmask_lane_bit", staticmethod(store_all_lanes)):
            rest = translate(instruction, context)
        # They come first, since the sum may replace one of its terms.
        return emulator.UOp.sink(*carries, *rest.src)

    emulator._INST_HANDLERS[kind] = translate_with_carries
