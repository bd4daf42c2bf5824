// lowtide opt %s
// lowtide translate --mlir-to-llvmir %s
// lowtide translate --mlir-to-rocdlir %s
llvm.func @copy(%buffer: !llvm.vec<4 x i32>, %index: !llvm.i32, %one: !llvm.vec<1 x float>) attributes {gpu.kernel} {
  %id = rocdl.workitem.id.y {range = array<i32: 0, 16>} : !llvm.i32
  %size = rocdl.grid.dim.x range <1 : i32, 9 : i32> : !llvm.i64
  %zero = llvm.mlir.constant(0 : i32) : !llvm.i32
  %yes = llvm.mlir.constant(true) : !llvm.i1
  %no = llvm.mlir.constant(false) : !llvm.i1
  %pair = rocdl.buffer.load %buffer, %index, %id, %no, %yes : !llvm.vec<2 x half>
  rocdl.buffer.store %one, %buffer, %zero, %id, %yes, %no : !llvm.vec<1 x float>
  llvm.return
}
