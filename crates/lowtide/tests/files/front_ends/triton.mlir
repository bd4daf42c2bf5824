// lowtide compile %s --target gfx942 --emit llvm-ir -o -
// lowtide compile %s --target gfx1100 -o -
// lowtide compile %s --target sm_90 -o -
// lowtide run %s --kernel fill --block 256 --arg=zeros:256xi32
// lowtide run %s --kernel fill --block 128 --arg=zeros:256xi32

// As 3.6 writes it: nvvm.reqntid counts warps of 32, and the function shares its identity with its compile unit.
#file = #llvm.di_file<"fill.py" in "kernels">
#unit = #llvm.di_compile_unit<id = distinct[0]<>, sourceLanguage = DW_LANG_C, file = #file, isOptimized = true, emissionKind = LineTablesOnly>
#fill = #llvm.di_subprogram<id = distinct[0]<>, compileUnit = #unit, scope = #file, name = "fill", file = #file, line = 3, subprogramFlags = Definition, type = #llvm.di_subroutine_type<>>
module attributes {"ttg.num-warps" = 4 : i32, "ttg.threads-per-warp" = 64 : i32, ttg.shared = 1024 : i32, ttg.target = "hip:gfx942"} {
  llvm.mlir.global external @global_smem() {addr_space = 3 : i32, alignment = 16 : i64} : !llvm.array<0 x i8>
  llvm.func internal @keep(%thread: i32) {
    %base = llvm.mlir.addressof @global_smem : !llvm.ptr<3>
    %slot = llvm.getelementptr %base[%thread] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i32
    llvm.store %thread, %slot : i32, !llvm.ptr<3>
    llvm.return
  }
  llvm.func @fill(%out: !llvm.ptr<1>) attributes {nvvm.reqntid = array<i32: 128>} {
    %thread = rocdl.workitem.id.x : i32 loc("kernels/fill.py":4:9)
    llvm.call @keep(%thread) : (i32) -> () loc("kernels/fill.py":5:5)
    %past = llvm.getelementptr %out[256] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i32 loc("kernels/fill.py":6:9)
    %last = llvm.load %past : !llvm.ptr<1> -> i32 loc(callsite("triton/language/standard.py":90:2 at "kernels/fill.py":6:5))
    llvm.call @keep(%last) : (i32) -> () loc("kernels/fill.py":7:5)
    llvm.return loc("kernels/fill.py":8:1)
  } loc(fused<#fill>["kernels/fill.py":3:1])
}
