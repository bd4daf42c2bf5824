// lowtide opt %s
// lowtide translate --mlir-to-llvmir %s
!cell = !llvm.struct<"cell", (i32, array<3 x f64>)>
llvm.func @report(!llvm.ptr {llvm.noundef}, ...) -> (i32 {llvm.signext})

llvm.func @arithmetic(%a: i32, %x: f32, %v: vector<4xf16>) -> f32 {
  %0 = llvm.add %a, %a overflow<nsw, nuw> : i32
  %1 = llvm.sdiv exact %0, %a : i32
  %2 = llvm.or disjoint %1, %a : i32
  %3 = llvm.uitofp nneg %2 : i32 to f32
  %4 = llvm.fmul %3, %x {fastmathFlags = #llvm.fastmath<nnan, contract>} : f32
  %5 = llvm.fcmp "_true" %4, %x : f32
  %6 = llvm.select %5, %4, %x : i1, f32
  %7 = llvm.shufflevector %v, %v [3, -1] : vector<4xf16>
  %8 = llvm.extractelement %7[%a : i32] : vector<2xf16>
  %9 = llvm.fpext %8 : f16 to f32
  %10 = llvm.intr.fma(%6, %9, %x) {fastmathFlags = #llvm.fastmath<fast>} : (f32, f32, f32) -> f32
  %11 = "llvm.intr.ctlz"(%a) <{is_zero_poison = true}> : (i32) -> i32
  %12 = llvm.intr.frexp(%10) : (f32) -> !llvm.struct<(f32, i32)>
  %13 = llvm.extractvalue %12[0] : !llvm.struct<(f32, i32)>
  llvm.return %13 : f32
}

llvm.func @memory(%p: !llvm.ptr<1>, %n: i64, %mask: vector<2xi1>) {
  %one = llvm.mlir.constant(1 : i32) : i32
  %slot = llvm.alloca %one x !cell : (i32) -> !llvm.ptr
  %0 = llvm.getelementptr inbounds|nuw %p[%n, 1, 2] : (!llvm.ptr<1>, i64) -> !llvm.ptr<1>, !cell
  %1 = llvm.load volatile %0 atomic syncscope("agent") acquire {alignment = 8} : !llvm.ptr<1> -> f64
  llvm.store %1, %slot {nontemporal} : f64, !llvm.ptr
  %2 = llvm.atomicrmw _and %p, %one monotonic : !llvm.ptr<1>, i32
  %3 = llvm.cmpxchg weak %p, %2, %one acq_rel monotonic : !llvm.ptr<1>, i32
  llvm.fence syncscope("workgroup") release
  %4 = llvm.intr.masked.load %p, %mask {alignment = 16 : i32} : (!llvm.ptr<1>, vector<2xi1>) -> vector<2xf64>
  "llvm.intr.memcpy"(%slot, %p, %n) <{isVolatile = false}> : (!llvm.ptr, !llvm.ptr<1>, i64) -> ()
  %5 = llvm.call tail @report(%slot, %1) vararg(!llvm.func<i32 (ptr, ...)>) : (!llvm.ptr, f64) -> i32
  %6 = llvm.inline_asm has_side_effects "mov $0, \22$1\22", "=r,r" %5 : (i32) -> i32
  %7 = llvm.call_intrinsic "llvm.sqrt"(%1) : (f64) -> f64
  llvm.return
}

// The exit block comes ahead of the block that defines its constant, and two edges lead to one phi.
llvm.func @branches(%n: i32, %flag: i1) -> i32 {
  llvm.br ^start
^exit(%result: i32):
  %sum = llvm.add %result, %seven : i32
  llvm.return %sum : i32
^start:
  %seven = llvm.mlir.constant(7 : i32) : i32
  llvm.switch %n : i32, ^choose [-1: ^exit(%n : i32), 4: ^choose]
^choose:
  llvm.cond_br %flag weights([9, 1]), ^exit(%n : i32), ^exit(%seven : i32)
}
