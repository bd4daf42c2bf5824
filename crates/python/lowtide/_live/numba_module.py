"""From what numba has compiled to a kernel that the executor can load."""

from __future__ import annotations

from typing import Any

from .._errors import Error
from .._native import Chip
from .kernel import Kernel
from .patches import Patches

__tracebackhide__ = True

# numba's own passes, as far as they keep memrefs. With those, each index is checked against its dimension.
_TO_MEMREFS = (
    "builtin.module(reconcile-unrealized-casts, convert-shape-to-std, one-shot-bufferize,"
    " inline{default-pipeline=canonicalize}, convert-linalg-to-parallel-loops)"
)
# A global that counts the blocks which have come to a barrier of the grid. It is zeroed after each launch.
ARRIVALS = "lowtide_arrivals"
# These stand for the functions of NVIDIA's device runtime, which exists only as machine code.
_GRID_BARRIER = f"""
llvm.mlir.global internal @{ARRIVALS}(0 : i64) {{addr_space = 1 : i32}} : i64
func.func private @cudaCGGetIntrinsicHandle(%scope: i32) -> i64 {{
  %handle = arith.constant 1 : i64
  return %handle : i64
}}
func.func private @cudaCGSynchronize(%handle: i64, %flags: i32) -> i32 {{
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i64
  %x = nvvm.read.ptx.sreg.tid.x : i32
  %y = nvvm.read.ptx.sreg.tid.y : i32
  %z = nvvm.read.ptx.sreg.tid.z : i32
  %xy = arith.ori %x, %y : i32
  %xyz = arith.ori %xy, %z : i32
  %leads = arith.cmpi eq, %xyz, %zero : i32
  gpu.barrier
  scf.if %leads {{
    %width = gpu.grid_dim x
    %height = gpu.grid_dim y
    %depth = gpu.grid_dim z
    %area = arith.muli %width, %height : index
    %volume = arith.muli %area, %depth : index
    %blocks = arith.index_cast %volume : index to i64
    %arrivals = llvm.mlir.addressof @{ARRIVALS} : !llvm.ptr<1>
    %ticket = llvm.atomicrmw add %arrivals, %one acq_rel : !llvm.ptr<1>, i64
    %round = arith.divui %ticket, %blocks : i64
    scf.while : () -> () {{
      %count = llvm.load %arrivals atomic acquire {{alignment = 8 : i64}} : !llvm.ptr<1> -> i64
      %latest = arith.divui %count, %blocks : i64
      %waits = arith.cmpi eq, %latest, %round : i64
      scf.condition(%waits)
    }} do {{
      scf.yield
    }}
  }}
  gpu.barrier
  return %zero : i32
}}
"""


def load(patches: Patches, metadata: dict[str, Any], name: str, chip: Chip) -> Kernel:
    ir = patches.module("_mlir.ir")
    optimization = patches.module("mlir_optimization")
    text = patches.get(patches.module("mlir_lowering"), "get_mlir_module_str")(metadata)

    def lowered(pipeline: str) -> Kernel:
        with patches.module("lowering_utilities.context").get_context(), ir.Location.unknown():
            module = ir.Module.parse(text)
            _widen_printed(ir, module)
            _define_grid_barrier(ir, module)
            optimization.PassManager.parse(pipeline).run(module.operation)
            if pipeline != _TO_MEMREFS:
                patches.get(optimization, "run_pre_codegen_patterns")(module)
            return Kernel(module.operation.get_asm(enable_debug_info=True), metadata["func_name"], name, chip)

    try:
        return lowered(_TO_MEMREFS)
    except Error:
        # It has what only numba's later passes lower, such as a temporary array or a cast of a small float.
        return lowered(patches.get(optimization, "get_base_pipeline")())


def _widen_printed(ir: Any, module: Any) -> None:
    """numba prints any integer with %lld, which would read padding. Its users cannot mend that."""
    wide = ir.IntegerType.get_signless(64)

    def widen(op: Any) -> object:
        for number, value in enumerate(op.operands if op.name == "gpu.printf" else []):
            if isinstance(value.type, ir.IntegerType) and value.type.width < 64:
                place = {"loc": op.location, "ip": ir.InsertionPoint(op)}
                op.operands[number] = ir.Operation.create("arith.extui", [wide], [value], **place).result
        return ir.WalkResult.ADVANCE

    module.operation.walk(widen)


def _define_grid_barrier(ir: Any, module: Any) -> None:
    """Gives `cuda.cg.this_grid()` a body, if the module declares it."""
    for device in (op for op in module.body.operations if op.operation.name == "gpu.module"):
        body = device.regions[0].blocks[0]
        named = (op for op in body.operations if "sym_name" in op.attributes)
        declared = [op for op in named if op.attributes["sym_name"].value.startswith("cudaCG")]
        for op in declared:
            op.operation.erase()
        if declared:
            definitions = ir.Module.parse(_GRID_BARRIER)
            for op in list(definitions.body.operations):
                body.append(op)
