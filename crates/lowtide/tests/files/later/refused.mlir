// lowtide opt %s --split-input-file
func.func @f(%m: memref<f32>) {
  %a = "memref.load"(%m) <{nontemporel = true}> : (memref<f32>) -> f32
  return
}

// -----
func.func @f(%m: memref<f32>) {
  %a = memref.load %m[] <alignment = 4, speed = 9> : memref<f32>
  return
}

// -----
// The template that reads furthest gives the error.
llvm.func @f(%buffer: !llvm.ptr<8>, %n: i32) {
  %a = rocdl.raw.ptr.buffer.load %buffer, %n, %n, gfx942<glc> : f32
  llvm.return
}

// -----
llvm.func @f(%x: f32, %sum: vector<4xf32>) {
  %a = "rocdl.mfma.f32.16x16x4f32"(%x, %x, %sum) <{cbsz = 0 : i32}> : (f32, f32, vector<4xf32>) -> vector<4xf32>
  llvm.return
}
