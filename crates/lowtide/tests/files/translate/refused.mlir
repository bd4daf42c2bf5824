// lowtide translate --mlir-to-llvmir --split-input-file %s
llvm.func @f(%a: i32, %x: f32, %p: !llvm.ptr) {
  %0 = arith.addi %a, %a : i32
  llvm.return
}
// -----
llvm.func @f(%a: i32, %x: f32, %p: !llvm.ptr) {
  %0 = llvm.trunc %a : i32 to i64
  llvm.return
}
// -----
llvm.func @f(%a: i32, %x: f32, %p: !llvm.ptr) {
  %0 = llvm.bitcast %a : i32 to f64
  llvm.return
}
// -----
llvm.func @f(%a: i32, %x: f32, %p: !llvm.ptr) {
  %0 = llvm.load %p {alignment = 3} : !llvm.ptr -> i32
  llvm.return
}
// -----
llvm.func @f(%a: i32, %x: f32, %p: !llvm.ptr) {
  %0 = llvm.load %p : !llvm.ptr -> vector<2xindex>
  llvm.return
}
// -----
llvm.func @f(%a: i32, %x: f32, %p: !llvm.ptr) {
  %0 = rocdl.ds_swizzle %a, %a : (i32, i32) -> i32
  llvm.return
}
// -----
llvm.func @f(%a: i32, %x: f32, %p: !llvm.ptr) {
  %0 = rocdl.mfma.f32.4x4x1f32 %x, %x, %x, %a, %a, %a : (f32, f32, f32, i32, i32, i32) -> f32
  llvm.return
}
// -----
llvm.func @f(%a: i32, %x: f32, %p: !llvm.ptr) {
  %0 = rocdl.workitem.id.x range <i32, 5, 5> : i32
  llvm.return
}
// -----
llvm.func @f(%a: i32, %x: f32, %p: !llvm.ptr) {
  %0 = rocdl.workitem.id.x range <i64, 0, 5> : i32
  llvm.return
}
// -----
llvm.func @f(%a: i32, %x: f32, %p: !llvm.ptr) {
  %0 = llvm.inline_asm "", "=r,r,r" %a : (i32) -> i32
  llvm.return
}
// -----
llvm.func @f(%a: i32, %x: f32, %p: !llvm.ptr) {
  llvm.switch %a : i32, ^end [1: ^end, 1: ^end]
^end:
  llvm.return
}
// -----
llvm.func @f() attributes {rocdl.waves_per_eu = "two"}
// -----
llvm.func @"zero\00byte"()
// -----
llvm.mlir.global @huge(dense<1> : tensor<4000000000xi32>) : !llvm.array<4000000000 x i32>
// -----
llvm.func @f(!llvm.struct<"s", (i8)>, !llvm.struct<"s", (i16)>)
