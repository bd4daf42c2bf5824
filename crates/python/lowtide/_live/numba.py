"""numba-cuda-mlir: its dispatcher types and compiles each call, and this replaces its native launcher."""

from __future__ import annotations

import threading
from collections import OrderedDict
from collections.abc import Sequence
from typing import Any

from .._errors import failure
from .._native import Chip
from .._simulation import Simulation
from . import numba_driver, numba_module
from .kernel import Kernel, Sizes
from .numba_arguments import Packer, encode_tensor_maps
from .patches import Function, Patches

__tracebackhide__ = True

_MESSAGES: dict[type, str] = {
    AssertionError: "Kernel assertion failed",
    IndexError: "Index out of bounds in kernel",
    ValueError: "Invalid value in kernel",
    RuntimeError: "Runtime error in kernel",
    ZeroDivisionError: "Division by zero in kernel",
}


class _Call(threading.local):
    dispatcher: Any = None
    values: Sequence[object] = ()


_call = _Call()


def install(patches: Patches, simulation: Simulation) -> None:
    chip = simulation.chip
    if chip.is_amd:

        def refuse(*_: object) -> None:
            raise failure(f"numba-cuda-mlir compiles only for NVIDIA's chips, and {chip.name} is not one")

        runtime = patches.get(patches.module("numba_cuda.cudadrv.devices"), "_Runtime")
        for hook in "ensure_context", "get_or_create_context":
            patches.replace(runtime, hook, refuse)
        return
    numba_driver.install(patches, chip)
    encode_tensor_maps(patches)
    descriptor = patches.module("descriptor")
    dispatcher = patches.get(descriptor, "MLIRDispatcher")
    for hook in "_compile", "_launch_config_compile_results":
        patches.get(dispatcher, hook)
    patches.keep_apart(dispatcher, "_configure_cache", chip.name, lambda _: OrderedDict())
    patches.set(descriptor, "LaunchConfiguration", lambda _, *sizes: Launcher(patches, chip, *sizes))
    # Its disk cache holds neither the lines nor the module that are needed here.
    cache = patches.get(patches.module("caching"), "MLIRCache")
    patches.replace(cache, "load_overload", lambda *_: None)
    patches.replace(cache, "save_overload", lambda *_: None)

    @patches.around(patches.get(descriptor, "_ArgMarshaller"), "_launch")
    def launch(original: Function, marshaller: Any, types: object, flat: Any, values: Any = None) -> object:
        _call.dispatcher, _call.values = marshaller._dispatcher, flat if values is None else values
        try:
            return original(marshaller, types, flat, values)
        finally:
            _call.dispatcher, _call.values = None, ()

    @patches.around(patches.get(patches.module("mlir_lowering"), "MLIRLower"), "__init__")
    def keep_lines(original: Function, *args: Any, **kwargs: Any) -> None:
        metadata = kwargs.get("metadata") or args[-1]
        if not metadata["targetoptions"].get("debug"):
            metadata["targetoptions"] = {**metadata["targetoptions"], "lineinfo": True}
        original(*args, **kwargs)

    @patches.around(patches.module("mlir_lowering"), "get_mlir_module_str")
    def readable_text(original: Function, metadata: dict[str, Any]) -> object:
        if "mlir_module_str" not in metadata:
            ir, module = patches.module("_mlir.ir"), metadata["mlir_module"]
            try:
                ir.Module.parse(original(metadata), module.context)
            except ir.MLIRError:
                # MLIR cannot read back a bare `nvvm.barrier` that has a location, but for its generic form.
                generic = module.operation.get_asm(enable_debug_info=True, print_generic_op_form=True)
                metadata["mlir_module_str"] = generic
        return original(metadata)


class Launcher:
    def __init__(
        self,
        patches: Patches,
        chip: Chip,
        grid: Sizes,
        block: Sizes,
        stream: object,
        shared: Any,
        cluster: Any,
    ) -> None:
        self.patches, self.chip = patches, chip
        self.grid, self.block, self.shared_bytes, self.cluster = grid, block, int(shared or 0), cluster

    def __call__(self, *flat: object, _dispatch_token: object = None) -> None:
        dispatcher, values = _call.dispatcher, _call.values
        cubin = dispatcher._compile(list(flat))[0]
        results = (*dispatcher.overloads.values(), *dispatcher._launch_config_compile_results())
        result = next(result for result in results if result.metadata["cubin"] is cubin)
        loaded = vars(result).setdefault("_lowtide_kernels", {})
        if self.chip.name not in loaded:
            loaded[self.chip.name] = numba_module.load(
                self.patches, result.metadata, dispatcher.py_func.__name__, self.chip
            )
        kernel: Kernel = loaded[self.chip.name]

        packer = Packer(self.patches)
        arguments = packer.pack(dispatcher.py_func, result.signature.args, values)
        lowering = self.patches.module("mlir_lowering")
        try:
            kernel.launch(self.grid, self.block, self.shared_bytes, arguments, packer.views, self.cluster)
        finally:
            kernel.loaded.take_global(numba_module.ARRIVALS)
            code = int.from_bytes(kernel.loaded.take_global(lowering.ERROR_CODE_GLOBAL_NAME) or b"", "little")
        packer.copy_records_back()
        # As on a GPU, only a kernel with debug=True raises.
        if code and dispatcher.targetoptions.get("debug"):
            kinds = {known: kind for kind, known in lowering.KERNEL_ERROR_CODES.items()}
            raise (
                kinds[code](_MESSAGES[kinds[code]])
                if code in kinds
                else RuntimeError(f"Kernel error (code {code})")
            )
