"""The main races as a laptop runs them: meanmap and its peers are all held to AVX2."""

import os
import subprocess
import sys

from meanmap._native import cpu

from . import defaults, engine

LIMITS = {
    "MEANMAP_ISA": "avx2",
    "OPENBLAS_CORETYPE": "Haswell",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}


def race_avx2():
    if "avx512" in cpu.instruction_sets():
        program = [sys.executable, "-c", f"import {__name__} as races; races.print_rows()"]
        yield from subprocess.check_output(program, env=os.environ | LIMITS, text=True).splitlines()


def print_rows():
    peers = {name: engine.PEERS[name] for name in ("scikit-learn", "tiled NumPy", "tiled PyTorch")}
    for n, d in engine.SHAPES:
        print(*engine.mmd2_race(n, d, peers), sep="\n")
    print(*defaults.race_permutations(with_hyppo=False), sep="\n")
