"""Times each front end from Python source to a binary: alone, and with lowtide in place of its back end."""

import dataclasses
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import flydsl.compiler as flyc
import flydsl.expr as fx
import kernels
import torch
import triton
from flydsl.compiler.jit_function import MlirCompiler
from numba_cuda_mlir import cuda, mlir_lowering, mlir_optimization, tools, types
from triton.backends.compiler import GPUTarget
from triton.backends.nvidia.compiler import get_ptxas

import lowtide

ROUNDS = 11


class Handover(Exception):
    """Stops a front end, with the MLIR that it has made."""


def triton_kernel(function, kinds, constants):
    def build(chip):
        target = GPUTarget("cuda", 90, 32) if chip == "sm_90a" else GPUTarget("hip", chip, 64)
        signature = dict(zip(function.arg_names, [*kinds, *["constexpr"] * len(constants)], strict=True))
        aligned = {(position,): [["tt.divisibility", 16]] for position in range(len(kinds))}
        triton.compile(triton.compiler.ASTSource(function, signature, constants, aligned), target=target)

    def hand_over(module, context):
        raise Handover(module.str())

    return build, patch.object(triton._C.libtriton.llvm, "to_module", hand_over)


def numba_kernel(function, arrays):
    def build(chip):
        # It would ask the driver.
        with patch.object(
            tools, "get_gpu_compute_capability", lambda kind=str: chip if kind is str else (9, 0)
        ):
            # This also makes the cubin.
            cuda.compile(function, types.void(*arrays), device=False, abi="numba")

    def hand_over(result):
        raise Handover(mlir_lowering.get_mlir_module_str(result.metadata))

    return build, patch.object(mlir_optimization, "optimize", hand_over)


def flydsl_kernel(function, *arguments):
    original = MlirCompiler.compile

    def hand_over(text, *, func_name, config):
        passes = [name for name in config.fragments if not name.startswith("gpu-module-to-binary")]
        module = original(text, func_name=func_name, config=dataclasses.replace(config, fragments=passes))
        raise Handover(str(module))

    return lambda chip: flyc.jit(function)(*arguments), patch.object(MlirCompiler, "compile", hand_over)


def numba_add(x, y):
    at = cuda.grid(1)
    if at < len(x):
        x[at] += y[at]


def numba_multiply(a, b, c):
    tiles = cuda.shared.array((2, 16, 16), types.float32)
    x, y = cuda.threadIdx.x, cuda.threadIdx.y
    column, row = cuda.grid(2)
    total = types.float32(0)
    for start in range(0, a.shape[1], 16):
        tiles[0, y, x] = a[row, start + x]
        tiles[1, y, x] = b[start + y, column]
        cuda.syncthreads()
        for k in range(16):
            total += tiles[0, y, k] * tiles[1, k, x]
        cuda.syncthreads()
    c[row, column] = total


@flyc.kernel
def flydsl_add(x: fx.Tensor, y: fx.Tensor):
    at = fx.block_idx.x * fx.block_dim.x + fx.thread_idx.x
    x[at] = x[at] + y[at]


def launch_add(x: fx.Tensor, y: fx.Tensor):
    flydsl_add(x, y).launch(grid=(4, 1, 1), block=(64, 1, 1))


def milliseconds(work):
    start = time.perf_counter()
    result = work()
    return 1000 * (time.perf_counter() - start), result


def one_round(build, handover, chip, folder):
    """The time alone, and with lowtide that of the front end, of lowtide and of ptxas."""

    def front_end():
        try:
            with handover:
                build(chip)
        except Handover as stop:
            return stop.args[0]
        raise AssertionError("the front end handed nothing over")

    def assemble():
        Path(folder, "k.ptx").write_bytes(code.binary)
        subprocess.run([get_ptxas(90).path, f"-arch={chip}", "k.ptx"], cwd=folder, check=True)

    alone, _ = milliseconds(lambda: build(chip))
    front, text = milliseconds(front_end)
    ours, code = milliseconds(lambda: lowtide.compile(text, target=chip, backend="native"))
    return alone, front, ours, milliseconds(assemble)[0] if chip.startswith("sm_") else 0


def main(folder):
    os.environ.pop("LOWTIDE_CACHE_DIR", None)
    os.environ.update(TRITON_CACHE_DIR=folder, TRITON_ALWAYS_COMPILE="1")
    os.environ.update(COMPILE_ONLY="1", ARCH="gfx942", FLYDSL_RUNTIME_ENABLE_CACHE="0")
    both = ["gfx942", "sm_90a"]
    tiles = {"TILE": 128, "DEPTH": 32}
    cases = [
        ("Triton add", both, triton_kernel(kernels.add, ["*fp32"] * 3 + ["i32"] * 2, {"BLOCK": 1024})),
        ("Triton softmax", both, triton_kernel(kernels.softmax, ["*fp32", "*fp32", "i32"], {"BLOCK": 1024})),
        ("Triton multiply", both, triton_kernel(kernels.multiply, ["*fp16", "*fp16", "*fp32", "i32"], tiles)),
        ("numba add", ["sm_90"], numba_kernel(numba_add, [types.float32[::1]] * 2)),
        ("numba multiply", ["sm_90"], numba_kernel(numba_multiply, [types.float32[:, ::1]] * 3)),
        ("FlyDSL add", ["gfx942"], flydsl_kernel(launch_add, torch.zeros(256), torch.zeros(256))),
    ]
    print(f"{'ms':24}{'alone':>8}{'with':>8}{'ratio':>8}{'front':>8}{'lowtide':>8}{'ptxas':>8}")
    for name, chips, (build, handover) in cases:
        for chip in chips:
            # The first round loads the front end's libraries.
            _, *rounds = (one_round(build, handover, chip, folder) for _ in range(1 + ROUNDS))
            ratios = {alone / sum(parts): (alone, *parts) for alone, *parts in rounds}
            ratio = statistics.median_low(ratios)
            alone, *parts = ratios[ratio]
            figures = "".join(f"{figure:8.1f}" for figure in (alone, sum(parts), ratio, *parts))
            print(f"{name:16}{chip:8}{figures}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(scratch)
