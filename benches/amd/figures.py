"""Counts what can be known of an AMD GPU's default plans without running them, for docs/amd.md.

usage: figures.py TUNE ARCH LIST...

TUNE is the program. The plans of the first list are also compiled, which needs hiprtc.
"""

import json
import math
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

Json = dict[str, Any]

# A compute unit's registers are in this many files, and a wavefront lives in one.
REGISTER_FILES = 4


def plans(tune: str, *arguments: str) -> list[Json]:
    output = subprocess.run([tune, *arguments, "--json"], check=True, stdout=subprocess.PIPE).stdout
    return [json.loads(line) for line in output.splitlines()]


def passes(plan: Json) -> int:
    return sum(len(launch["passes"]) for launch in plan["launches"])


def round_up(count: int, granule: int) -> int:
    return math.ceil(count / granule) * granule


def is_alone(launch: Json, device: Json) -> bool:
    """Whether a compute unit lacks room for a second block of a compiled kernel."""
    shared = round_up(launch["shared_bytes"], device["shared_granule_bytes"])
    wavefronts = math.ceil(2 * math.ceil(launch["threads"] / device["wavefront"]) / REGISTER_FILES)
    registers = round_up(launch["registers"], device["register_granule"]) * device["wavefront"]
    return bool(
        2 * shared > device["unit_shared_bytes"]
        or wavefronts * registers * REGISTER_FILES > device["unit_registers"]
    )


def print_planned(tune: str, device: Json, lists: list[str]) -> None:
    print("| List | Problems | Passes | With `--prefer-rules` | With `--no-defaults` ", end="")
    print("| More passes than that | A block with a partial wavefront |\n|---|" + "---:|" * 6)
    for name in lists:
        explain = ("explain", "--arch", device["arch"], "--problems", name)
        flags = ((), ("--prefer-rules",), ("--no-defaults",))
        default, ruled, modelled = (plans(tune, *explain, *flag) for flag in flags)
        longer = sum(passes(a) > passes(b) for a, b in zip(default, modelled, strict=True))
        ragged = sum(
            any(launch["threads"] % device["wavefront"] for launch in plan["launches"])
            for plan in default
        )
        totals = [sum(map(passes, each)) for each in (default, ruled, modelled)]
        print(f"| `{Path(name).name}`", len(default), *totals, longer, f"{ragged} |", sep=" | ")


def print_compiled(tune: str, device: Json, name: str) -> None:
    with tempfile.TemporaryDirectory() as out:
        options = ("--arch", device["arch"], "--problems", name, "--out", out)
        compiled = plans(tune, "compile", *options)
    kernels = [(plan, launch) for plan in compiled for launch in plan["launches"]]
    spilling = [kernel for kernel in kernels if kernel[1]["spill_bytes"]]
    alone = [kernel for kernel in kernels if is_alone(kernel[1], device)]
    print(f"\n{compiled[0]['compiler']} compiled {len(kernels)} kernels for {Path(name).name}.")
    for title, found in (("need scratch memory", spilling), ("hold a compute unit alone", alone)):
        print(f"{len(found)} {title}")
        for plan, launch in found:
            print(
                f"  {plan['problem']}, in {passes(plan)} passes: {launch['kernel']} with",
                f"{launch['threads']} threads, {launch['registers']} registers,",
                f"{launch['shared_bytes']} bytes shared and {launch['spill_bytes']} of scratch",
            )


def main() -> None:
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    tune, arch, *lists = sys.argv[1:]
    device = json.loads((Path(__file__).parents[2] / f"db/devices/{arch}.json").read_text())
    print_planned(tune, device, lists)
    print_compiled(tune, device, lists[0])


if __name__ == "__main__":
    main()
