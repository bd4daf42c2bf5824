// lowtide opt %s --cse
func.func @dominance(%x: i32, %y: i32, %flag: i1) -> i32 {
  %a = arith.addi %x, %y : i32
  cf.cond_br %flag, ^left, ^right
^left:
  %b = arith.addi %y, %x : i32
  %c = arith.muli %a, %b : i32
  return %c : i32
^right:
  %d = arith.muli %a, %a : i32
  return %d : i32
}

func.func @memory(%m: memref<f32>, %flag: i1) -> (f32, f32, f32, memref<f32>, memref<f32>) {
  %a = memref.load %m[] : memref<f32>
  %b = memref.load %m[] : memref<f32>
  scf.if %flag {
    gpu.barrier
  }
  %c = memref.load %m[] : memref<f32>
  %one = memref.alloc() : memref<f32>
  %other = memref.alloc() : memref<f32>
  return %a, %b, %c, %one, %other : f32, f32, f32, memref<f32>, memref<f32>
}

// Fewer lanes may run the inner shuffle, so it is not the same as the outer.
func.func @shuffles(%x: f32, %n: i32, %flag: i1, %m: memref<f32>) -> f32 {
  %outer:2 = gpu.shuffle xor %x, %n, %n : f32
  scf.if %flag {
    %inner:2 = gpu.shuffle xor %x, %n, %n : f32
    memref.store %inner#0, %m[] : memref<f32>
  }
  return %outer#0 : f32
}
