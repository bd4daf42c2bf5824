"""FlyDSL: its host code runs natively, and calls back here in place of the HIP runtime.

Each `gpu.binary` holds the text of its module where a code object would be.
"""

from __future__ import annotations

import ctypes
import dataclasses
import math
import threading
from collections.abc import Sequence
from ctypes import c_int32, c_int64, c_ssize_t, c_void_p
from typing import Any

from .._errors import Error, failure
from .._simulation import Simulation, current
from .kernel import Kernel
from .memory import ALLOCATIONS, View, is_tensor, view_of
from .patches import Function, Patches

__tracebackhide__ = True


class _Call(threading.local):
    """Exceptions cannot cross a host function's native frames, so the first is kept until it returns."""

    views: Sequence[View] = ()
    error: BaseException | None = None


_call = _Call()
# A handle is a position in one of these, plus one.
_modules: list[tuple[str, dict[bytes, int]]] = []
_kernels: list[Kernel] = []


def install(patches: Patches, simulation: Simulation) -> None:
    chip = simulation.chip
    jit = patches.module("compiler.jit_function")
    executor = patches.module("compiler.jit_executor")
    patches.environment("FLYDSL_GPU_ARCH", chip.name)
    # The disk cache's key leaves out the lines that reports name.
    patches.environment("FLYDSL_RUNTIME_ENABLE_CACHE", "0")
    patches.replace(
        patches.module("runtime.device_runtime.rocm").RocmDeviceRuntime, "device_count", lambda _: 1
    )
    patches.replace(
        patches.module("runtime.device_runtime.rocm").RocmDeviceRuntime, "current_device_id", lambda _: 0
    )
    patches.refuse(executor, "_load_gpu_modules", "a kernel that links external code")
    patches.refuse(executor.CompiledArtifact, "max_blocks_per_cu", "the occupancy that HIP works out")

    @patches.around(patches.get(jit, "JitFunction"), "_compile_or_execute")
    def check_settings(original: Function, *args: object, **kwargs: object) -> object:
        if not chip.is_amd:
            raise failure(f"FlyDSL compiles only for AMD's chips, and {chip.name} is not one")
        if jit.env.compile.compile_only:
            raise failure("COMPILE_ONLY is set, so FlyDSL would launch nothing; unset it")
        if jit.env.compile.arch not in ("", chip.name):
            raise failure(
                f"ARCH is set to {jit.env.compile.arch}, so FlyDSL would not compile for {chip.name}"
            )
        return original(*args, **kwargs)

    @patches.around(jit, "_artifact_cache_key")
    def own_key(original: Function, *args: object, **kwargs: object) -> str:
        return f"lowtide {original(*args, **kwargs)}"

    @patches.around(patches.get(jit, "MlirCompiler"), "compile")
    def compile_to_text(original: Function, text: str, *, func_name: str, config: Any) -> object:
        passes = [name for name in config.fragments if not name.startswith("gpu-module-to-binary")]
        module = original(
            text, func_name=func_name, config=dataclasses.replace(config, fragments=passes, external=False)
        )
        _embed_text(jit.ir, module)
        return module

    libraries = [
        path for path in patches.get(executor, "_resolve_runtime_libs")() if "fly_jit_runtime" not in path
    ]

    @patches.around(executor, "ExecutionEngine")
    def engine_without_hip(original: Function, module: object, **options: object) -> object:
        engine = original(module, **{**options, "shared_libs": libraries})
        for name, function in _RUNTIME.items():
            engine.raw_register_runtime(name, ctypes.cast(function, c_void_p))
        return engine

    @patches.around(jit, "_build_call_spec")
    def keep_names(original: Function, signature: Any, values: object) -> object:
        spec = _Spec(original(signature, values))
        spec.names = list(signature.parameters)
        return spec

    @patches.around(jit, "_call_state_from_spec")
    def dispatch(original: Function, spec: _Spec, artifact: object) -> Function:
        state = original(spec, artifact)
        return lambda values: _call_host(state, spec.names, values)

    _limit_autotuning(patches, simulation)


class _Spec(tuple[object, ...]):
    names: list[str]


def _embed_text(ir: Any, module: Any) -> None:
    for op in list(module.body.operations):
        if op.operation.name == "gpu.module":
            text = op.operation.get_asm(enable_debug_info=True, use_local_scope=True)
            attributes = {
                "sym_name": op.attributes["sym_name"],
                "objects": ir.Attribute.parse(f'[#gpu.object<#rocdl.target, "{_escaped(text)}\\00">]'),
                "offloadingHandler": ir.Attribute.parse("#gpu.select_object"),
            }
            ir.Operation.create(
                "gpu.binary", attributes=attributes, loc=op.location, ip=ir.InsertionPoint(op)
            )
            op.operation.erase()


def _escaped(text: str) -> str:
    return "\\" + text.encode().hex("\\")


