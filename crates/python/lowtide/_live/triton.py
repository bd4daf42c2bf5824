"""Triton and Gluon: a driver whose launcher is the executor, and a hook that keeps each kernel's MLIR."""

from __future__ import annotations

import importlib
import math
import re
from collections import defaultdict
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import triton

from .._errors import failure
from .._native import Chip
from .._simulation import Simulation
from .._tensor_map import ELEMENTS, SWIZZLES, TensorMap
from .kernel import Kernel
from .memory import ALLOCATIONS, View, is_tensor, view_of
from .patches import Function, Patches

__tracebackhide__ = True

# The key in a kernel's metadata, which Triton's cache stores.
_MLIR = "lowtide_mlir"


def install(patches: Patches, simulation: Simulation) -> None:
    knobs = patches.get(patches.module("knobs"), "runtime")
    if knobs.interpret:
        raise failure("TRITON_INTERPRET is set, so Triton would launch nothing; unset it")
    _keep_mlir(patches, knobs)
    driver = _driver(patches, simulation)
    for role in "_active", "_default":
        patches.set(patches.module("runtime.driver").driver, role, driver)

    compiler = patches.module("compiler.compiler")
    forget_limit = patches.get(patches.get(compiler, "max_shared_mem"), "cache_clear")
    forget_limit()
    patches.undoing.callback(forget_limit)

    # Or a kernel from another checkout would be found in the cache, and reports would name that file.
    @patches.around(compiler, "get_cache_key")
    def key_with_file(original: Function, source: Any, *args: object, **kwargs: object) -> str:
        return f"{original(source, *args, **kwargs)}-{getattr(getattr(source, 'fn', None), 'file_name', '')}"

    function = patches.get(patches.module("runtime.jit"), "JITFunction")
    patches.get(function, "create_binder")
    patches.keep_apart(
        function, "device_caches", simulation.chip.name, lambda it: defaultdict(it.create_binder)
    )

    @patches.around(compiler.CompiledKernel, "_init_handles")
    def load(original: Function, kernel: Any) -> None:
        if kernel.module is None:
            original(kernel)
            kernel.n_regs, kernel.n_spills = _registers(kernel.asm)
            # Or it would ask whichever driver is active when it dies to unload it.
            kernel._module_pid = None

    _limit_autotuning(patches, simulation)


def _keep_mlir(patches: Patches, knobs: Any) -> None:
    earlier = patches.get(knobs, "add_stages_inspection_hook")

    def hook(*args: Any) -> Any:
        if not args:
            return tuple(f"{key}lowtide" for key in (earlier() if earlier else ("", "")))
        if earlier:
            earlier(*args)
        stages = args[1]
        lower = stages["llir"]

        def lower_and_keep(module: Any, metadata: dict[str, object]) -> object:
            llvm_ir = lower(module, metadata)
            metadata[_MLIR] = module.str()
            return llvm_ir

        stages["llir"] = lower_and_keep
        return None

    patches.set(knobs, "add_stages_inspection_hook", hook)


