"""`lowtide.simulate` itself: reports, options, and what is left afterwards. Run these with no --lowtide."""

import inspect
import multiprocessing
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import flydsl.compiler as flyc
import flydsl.expr as fx
import numpy as np
import pytest
import torch
import triton
import triton.language as tl
from flydsl.autotune import Config, autotune
from numba_cuda_mlir import cuda

import lowtide

pytest_plugins = ["pytester"]
pytestmark = pytest.mark.filterwarnings("ignore:Grid size")


def quoted(text):
    """How a report shows the first line of this file that starts with `text`."""
    lines = [line.strip() for line in inspect.getsource(sys.modules[__name__]).splitlines()]
    number = next(number for number, line in enumerate(lines) if line.startswith(text))
    return f"{__file__}:{number + 1}: ", f"\n    {lines[number]}\n"


def assert_reports(caught, *parts):
    assert caught.value.kind() == "fault"
    assert [part for part in parts if part not in str(caught.value)] == [], caught.value


@triton.jit
def shift(source, target, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(source + at)
    tl.store(target + at + 1, values)


@pytest.mark.parametrize("chip", ["gfx942", "sm_90"])
def test_a_stray_store_names_its_line_and_argument(chip):
    with lowtide.simulate(chip) as simulation:
        source, target = torch.ones(128, device="cuda"), torch.zeros(129, device="cuda")
        with pytest.raises(lowtide.Error) as caught:
            shift[(1,)](target, source, 128)
        assert_reports(caught, "out of bounds", "'target'", "'shift'", *quoted("tl.store(target + at + 1"))
        shift[(1,)](torch.ones(128, device="cuda"), target, 128)
        assert target.tolist() == [0] + [1] * 128
    assert (simulation.launches, simulation.faults) == (2, 1)


def test_a_race_names_both_accesses_and_can_be_skipped():
    with lowtide.simulate("sm_80"):
        x = torch.arange(257.0, device="cuda")
        with pytest.raises(lowtide.Error) as caught:
            shift[(2,)](x, x, 128)
        assert_reports(caught, "data race", *quoted("values = tl.load"), *quoted("tl.store(target + at + 1"))
        with lowtide.simulate("sm_80", skip_checks="race") as inner:
            shift[(2,)](x, x, 128)
        assert (inner.launches, inner.faults) == (1, 0) and x.is_cuda


def test_a_tensor_of_the_hosts_is_refused():
    with lowtide.simulate("gfx942"), pytest.raises(ValueError, match="'source' is a tensor on the cpu"):
        shift[(1,)](torch.ones(128), torch.zeros(129, device="cuda"), 128)


@triton.jit
def wait(flag):
    while tl.load(flag, volatile=True) < 1e30:
        tl.store(flag + 1, tl.load(flag + 1) + 1)


def test_an_endless_kernel_is_stopped():
    with lowtide.simulate("gfx1201", max_steps=100_000), pytest.raises(lowtide.Error, match="max_steps"):
        wait[(1,)](torch.zeros(2, device="cuda"), num_warps=1)


def test_only_the_first_configuration_is_run_unless_all_are_asked_for():
    tuned = triton.autotune([triton.Config({"BLOCK": 64}), triton.Config({"BLOCK": 128})], key=[])(shift)
    with lowtide.simulate("gfx942") as simulation:
        source, target = torch.ones(128, device="cuda"), torch.zeros(128, device="cuda")
        tuned[(1,)](source, target)
    assert simulation.launches == 1 and target.sum() == 64
    with lowtide.simulate("gfx942", autotune="all"), pytest.raises(lowtide.Error, match="out of bounds"):
        tuned[(1,)](source, target)


def test_a_kernel_is_loaded_once(monkeypatch):
    from lowtide._live import kernel

    loads, compiler = [], kernel._compiler
    monkeypatch.setattr(kernel, "_compiler", lambda threads: loads.append(threads) or compiler(threads))
    with lowtide.simulate("gfx950") as simulation:
        for _ in range(3):
            shift[(1,)](torch.ones(64, device="cuda"), torch.zeros(65, device="cuda"), 64)
    assert (len(loads), simulation.launches) == (1, 3)


def test_launches_from_threads_and_a_forked_child():
    def launch(_=None):
        target = torch.zeros(257, device="cuda")
        shift[(4,)](torch.ones(256, device="cuda"), target, 64)
        assert target.sum() == 256

    with lowtide.simulate("gfx950") as simulation:
        launch()
        with ThreadPoolExecutor(3) as pool:
            list(pool.map(launch, range(6)))
        child = multiprocessing.get_context("fork").Process(target=launch, daemon=True)
        child.start()
        child.join(60)
    assert (simulation.launches, child.exitcode) == (7, 0)


@cuda.jit
def clear_row(matrix):
    matrix[0, cuda.threadIdx.x] = 0


def test_numba_checks_each_index_against_its_dimension():
    with lowtide.simulate("sm_86"), pytest.raises(lowtide.Error) as caught:
        clear_row[1, 5](cuda.to_device(np.ones((3, 4))))
    assert_reports(caught, "out of bounds", "'matrix'", *quoted("matrix[0, cuda"))


@flyc.kernel
def number_kernel(numbers: fx.Tensor):
    numbers[fx.thread_idx.x] = fx.thread_idx.x


@flyc.jit
def number(numbers: fx.Tensor, threads: fx.Constexpr[int]):
    number_kernel(numbers).launch(grid=(1, 1, 1), block=(threads, 1, 1))


def test_a_fault_crosses_flydsls_host_code_and_its_autotuner():
    tuned = autotune([Config(threads=8), Config(threads=9)], key=[])(number)
    with lowtide.simulate("gfx942", autotune="all"):
        numbers = torch.zeros(8, dtype=torch.int32, device="cuda")
        for launch in lambda: number(numbers, 9), lambda: tuned(numbers):
            with pytest.raises(lowtide.Error) as caught:
                launch()
            assert_reports(caught, "out of bounds", "'numbers'", *quoted("numbers[fx.thread"))
        number(numbers, 8)
        assert numbers.tolist() == list(range(8))


def test_the_other_vendors_front_end_is_an_error():
    with lowtide.simulate("gfx942"), pytest.raises(lowtide.Error, match="only for NVIDIA's"):
        clear_row[1, 1](np.ones((1, 1)))
    with lowtide.simulate("sm_90"), pytest.raises(lowtide.Error, match="only for AMD's"):
        number(torch.zeros(8, dtype=torch.int32, device="cuda"), 8)


def everything():
    packages = ("torch", "triton", "numba_cuda_mlir", "flydsl", "threading", "cuda")
    modules = [module for name, module in list(sys.modules.items()) if name.split(".")[0] in packages]
    classes = [
        value for module in modules for value in vars(module).values() if issubclass(type(value), type)
    ]
    owners = [*modules, *classes, triton.knobs.runtime, triton.runtime.driver]
    return {(id(owner), name): id(value) for owner in owners for name, value in vars(owner).items()}


@pytest.mark.parametrize("chip", ["gfx942", "sm_90"])
def test_leaving_undoes_every_patch(chip):
    # This imports the front ends' modules that are patched.
    with lowtide.simulate(chip):
        pass
    before = everything(), dict(os.environ), list(sys.meta_path), threading.Thread.start
    with pytest.raises(KeyError), lowtide.simulate(chip):
        from torch.cuda import is_available

        assert is_available()
        raise KeyError
    assert (everything(), dict(os.environ), sys.meta_path, threading.Thread.start) == before
    assert not is_available() and not torch.overrides.has_torch_function([torch.ones(1)])


def test_a_missing_hook_names_the_version(monkeypatch):
    monkeypatch.delattr(triton.runtime.jit.JITFunction, "create_binder")
    missing = f"triton {triton.__version__} has no JITFunction.create_binder"
    with pytest.raises(lowtide.Error, match=missing), lowtide.simulate("sm_80"):
        pass
    assert not torch.cuda.is_available()


def test_tritons_interpreter_is_refused():
    script = "import lowtide\nwith lowtide.simulate('sm_80'): import triton"
    environment = {**os.environ, "TRITON_INTERPRET": "1"}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    assert "TRITON_INTERPRET is set" in done.stderr


def test_the_plugin_counts_and_skips(pytester):
    pytester.makeconftest("import torch\nassert torch.cuda.get_device_capability() == (9, 4)")
    tests = """
def race():
    x = torch.arange(257.0, device="cuda")
    shift[(2,)](x, x, 128)

@pytest.mark.lowtide_skip_check("race")
def test_marked():
    race()

def test_unmarked():
    race()
"""
    pytester.makepyfile(
        f"import pytest, torch, triton, triton.language as tl\n{shift.raw_src[0]}{shift.src}{tests}"
    )
    result = pytester.runpytest_subprocess("--lowtide=gfx942", "--strict-markers")
    result.stdout.fnmatch_lines(["lowtide: 2 launches on gfx942, 1 with faults", "FAILED *::test_unmarked*"])
    result.assert_outcomes(passed=1, failed=1)
    pytester.runpytest_subprocess("--lowtide=gfx942", "--lowtide-skip-check=race").assert_outcomes(passed=2)


@triton.jit
def gather(source, target, STRIDE: tl.constexpr):
    at = tl.arange(0, 128)
    strided = tl.load(source + at * STRIDE)
    tl.store(target + at, strided)


def launch_gather():
    gather[(1,)](torch.ones(128 * 32, device="cuda"), torch.zeros(128, device="cuda"), 32, num_warps=2)


@pytest.mark.parametrize("chip, transaction", [("sm_90", 32), ("gfx942", 128)])
def test_a_profile_names_pythons_line(chip, transaction):
    profile = lowtide.Profile()
    for given in None, profile, None:
        with lowtide.simulate(chip, profile=given):
            launch_gather()
    worst = profile.lines[0]
    assert f"{worst.file}:{worst.line}: " == quoted("strided = tl.load")[0]
    assert (worst.counts.requested_bytes, worst.counts.moved_bytes) == (128 * 4, 128 * transaction)


def test_the_plugin_shows_and_writes_a_profile(pytester):
    test = inspect.getsource(launch_gather).replace("launch_", "test_")
    pytester.makepyfile(f"import torch, triton, triton.language as tl\n{gather.raw_src[0]}{gather.src}{test}")
    result = pytester.runpytest_subprocess("--lowtide=sm_80", "--lowtide-profile-file=profile.html")
    result.stdout.fnmatch_lines(["profile of 1 launch on sm_80*", "* 128 * 12% * strided = tl.load(*"])
    assert "strided = tl.load(" in (pytester.path / "profile.html").read_text(encoding="utf-8")