def _call_host(state: Function, names: list[str], values: Sequence[Any]) -> object:
    views = []
    for name, value in zip(names, values, strict=False):
        tensor = getattr(value, "torch_tensor", getattr(value, "dltensor", value))
        if is_tensor(tensor):
            views.append(view_of(name, tensor))
        elif isinstance(pointer := getattr(value, "pointer", value), c_void_p):
            address = pointer.value or 0
            if allocation := ALLOCATIONS.find(address):
                views.append(View(name, address, allocation))
    _call.views, _call.error = views, None
    try:
        result = state(values)
        if _call.error:
            raise _call.error
        return result
    finally:
        _call.views, _call.error = (), None


def _callback(result: Any, *parameters: Any) -> Function:
    def decorate(function: Function) -> object:
        def guarded(*args: object) -> object:
            try:
                return None if _call.error else function(*args)
            except BaseException as error:
                _call.error = error
                return None

        return ctypes.CFUNCTYPE(result, *parameters)(guarded)

    return decorate


def _load_module(text: bytes) -> int:
    _modules.append((text.decode(), {}))
    return len(_modules)


def _get_function(module: int, symbol: bytes) -> int:
    text, handles = _modules[module - 1]
    if symbol not in handles:
        # FlyDSL numbers each kernel that a host function launches.
        name = symbol.decode().rstrip("0123456789").removesuffix("_")
        _kernels.append(Kernel(text, symbol.decode(), name, current().chip))
        handles[symbol] = len(_kernels)
    return handles[symbol]


def _launch(handle: int, sizes: Sequence[int], shared_bytes: int, parameters: Any) -> None:
    kernel = _kernels[handle - 1]
    arguments = [
        ctypes.string_at(parameters[n], size) for n, size in enumerate(kernel.loaded.parameter_sizes)
    ]
    # A pointer may also have come from a struct, or from a plain integer.
    views = list(_call.views)
    known = {view.allocation.address for view in views}
    for number, argument in enumerate(arguments):
        for start in range(0, len(argument) - 7, 8):
            address = int.from_bytes(argument[start : start + 8], "little")
            if (allocation := ALLOCATIONS.find(address)) and allocation.address not in known:
                views.append(View(f"number {number}", address, allocation))
    *cluster, grid, block = ((x, y, z) for x, y, z in zip(sizes[::3], sizes[1::3], sizes[2::3], strict=True))
    if min(sizes) < 0:
        raise failure(f"'{kernel.name}' is launched with the grid {grid} and the block {block}")
    kernel.launch(grid, block, shared_bytes, arguments, views, *cluster)


_LAUNCH_END = (c_int32, c_void_p, ctypes.POINTER(c_void_p), c_void_p, c_int64)
# The engine unloads its modules as it dies, which can be after Python has. Any harmless C function serves.
_DO_NOTHING = ctypes.CDLL(None).getpid
_RUNTIME = {
    "mgpuModuleLoad": _callback(c_void_p, ctypes.c_char_p)(_load_module),
    "mgpuModuleGetFunction": _callback(c_void_p, c_void_p, ctypes.c_char_p)(_get_function),
    "mgpuLaunchKernel": _callback(None, c_void_p, *[c_ssize_t] * 6, *_LAUNCH_END)(
        lambda handle, *rest: _launch(handle, rest[:6], rest[6], rest[8])
    ),
    "mgpuLaunchClusterKernel": _callback(None, c_void_p, *[c_ssize_t] * 9, *_LAUNCH_END)(
        lambda handle, *rest: _launch(handle, rest[:9], rest[9], rest[11])
    ),
    "mgpuModuleUnload": _DO_NOTHING,
    **{f"mgpuStream{verb}": _DO_NOTHING for verb in ("Create", "Destroy", "Synchronize", "WaitEvent")},
    **{f"mgpuEvent{verb}": _DO_NOTHING for verb in ("Create", "Destroy", "Synchronize", "Record")},
}


def _limit_autotuning(patches: Patches, simulation: Simulation) -> None:
    """The first configuration that runs wins. FlyDSL would pass over one that has a fault."""
    tuner = patches.get(patches.module("autotune"), "Autotuner")
    patches.keep_apart(tuner, "cache", (simulation.chip.name, simulation.autotune), lambda _: {})
    for name in "_load_disk_cache", "_save_disk_cache", "_emit_artifact":
        patches.replace(tuner, name, lambda *_: None)
    outcomes: list[Error | None] = []

    @patches.around(tuner, "_bench_one")
    def run_once(original: Function, self: Any, *args: object) -> float:
        if outcomes and (simulation.autotune == "first" or any(outcomes)):
            return math.inf
        benchmark, self._do_bench = self._do_bench, lambda call, **_: call()
        try:
            original(self, *args)
        except Error as error:
            # One that the chip would refuse is passed over, as it is on a GPU.
            if "would refuse this launch" in str(error):
                raise
            outcomes.append(error)
        else:
            outcomes.append(None)
        finally:
            self._do_bench = benchmark
        return 0.0

    @patches.around(tuner, "resolve_config")
    def resolve(original: Function, self: Any, *args: object, **kwargs: object) -> object:
        outcomes.clear()
        config = original(self, *args, **kwargs)
        for error in filter(None, outcomes):
            self.cache.clear()
            raise error
        return config