def _registers(asm: Any) -> list[int]:
    """A thread's registers, and its words of scratch memory, as the driver reads them from the binary."""
    if "amdgcn" in asm:
        found = (
            re.search(rf"\.{key}: +(\d+)", asm["amdgcn"])
            for key in ("vgpr_count", "private_segment_fixed_size")
        )
        registers, scratch = (int(match[1]) if match else 0 for match in found)
    else:
        # Records of `.nv.info`: a format, an attribute, a length, a symbol and the value.
        records = (
            re.search(b"\x04%c\x08\x00....(....)" % key, asm.get("cubin", b""), re.S) for key in b"\x2f\x11"
        )
        registers, scratch = (int.from_bytes(match[1], "little") if match else 0 for match in records)
    return [registers, scratch // 4]


def _driver(patches: Patches, simulation: Simulation) -> object:
    chip = simulation.chip
    major, minor = chip.capability
    backend, arch = ("hip", chip.name) if chip.is_amd else ("cuda", 10 * major + minor)
    target = patches.module("backends.compiler").GPUTarget(backend, arch, chip.wave_size)
    properties = {
        "max_shared_mem": chip.shared_bytes,
        "max_num_regs": chip.registers,
        "multiprocessor_count": chip.compute_units,
        "warpSize": chip.wave_size,
        "sm_clock_rate": 0,
        "mem_clock_rate": 0,
        "mem_bus_width": 0,
    }
    if chip.is_amd:
        properties |= {"arch": chip.name, "max_threads_per_sm": chip.threads, "cooperativeLaunch": 1}  # type: ignore[dict-item]

    def torch() -> Any:
        return importlib.import_module("torch")

    return SimpleNamespace(
        utils=SimpleNamespace(
            get_device_properties=lambda device: dict(properties),
            load_binary=lambda name, binary, shared, device: (name, 0, 0, 0, 1024),
            set_printf_fifo_size=lambda size: None,
        ),
        launcher_cls=lambda source, metadata: Launcher(patches, chip, source, metadata),
        is_active=lambda: True,
        get_current_target=lambda: target,
        get_current_device=lambda: 0,
        set_current_device=lambda device: None,
        get_current_stream=lambda device=0: 0,
        get_device_capability=lambda device=0: chip.capability,
        get_active_torch_device=lambda: torch().device("cuda", 0),
        get_device_interface=lambda: torch().cuda,
        get_benchmarker=lambda: triton.testing.do_bench,
        get_empty_cache_for_benchmark=lambda: None,
        clear_cache=lambda cache: None,
    )


def _limit_autotuning(patches: Patches, simulation: Simulation) -> None:
    """The first configuration that fits the chip wins. The others are run once each, or not even compiled."""
    tuner = patches.get(patches.module("runtime.autotuner"), "Autotuner")
    patches.keep_apart(tuner, "cache", (simulation.chip.name, simulation.autotune), lambda _: {})
    patches.replace(tuner, "check_disk_cache", lambda self, key, configs, benchmark: bool(benchmark()))

    def run_once(call: Function, quantiles: list[float]) -> list[float]:
        call()
        return [0.0] * len(quantiles)

    patches.set(tuner, "do_bench", property(lambda _: run_once))
    if simulation.autotune == "all":
        return
    errors = patches.module("runtime.errors")
    misfits = (errors.OutOfResources, errors.PTXASError, triton.compiler.errors.CompileTimeAssertionFailure)

    @patches.around(tuner, "prune_configs")
    def prune(original: Function, self: Any, kwargs: dict[str, object]) -> object:
        self._lowtide_has_chosen = False
        return original(self, kwargs)

    @patches.around(tuner, "_bench")
    def compile_only(original: Function, self: Any, *args: object, config: Any, **meta: object) -> object:
        if self._lowtide_has_chosen:
            return [math.inf] * 3
        if meta.keys() & config.kwargs.keys():
            return original(self, *args, config=config, **meta)
        current = {**meta, **config.all_kwargs()}
        if config.pre_hook:
            config.pre_hook({**self.nargs, **current})
        try:
            self.fn.run(*args, **{**current, "warmup": True})._init_handles()
        except misfits:
            return [math.inf] * 3
        self._lowtide_has_chosen = True
        return [0.0] * 3


class Launcher:
    def __init__(self, patches: Patches, chip: Chip, source: Any, metadata: Any) -> None:
        if not hasattr(metadata, _MLIR):
            problem = f"Triton kept no MLIR for '{metadata.name}'"
            raise failure(
                f"{problem}: it started past that stage, or add_stages_inspection_hook was replaced"
            )
        self.chip, self.signature, self.metadata = chip, source.signature, metadata
        self.decompose = patches.get(patches.module("backends.driver"), "decompose_descriptor")
        self.allocator = patches.get(patches.module("runtime._allocation"), "_allocator")
        self.kernel: Kernel | None = None

    def __call__(self, x: int, y: int, z: int, stream: int, *rest: Any) -> None:
        _, _, launch_metadata, on_enter, on_exit, *given = rest
        metadata = self.metadata
        if len(given) != len(self.signature):
            raise TypeError(
                f"'{metadata.name}' takes {len(self.signature)} arguments, and was given {len(given)}"
            )
        self.kernel = self.kernel or Kernel(getattr(metadata, _MLIR), metadata.name, metadata.name, self.chip)
        views: list[View] = []
        maps = iter(getattr(metadata, "tensordesc_meta", None) or [])
        arguments = [
            argument
            for (name, kind), value in zip(self.signature.items(), given, strict=True)
            for argument in self._flatten(str(name), kind, value, maps, views)
        ]
        grid = (x * metadata.num_ctas, y, z)
        scratch = None
        if size := math.prod(grid) * (metadata.global_scratch_size or 0):
            scratch = self.allocator.get()(size, metadata.global_scratch_align, stream)
        if metadata.profile_scratch_size:
            raise failure(f"'{metadata.name}' is instrumented, which cannot be simulated")
        arguments += [_address("Triton's scratch memory", scratch, views), 0]
        if on_enter:
            on_enter(launch_metadata)
        if math.prod(grid) > 0:
            block = (metadata.num_warps * metadata.warp_size, 1, 1)
            cluster = (metadata.num_ctas, 1, 1) if metadata.num_ctas > 1 else None
            self.kernel.launch(grid, block, metadata.shared, arguments, views, cluster)
        if on_exit:
            on_exit(launch_metadata)

    def _flatten(
        self, name: str, kind: Any, value: Any, maps: Iterator[Any], views: list[View]
    ) -> Iterator[object]:
        if isinstance(kind, tuple):
            for index, (part_kind, part) in enumerate(zip(kind, value, strict=True)):
                yield from self._flatten(f"{name}[{index}]", part_kind, part, maps, views)
        elif kind.startswith("*"):
            yield _address(name, value, views)
        elif kind.startswith("tensordesc"):
            address = _address(name, value.base, views)
            if layout := next(maps, None):
                yield from (self._tensor_map(address, value, layout), *value.shape, *value.strides)
            else:
                yield from (address, *self.decompose(value)[1:])
        elif kind != "constexpr":
            yield float(value) if kind.startswith(("f", "bf")) else value

    def _tensor_map(self, address: int, descriptor: Any, layout: dict[str, Any]) -> TensorMap:
        if "swizzle" not in layout:
            raise failure(f"the tensor descriptors of {self.chip.name} cannot be simulated")
        element, bits = ("tf32", 32) if descriptor.round_f32_to_tf32 else ELEMENTS[layout["elem_type"]]
        # Triton counts the bytes that hold elements of four bits.
        per_item = 8 * layout["elem_size"] // bits
        corners = None
        if layout.get("is_im2col"):
            corners = (descriptor.pixel_box_lower_corner, descriptor.pixel_box_upper_corner)
        return TensorMap(
            address,
            layout["block_size"],
            element=element,
            shape=[*descriptor.shape[:-1], descriptor.shape[-1] * per_item],
            strides=[*(stride * per_item for stride in descriptor.strides[:-1]), descriptor.strides[-1]],
            element_strides=descriptor.element_strides if corners else None,
            swizzle=SWIZZLES[layout["swizzle"]],
            nan_fill=descriptor.padding == "nan",
            im2col=corners,
        )


def _address(name: str, pointer: Any, views: list[View]) -> int:
    """`pointer` is None, an address, a tensor, or anything else with `data_ptr`."""
    if is_tensor(pointer):
        views.append(view_of(name, pointer))
        return views[-1].address
    address: int = pointer or 0 if pointer is None or isinstance(pointer, int) else pointer.data_ptr()
    if allocation := ALLOCATIONS.find(address):
        views.append(View(name, address, allocation))
    elif address:
        raise ValueError(f"argument '{name}' points to {address:#x}, which is not in device memory")
    return address
