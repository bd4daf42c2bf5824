"""Ops that a library defines with `torch.library`, whose Python goes on to launch kernels."""

from __future__ import annotations

import threading
from typing import Any

import torch

from .patches import Patches

__tracebackhide__ = True

_BUILT_IN = ("aten", "prims", "prim", "profiler")


class _Call(threading.local):
    is_on_gpu = False


class CustomOps:
    def __init__(self, patches: Patches, mode: Any) -> None:
        self.patches, self.mode = patches, mode
        self.routed: set[object] = set()
        self.latest = _Call()

    def holds(self, function: object) -> bool:
        if isinstance(function, torch._ops.OpOverloadPacket):
            return function._qualified_op_name.partition("::")[0] not in _BUILT_IN
        return isinstance(function, torch._ops.OpOverload) and function.namespace not in _BUILT_IN

    def call(self, function: Any, types: Any, args: Any, kwargs: Any, is_on_gpu: bool) -> Any:
        """torch turns a mode off for all that a function does, so this turns it back on."""
        redispatch = self.patches.get(torch.overrides, "redispatch_function")
        is_packet = isinstance(function, torch._ops.OpOverloadPacket)
        for op in [getattr(function, name) for name in function.overloads()] if is_packet else [function]:
            if is_on_gpu and op not in self.routed:
                self.routed.add(op)
                self._route(op)
        before, self.latest.is_on_gpu = self.latest.is_on_gpu, is_on_gpu
        try:
            with self.mode:
                return redispatch(function, types, args, kwargs)
        finally:
            self.latest.is_on_gpu = before

    def _route(self, op: Any) -> None:
        """The dispatcher sees CPU tensors, and would take the op's CPU kernel, or find none."""
        if not op.has_kernel_for_dispatch_key("CUDA"):
            return
        get_kernel = self.patches.get(torch.library, "get_kernel")
        on_gpu = get_kernel(op, "CUDA")
        has_other = torch._C._dispatch_has_computed_kernel_for_dispatch_key(op.name(), "CPU")
        on_host = get_kernel(op, "CPU") if has_other else None

        def route(keys: object, *args: object, **kwargs: object) -> object:
            kernel = on_gpu if self.latest.is_on_gpu else on_host
            if kernel is None:
                raise NotImplementedError(f"{op.name()} has no kernel for tensors on the CPU")
            return kernel.call_boxed(keys, *args, **kwargs)

        library = torch.library.Library(op.namespace, "FRAGMENT")
        self.patches.undoing.callback(library._destroy)
        library.impl(op, route, "CPU", with_keyset=True, allow_override=True)
