// lowtide opt --split-input-file %s
llvm.func @f(%a: i32, %x: f32, %p: !llvm.ptr) {
  %0 = llvm.mlir.constant(1.0 : f32) : f64
  llvm.return
}
// -----
llvm.func @f(%a: i32, %x: f32, %p: !llvm.ptr) {
  %0 = llvm.sext %a : i32 to i16
  llvm.return
}
// -----
llvm.func @f(%a: i32, %x: f32, %p: !llvm.ptr) {
  %0 = llvm.bitcast %p : !llvm.ptr to !llvm.ptr<1>
  llvm.return
}
// -----
llvm.func @f(%a: i32, %x: f32, %p: !llvm.ptr) {
  %0 = llvm.getelementptr %p[0, %a] : (!llvm.ptr, i32) -> !llvm.ptr, !llvm.struct<(i8, i8)>
  llvm.return
}
// -----
llvm.func @f(%s: !llvm.array<2 x i8>) {
  %0 = llvm.extractvalue %s[2] : !llvm.array<2 x i8>
  llvm.return
}
// -----
llvm.func @f(%a: i32, %x: f32, %p: !llvm.ptr) {
  %0 = llvm.load %p atomic release {alignment = 4} : !llvm.ptr -> i32
  llvm.return
}
// -----
llvm.func @f(%a: i32, %x: f32, %p: !llvm.ptr) {
  %0 = llvm.atomicrmw fadd %p, %a monotonic : !llvm.ptr, i32
  llvm.return
}
// -----
llvm.func @f(%a: i32, %x: f32, %p: !llvm.ptr) {
  llvm.call @f(%a) : (i32) -> ()
  llvm.return
}
// -----
llvm.func @f(%a: i32, %x: f32, %p: !llvm.ptr) {
  %0 = llvm.mlir.addressof @missing : !llvm.ptr
  llvm.return
}
// -----
llvm.func @f(%a: i32, %x: f32, %p: !llvm.ptr) {
  %0 = nvvm.read.ptx.sreg.tid.x range <i8, 0, 300> : i32
  llvm.return
}
// -----
llvm.func @f(i32 {llvm.noalias})
// -----
llvm.func @f(index)
// -----
llvm.func @f(!llvm.ptr<f32>)
// -----
llvm.func internal @f()
// -----
llvm.mlir.global @text("abc") : !llvm.array<4 x i8>
// -----
llvm.func @f() attributes {nvvm.maxntid = array<i32: 1, 2, 3, 4>}
// -----
#type = #llvm.di_basic_type<tag = DW_TAG_unheard_of, name = "x">
// -----
"llvm.func"() <{function_type = !llvm.func<void (ui8)>, sym_name = "f"}> ({}) : () -> ()
// -----
llvm.func @f(%v: vector<4xf16>) {
  %0 = "llvm.shufflevector"(%v, %v) <{mask = array<i32: 3, 1>}> : (vector<4xf16>, vector<4xf16>) -> vector<7xf16>
  llvm.return
}
// -----
llvm.func @f(!llvm.void)
// -----
llvm.func @f() -> !llvm.metadata
