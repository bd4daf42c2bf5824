"""Runs kernels.py under Triton's interpreter and under lowtide, and then times a small launch."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from xml.etree import ElementTree

import lowtide

CHIP = sys.argv[1] if len(sys.argv) > 1 else "gfx942"
ROUNDS = 3


def outcomes(cache, *options, **environment):
    """Whether each test passed, and its seconds."""
    results = Path(cache, "results.xml")
    tests = Path(__file__).with_name("kernels.py")
    command = [sys.executable, "-m", "pytest", "--tb=no", f"--junitxml={results}", tests, *options]
    subprocess.run(command, env={**os.environ, "TRITON_CACHE_DIR": cache, **environment}, capture_output=True)
    cases = ElementTree.parse(results).iter("testcase")
    return {case.get("name"): (not len(case), float(case.get("time"))) for case in cases}


def compare():
    rounds = []
    for _ in range(ROUNDS):
        with tempfile.TemporaryDirectory() as cache:
            interpreted = outcomes(cache, TRITON_INTERPRET="1")
            rounds.append([interpreted, *(outcomes(cache, f"--lowtide={CHIP}") for _ in range(2))])
    print(f"{'':50}{'interpreter':>16}{'lowtide':>16}{'cached':>16}")
    for name in rounds[0][0]:
        cells = []
        for runs in zip(*rounds, strict=True):
            seconds = statistics.median(run[name][1] for run in runs)
            cells.append(f"{'passes' if runs[0][name][0] else 'fails'} {seconds:6.2f} s")
        print(f"{name:50}" + "".join(f"{cell:>16}" for cell in cells))


def time_launches():
    with tempfile.TemporaryDirectory() as cache, lowtide.simulate(CHIP):
        os.environ["TRITON_CACHE_DIR"] = cache
        import kernels

        x = kernels.randn(256)

        def launch(kernel):
            start = time.perf_counter()
            kernel[(1,)](x, x, x, 256, 256, 256)
            return 1000 * (time.perf_counter() - start)

        # This starts Triton itself, which is no part of a launch.
        kernels.tanh[(1,)](x)
        compiled = launch(kernels.add)
        cached = statistics.median(launch(kernels.triton.jit(kernels.add.fn)) for _ in range(11))
        repeated = statistics.median(launch(kernels.add) for _ in range(1001))
    print(f"first launch {compiled:.1f} ms, from Triton's cache {cached:.1f} ms, repeated {repeated:.2f} ms")


if __name__ == "__main__":
    compare()
    time_launches()
